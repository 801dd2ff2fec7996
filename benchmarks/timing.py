"""Measuring a command's CPU time and memory."""

import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil

from pipeline.files import outputs
from pipeline.files.results import listed_files

SNAKEMAKE = [sys.executable, "-m", "snakemake", "-s", str(Path(__file__).parents[1] / "Snakefile")]


class Cost(NamedTuple):
    cpu: float  # seconds, of the process and all its children
    wall: float
    peak_mib: float  # resident, summed over its processes


def measure(command: list, folder: Path | None = None, **environment: str) -> Cost:
    """With one BLAS thread, so that no side is charged for idle spinning."""
    before, started, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"} | environment
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(
            list(map(str, command)), cwd=folder, env=variables, stdout=log, stderr=subprocess.STDOUT
        )
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, ValueError):
                peak = max(
                    peak, sum(p.memory_info().rss for p in [process, *process.children(True)])
                )
            time.sleep(0.03)
        log.seek(0)
        if process.returncode:
            raise RuntimeError(log.read()[-3000:])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(cpu, time.perf_counter() - started, peak / 2**20)


def redo(results: Path, job: str, threads: int = 1) -> Cost:
    """One job of the latest run, such as fit_images/sub-01, again and without Snakemake."""
    path = results / outputs.RECORDS / f"{job}.json"
    record = json.loads(path.read_bytes())
    for file in listed_files(record):
        (results / file).unlink()
    arguments = [record["Function"], path, results / "logs" / f"{job}.log", threads]
    return measure([sys.executable, "-Pm", "pipeline.workflow.job", *arguments])


def show(rows: list[dict]) -> None:
    print(pd.DataFrame(rows).to_string(index=False, float_format=lambda x: f"{x:.4g}"), flush=True)
