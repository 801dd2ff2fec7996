"""The Snakemake command behind `modelbold run`."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pipeline.config.load import given, load_config, replayable, study_files
from pipeline.workflow import SNAKEFILE

TARGETS = {"participant": ["regressors", "first_level", "export"], "group": ["all"]}


@contextmanager
def snakemake_command(
    settings: dict[str, Any], configfile: Path | None, level: str
) -> Iterator[list[str]]:
    """Snakemake works in the output folder, with every setting resolved into one file there."""
    config = load_config(study_files([configfile]), given(**settings))
    folder = config.output_dir / ".work"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", dir=folder, encoding="utf-8") as file:
        json.dump(replayable(config), file, ensure_ascii=False)
        file.flush()
        places = [
            "--snakefile",
            str(SNAKEFILE),
            "--directory",
            str(folder),
            "--configfile",
            file.name,
        ]
        yield [sys.executable, "-Pm", "snakemake", *TARGETS[level], *places]
