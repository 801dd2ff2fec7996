"""modelbold: `snakemake --cores 8` runs everything. Settings come from config.yaml."""

import subprocess
import sys


include: subprocess.check_output([sys.executable, "-Pm", "pipeline.workflow"], text=True)


rule all:
    input:
        rules.everything.input,
