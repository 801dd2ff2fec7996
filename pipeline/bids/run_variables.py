"""What is known of a run besides its events: its entities, and its rows of the dataset's tables."""

from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from pipeline.bids.inputs import EventFiles
from pipeline.bids.tables import find_column, participant_rows, read_table, require_column
from pipeline.files.names import parse, same_run, stem

Values = dict[str, str | None]
SESSION_TIME = "session_time"


def run_variables(files: EventFiles, runs: list[dict[str, str]]) -> dict[str, Values]:
    """By each run's name, with names in lower case. The more specific table wins."""
    found: dict[str, Values] = {stem(run): {} for run in runs}
    if path := files.participants:
        table = read_table(path)
        own = table[participant_rows(table, files.label, files.namesakes, path)]
        for values in found.values():
            values |= _first(own)
    for suffix, key in (("sessions", "session_id"), ("scans", "filename")):
        for file in (file for file in files.tables if file.is_a(suffix, ".tsv")):
            table = read_table(Path(file.path), may_be_empty=True)
            if suffix == "sessions" and not find_column(table, key):
                continue
            if len(table) and find_column(table, "participant_id"):  # one table for everyone
                table = table[participant_rows(table, files.label, files.namesakes, file.path)]
            names = require_column(table, key, file.path).fillna("")
            for run in runs:
                row = _first(table[np.array([_is_of(x, suffix, run) for x in names], bool)])
                if suffix == "sessions":  # it is no run's own time
                    row[SESSION_TIME] = row.pop("acq_time", None)
                values = found[stem(run)]
                values |= {name: x for name, x in row.items() if x or name not in values}
    return {stem(run): found[stem(run)] | run for run in runs}


def _is_of(name: str, suffix: str, run: dict[str, str]) -> bool:
    if suffix == "sessions":
        return name.removeprefix("ses-") == run.get("ses")
    parsed = parse(PureWindowsPath(name).name)  # which takes either slash
    return parsed is not None and same_run(parsed.entities, run)


def _first(rows: pd.DataFrame) -> Values:
    names = (name.casefold().replace("acq time", "acq_time") for name in rows)
    return dict(zip(names, rows.iloc[0] if len(rows) else [None] * rows.shape[1], strict=True))
