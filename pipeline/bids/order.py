"""The order in which a participant did their runs."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pipeline.bids.run_variables import SESSION_TIME
from pipeline.files.names import RUN_ENTITIES, stem
from regressors.errors import InputError

Order = dict[str, list[str]]
"""Entity → its labels in order of time, from the config."""


@dataclass(frozen=True)
class Source:
    """Where a run's events come from. With no path, from the behaviour table alone."""

    entities: dict[str, str]
    path: Path | None
    training: bool = False
    variables: dict[str, str | None] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return stem(self.entities)


def in_order(runs: list[Source], training: list[Source], order: Order) -> list[Source]:
    """Training comes before the runs of its own session, or before all if it has no session."""
    runs = _by_time(runs, order)
    for source in _by_labels(training, order):
        session = source.entities.get("ses")
        same = [
            i for i, r in enumerate(runs) if not r.training and r.entities.get("ses") == session
        ]
        runs.insert(same[0] if same else _first_after(source, runs, order), source)
    return runs


def _by_time(runs: list[Source], order: Order) -> list[Source]:
    """By acq_time. If not every run has its own, by labels, which the known times must bear out."""
    times = _acquisition_times(runs) if len(runs) > 1 else {}
    if len(set(times.values())) == len(runs):
        return sorted(runs, key=lambda run: times[run.name])
    sessions = {run.entities.get("ses", "") for run in runs}
    begun = _acquisition_times(runs, SESSION_TIME) if len(sessions) > 1 else {}
    starts = {run.entities.get("ses", ""): begun[run.name] for run in runs if run.name in begun}
    if "ses" not in order and len(set(starts.values())) == len(sessions) > 1:
        order = order | {"ses": sorted(starts, key=starts.__getitem__)}
    runs = _by_labels(runs, order)
    known = [times[run.name] for run in runs if run.name in times]
    if known != sorted(known):
        raise InputError(
            f"sub-{runs[0].entities['sub']}: the acq_time values contradict the run labels, but "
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
        f"{', '.join(labels)} is unknown. Give an acq_time in scans.tsv or sessions.tsv, or "
        f"list the labels in order of time under `events.order.{key}`."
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


def _acquisition_times(runs: list[Source], column: str = "acq_time") -> dict[str, datetime]:
    times = {}
    for run in runs:
        if text := run.variables.get(column):
            try:
                times[run.name] = datetime.fromisoformat(text)
            except ValueError as error:
                place = f"The acq_time of {run.name}"
                raise InputError(f"{place}: write '{text}' as 2020-01-31T14:05:00.") from error
    if len({time.tzinfo is None for time in times.values()}) > 1:
        raise InputError(
            f"sub-{runs[0].entities['sub']}: some acq_time values have a time zone, and some have "
            "none. Write them all one way."
        )
    return times
