"""Tables of region series, which stand in for a run's image."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.bids.bold import (
    PERCENT,
    Scan,
    find_confounds,
    is_selected,
    repetition_time,
    start_time,
    timing_is_assumed,
)
from pipeline.bids.images import MOST_VOLUMES
from pipeline.bids.inputs import File, ScanFiles
from pipeline.bids.sidecars import metadata
from pipeline.bids.tables import numbers, read_table, read_text
from pipeline.config.schema import Config
from pipeline.files.names import run_entities, same_run, stem
from regressors.errors import InputError

LEAST_BASELINE = 3  # a mean of this many standard deviations is a baseline; raw BOLD has 20 or more
OWN_UNIT = "the series' own unit"


class RegionSeries(NamedTuple):
    table: pd.DataFrame
    """The regions that have data, centred; in percent of their means if they have a baseline."""
    has_baseline: bool
    unused: dict[str, str]
    """The other columns, and why each is not a region with data."""


def read_series(path: Path) -> RegionSeries:
    cells = read_table(path, may_have_one_column=True)
    _require_every_volume(cells, path)
    columns, unused = {}, {}
    for name, column in cells.items():
        if "," in (column.iloc[0] or ""):
            raise InputError(f"{path}: {name} has decimal commas. Save it with decimal points.")
        values = numbers(column, path)
        if np.isnan(values).all():
            unused[name] = "n/a throughout"
        elif np.isnan(values).any():
            raise _gap(path, cells.index[np.isnan(values).argmax()], f"{name} is n/a")
        elif np.ptp(values) == 0:
            unused[name] = "flat"
        elif (np.diff(values) > 0).all():
            unused[name] = "a count of time or volumes"
        else:
            columns[name] = values
    if not columns:
        raise InputError(f"{path} has no region whose series varies. Extract the series again.")
    table = pd.DataFrame(columns)
    if _is_a_row_of(table):
        raise InputError(f"{path}: the first line holds numbers. It must name the regions.")
    zeros = (table == 0).all(axis=1).to_numpy()
    based = table[~zeros].mean() > LEAST_BASELINE * table[~zeros].std()
    if zeros.any() and (based.any() or len(based) > 2):
        raise _gap(path, cells.index[zeros.argmax()], "every region is 0")
    if based.all():
        return RegionSeries(100 * (table / table.mean() - 1), True, unused)
    if based.any():
        raise InputError(
            f"{path}: {based.idxmax()} has a baseline but {based.idxmin()} has none, so their "
            "effects would have different units. Extract all regions alike, or remove that column."
        )
    return RegionSeries(table - table.mean(), False, unused)


def _is_a_row_of(table: pd.DataFrame) -> bool:
    """Whether the names are a first volume. Whole numbers may also be an atlas's labels."""
    names = pd.to_numeric(table.columns, errors="coerce").to_numpy(float)
    if np.isnan(names).any():
        return False
    is_like_the_data = (table % 1 == 0).all() & (np.abs(names - table.mean()) < 20 * table.std())
    return bool((names % 1 != 0).any() or is_like_the_data.all())


def _require_every_volume(cells: pd.DataFrame, path: Path) -> None:
    """A row that is lost moves every later one by a TR."""
    if len(cells) > MOST_VOLUMES:
        raise InputError(f"{path} is over the limit of {MOST_VOLUMES:,} volumes.")
    text = read_text(path)
    header = 1 + text.count("\n", 0, len(text) - len(text.lstrip()))
    expected = header + 1 + np.arange(len(cells))
    if (moved := cells.index != expected).any():
        raise _gap(path, expected[moved.argmax()], "the row is empty")


def _gap(path: Path, line: int, what: str) -> InputError:
    return InputError(
        f"{path}, line {line}: {what}, so the series has a gap. It needs a value for every volume: "
        "extract it without censoring (`confounds.scrub_fd` does that here), or list the run under "
        "`exclude.imaging`."
    )


def find_series(
    config: Config, scans: ScanFiles, entities: dict[str, str], notes: list[str]
) -> Scan | None:
    """The run's table as a scan, or None if there is none."""
    tables = [f for f in scans.series or [] if f.is_series and same_run(f.entities, entities)]
    if not tables:
        return None
    file = _choose(tables, config.select, entities)
    sidecar = metadata(scans.series or [], file.entities, "timeseries")
    if config.repetition_time:
        sidecar["RepetitionTime"] = config.repetition_time
    if "RepetitionTime" not in sidecar:
        raise InputError(
            f"{file.path} has no TR: no sidecar gives its RepetitionTime. Write "
            '{"RepetitionTime": seconds, "StartTime": seconds} into '
            f"{scans.root}/task-{config.task}_timeseries.json."
        )
    tr, series = repetition_time(sidecar, file.path), read_series(Path(file.path))
    notes += [f"Some series have a column {name} that is {why}; it is left out there."
              for name, why in series.unused.items()]  # fmt: skip
    confounds = None
    if scans.derived is not None:
        confounds = find_confounds(scans.derived, run_entities(entities), config, file.path)
    return Scan(
        file.path,
        None,
        confounds,
        stem({key: file.entities[key] for key in ("atlas", "seg") if key in file.entities}),
        len(series.table),
        tr,
        start_time(sidecar, tr, file.path),
        timing_is_assumed(sidecar),
        unit=PERCENT if series.has_baseline else str(sidecar.get("Units", OWN_UNIT)),
        regions=list(series.table),
    )


def _choose(tables: list[File], select: dict[str, list[str]], entities: dict[str, str]) -> File:
    found = [file for file in tables if is_selected(file.entities, select)]
    if len(found) != 1:
        names = "".join(f"\n    {Path(file.path).name}" for file in found or tables)
        raise InputError(
            f"{stem(entities)} has {len(found) or 'no'} tables of series that fit `select`. Choose "
            f"one by its entities, such as `select: {{seg: Glasser}}`:{names}"
        )
    return found[0]
