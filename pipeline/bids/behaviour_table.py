"""Choices that are kept in a table of their own, apart from the events."""

import glob
import re
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.bids.tables import (
    bare_label,
    find_column,
    fold,
    folded,
    participant_rows,
    read_table,
    require_column,
)
from pipeline.config.schema import Events
from pipeline.files.names import stem
from regressors.errors import InputError

MODELLED = ("state", "action", "reward", "goal", "response_time")


@lru_cache(maxsize=2)
def _cached(path: Path, modified: int) -> pd.DataFrame:
    return read_table(path)


def _read(path: Path) -> pd.DataFrame:
    return _cached(path, path.stat().st_mtime_ns if path.exists() else 0)


def _keys(table: pd.DataFrame, settings: Events) -> pd.DataFrame:
    """The columns that say whose a row is, under our names and without their prefixes."""
    found = {
        key: find_column(table, settings.columns.get(key, key))
        for key in ("participant_id", "ses", "run")
    }
    keys = pd.DataFrame(
        {key: table[column] for key, column in found.items() if column}, table.index
    )
    return keys.assign(
        **{
            k: keys[k].str.replace(rf"^{k}-|\.0$", "", regex=True)
            for k in ("ses", "run")
            if k in keys
        }
    )


def labels_in_table(root: Path, settings: Events) -> set[str]:
    """The participants of a dataset that has behaviour tables and nothing else."""
    before, placeholder, _ = str(settings.behaviour_table).partition("{participant}")
    if placeholder:
        whole = str(root / str(settings.behaviour_table))
        pattern = re.escape(whole).replace(re.escape(placeholder), "(.+)")
        paths = glob.glob(glob.escape(whole).replace(placeholder, "*"))
        labels = {match[1] for path in paths if (match := re.fullmatch(pattern, path))}
        return _valid(labels, whole)
    path = root / before
    column = require_column(
        _read(path), settings.columns.get("participant_id", "participant_id"), path
    )
    return _valid({bare_label(cell) for cell in column.dropna().unique()}, path)


def _valid(labels: set[str], path: object) -> set[str]:
    if odd := sorted(label for label in labels if not re.fullmatch("[A-Za-z0-9]+", label)):
        raise InputError(f"{path}: participant_id '{odd[0]}' may hold letters and digits only.")
    if len({fold(label) for label in labels}) < len(labels):
        raise InputError(f"{path} spells one participant_id in two ways, such as 2 and 02.")
    return labels


def rows_of_participant(
    path: Path, settings: Events, label: str, labels: list[str]
) -> pd.DataFrame:
    table = _read(path)
    keys = _keys(table, settings)
    if "participant_id" in keys or "{participant}" not in str(settings.behaviour_table):
        table = table[
            participant_rows(keys if "participant_id" in keys else table, label, labels, path)
        ]
    return table


def runs_in(table: pd.DataFrame, path: Path, settings: Events) -> list[dict[str, str]]:
    """The ses and run entities of each run of a participant's rows."""
    keys = _keys(table, settings).drop(columns="participant_id", errors="ignore")
    for name, column in keys.items():
        if not (valid := column.str.fullmatch("[A-Za-z0-9]+", na=False)).all():
            raise InputError(f"{path}, line {valid.idxmin()}: {name} must be letters and digits.")
    return [dict(zip(keys, row, strict=True)) for row in dict.fromkeys(map(tuple, keys.to_numpy()))]


def _claimed(keys: pd.DataFrame, entities: dict[str, str]) -> np.ndarray:
    rows = np.ones(len(keys), bool)
    for key in {"ses", "run"} & set(keys) & set(entities):
        rows &= folded(keys[key]) == fold(entities[key])
    return rows


def check_claims(
    table: pd.DataFrame, runs: list[dict[str, str]], path: Path, settings: Events
) -> None:
    """Each of a participant's rows must belong to exactly one of their runs."""
    keys = _keys(table, settings)
    claims = sum((_claimed(keys, entities) for entities in runs), np.zeros(len(table), int))
    if (claims != 1).any():
        index = np.argmax(claims != 1)
        raise InputError(
            f"{path}, line {table.index[index]}: this row fits {claims[index]} of the "
            "participant's events files. The table needs `run` (and `ses`) columns that match "
            "their names, and every run an events file; see `events.columns`."
        )


def rows_of_run(
    table: pd.DataFrame, entities: dict[str, str], path: Path, settings: Events
) -> pd.DataFrame:
    table = table[_claimed(_keys(table, settings), entities)]
    if table.empty:
        raise InputError(
            f"{path} has no rows for {stem(entities)}. Add them, or exclude the participant."
        )
    return table


def join(events: pd.DataFrame, behaviour: pd.DataFrame, source: Path, path: Path) -> pd.DataFrame:
    """Add the table's columns to the events, by trial and, where both have it, trial_type."""
    keys = [
        "trial",
        *(["trial_type"] if "trial_type" in events and "trial_type" in behaviour else []),
    ]
    ours, theirs = (
        list(zip(*(folded(require_column(table, key, name)) for key in keys), strict=True))
        for table, name in ((events, source), (behaviour, path))
    )
    position = {key: index for index, key in enumerate(theirs)}
    if len(position) < len(theirs):
        line = next(behaviour.index[i] for i, key in enumerate(theirs) if position[key] != i)
        raise InputError(
            f"{path}, line {line}: this trial is there twice for {source.name}. With several runs "
            "the table needs a `run` column (and `ses`); see `events.columns`."
        )
    for rows, index, others, here, there in (
        (ours, events.index, theirs, source, path),
        (theirs, behaviour.index, ours, path, source),
    ):
        trials = {key[0] for key in others} | {None}
        if lone := [line for key, line in zip(rows, index, strict=True) if key[0] not in trials]:
            raise InputError(
                f"{here}, line {lone[0]}: this trial is not in {there}. Both must hold the same "
                "trials, numbered alike."
            )
    kinds = {key[1:] for key in ours}
    if odd := [
        line for key, line in zip(theirs, behaviour.index, strict=True) if key[1:] not in kinds
    ]:
        raise InputError(f"{path}, line {odd[0]}: {source} has no such trial_type. Correct it.")
    take, joined = np.array([position.get(key, -1) for key in ours]), events.copy()
    for name, column in behaviour.items():
        values = pd.Series(np.append(column.to_numpy(object), [None])[take], events.index, object)
        if (own := find_column(events, name)) is None:
            joined[name] = values
        elif name in MODELLED:
            clash = (folded(values) != folded(events[own])) & values.notna() & events[own].notna()
            if clash.any():
                raise InputError(
                    f"{source}, line {clash.idxmax()}: {name} differs from that trial's in {path}. "
                    "Keep the column in one of them only."
                )
            joined[own] = events[own].astype(object).fillna(values)
    return joined
