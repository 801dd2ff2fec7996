"""The order in which a participant did their runs."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path, PureWindowsPath

from pipeline.bids.inputs import File
from pipeline.bids.tables import find_column, read_table, require_column
from pipeline.files.names import RUN_ENTITIES, parse, same_run, stem
from regressors.errors import InputError

Order = dict[str, list[str]]
"""Entity → its labels in order of time, from the config."""


@dataclass(frozen=True)
class Source:
    """Where a run's events come from. With no path, from the behaviour table alone."""

    entities: dict[str, str]
    path: Path | None
    training: bool = False

    @property
    def name(self) -> str:
        return stem(self.entities)


def in_order(
    runs: list[Source], training: list[Source], raw: list[File], order: Order
) -> list[Source]:
    """Training comes before the runs of its own session, or before all if it has no session."""
    runs = _by_time(runs, raw, order)
    for source in _by_labels(training, order):
        session = source.entities.get("ses")
        same = [
            i for i, r in enumerate(runs) if not r.training and r.entities.get("ses") == session
        ]
        runs.insert(same[0] if same else _first_after(source, runs, order), source)
    return runs


def _by_time(runs: list[Source], raw: list[File], order: Order) -> list[Source]:
    """By acq_time. If not every run has its own, by labels, which the known times must bear out."""
    times = _acquisition_times(runs, raw) if len(runs) > 1 else {}
    if len(set(times.values())) == len(runs):
        return sorted(runs, key=lambda run: times[run.name])
    runs = _by_labels(runs, order)
    known = [times[run.name] for run in runs if run.name in times]
    if known != sorted(known):
        raise InputError(
            f"sub-{runs[0].entities['sub']}: the times in scans.tsv contradict the run labels, but "
            "do not settle the order. Give every run its own acq_time."
        )
    return runs


def _by_labels(runs: list[Source], order: Order) -> list[Source]:
    varying = [k for k in RUN_ENTITIES if len({run.entities.get(k) for run in runs}) > 1]
    keys = [key for key in varying if key in ("ses", "run")]
    if len({tuple(run.entities.get(key) for key in keys) for run in runs}) < len(runs):
        keys = varying  # the numbers alone do not tell the runs apart
    keys.sort(key=lambda key: (key != "ses", key not in order, key != "run"))
    return sorted(runs, key=lambda run: [_rank(run, key, runs, order) for key in keys])


def _rank(run: Source, key: str, runs: list[Source], order: Order) -> int:
    label = run.entities.get(key, "")
    session = [r for r in runs if r.entities.get("ses") == run.entities.get("ses")]
    if label in order.get(key, []):
        return order[key].index(label)
    if key not in order and label.isdigit():
        return int(label)
    if key != "ses" and len({r.entities.get(key) for r in session}) == 1:
        return 0
    labels = sorted({r.entities.get(key, "(none)") for r in runs})
    raise InputError(
        f"sub-{run.entities['sub']}: learning carries over runs, but the order of {key} "
        f"{', '.join(labels)} is unknown. Give every run an acq_time in scans.tsv, or list the "
        f"labels in order of time under `events.order.{key}`."
    )


def _first_after(source: Source, runs: list[Source], order: Order) -> int:
    """Where a session of training alone belongs. Training outside any session comes first."""
    if "ses" not in source.entities:
        return next(i for i, run in enumerate(runs) if not run.training or "ses" in run.entities)
    everything = [source, *runs]
    rank = _rank(source, "ses", everything, order)
    later = (
        i
        for i, r in enumerate(runs)
        if "ses" in r.entities and _rank(r, "ses", everything, order) > rank
    )
    return next(later, len(runs))


def _acquisition_times(runs: list[Source], raw: list[File]) -> dict[str, datetime]:
    times = {}
    for file in (f for f in raw if f.is_a("scans", ".tsv")):
        table = read_table(Path(file.path), may_be_empty=True)
        names = require_column(table, "filename", file.path)
        column = find_column(table, "acq_time") or find_column(table, "acq time")
        for line, time in table[column].dropna().items() if column else []:
            name = parse(PureWindowsPath(names[line] or "").name)  # which takes either slash
            for run in (run for run in runs if name and same_run(name.entities, run.entities)):
                try:
                    times[run.name] = datetime.fromisoformat(time).replace(tzinfo=None)
                except ValueError as error:
                    place = f"{file.path}, line {line}"
                    raise InputError(f"{place}: write '{time}' as 2020-01-31T14:05:00.") from error
    return times
