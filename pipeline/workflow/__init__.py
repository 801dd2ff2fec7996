"""How Snakemake runs the pipeline."""

from pathlib import Path

SNAKEFILE = Path(__file__).with_name("Snakefile")
"""What a study's own Snakefile is a copy of."""
WORKFLOW = Path(__file__).with_name("rules") / "workflow.smk"
RULES = str(WORKFLOW.with_name("renew.smk"))
"""What the Snakefiles of releases before 0.3 include."""
