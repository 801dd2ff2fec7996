"""Every stage of a study: its CPU time, and its peak memory beside what it requests.

python -m benchmarks.jobs [CASE or STUDY_FOLDER ...]

A case is one of the simulated studies below; by default all are run. A folder holds a config.yaml.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.first_level import make_study
from benchmarks.timing import SNAKEMAKE, redo, show

EVERYTHING = ["regressors", "compare", "export", "report"]
ONE_GLM = {"glms": {"reliability": None, "difference": None}, "ppis": None}
CASES = {  # (mm, volumes, runs, participants), targets, settings
    "small": ((3, 150, 1, 5), [*EVERYTHING, "recovery"], {"compare": ["mb"]}),
    "ten-runs": ((3, 150, 10, 2), EVERYTHING, {"fit": {"method": "hierarchical"}}),
    "fine": ((2, 150, 1, 22), EVERYTHING, ONE_GLM | {"group": {"permutations": 200}}),
    "long": ((2, 3000, 1, 1), ["first_level", "export"], {}),
    "cohort": (
        (6, 100, 1, 500),
        EVERYTHING,
        ONE_GLM | {"fit": {"method": "hierarchical"}, "group": {"permutations": 200}},
    ),
}
MEASURED = 3  # jobs of a stage
REQUEST = re.compile(
    r"log: (?P<results>.*)/logs/(?P<job>.*)\.log\n(?:.+\n)*?(?: +threads: (?P<threads>\d+)\n)?"
    r" +resources: (?=.*mem_mb=(?P<mb>\d+))(?=.*runtime=(?P<minutes>\d+))"
)


def stages(folder: Path, targets: list[str], settings: dict) -> list[dict]:
    """The most that any measured job of each stage took."""
    with tempfile.TemporaryDirectory() as name:
        more = Path(name, "more.json")
        more.write_text(json.dumps(settings | {"output_dir": f"{name}/results"}))
        command = [*SNAKEMAKE, *targets, f"--cores={os.cpu_count()}", "--configfile", more]
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        jobs = pd.DataFrame(found.groupdict("1") for found in REQUEST.finditer(printed.stderr))
        jobs["stage"], rows = jobs["job"].str.partition("/")[0], []
        for job in jobs.groupby("stage").head(MEASURED).itertuples():
            cost = redo(Path(job.results), job.job, int(job.threads))
            rows.append(
                {
                    "stage": job.stage,
                    "cpu_s": cost.cpu,
                    "peak_mib": cost.peak_mib,
                    "memory/request": cost.peak_mib * 1.048576 / int(job.mb),
                    "time/request": cost.wall / 60 / int(job.minutes),
                }
            )
    most = pd.DataFrame(rows).groupby("stage", sort=False).max()
    return most.assign(jobs=jobs["stage"].value_counts()).reset_index().to_dict("records")


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        print(case)
        if case not in CASES:
            show(stages(Path(case), [*EVERYTHING, "recovery"], {}))
            continue
        with tempfile.TemporaryDirectory() as name:
            make_study(Path(name), *CASES[case][0])
            show(stages(Path(name), *CASES[case][1:]))
