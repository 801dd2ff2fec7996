"""Prints where the rules lie, for a Snakefile to include them or to use them as a module."""

from pipeline.workflow import WORKFLOW

print(WORKFLOW, end="")
