"""Conditions that together fill a run. With no rest, only their differences can be estimated."""

from collections.abc import Sequence

import numpy as np

from pipeline.design.model import Boxcars, Condition, Contrasts

STEP = 0.25  # seconds
LEAST_REST = 0.02  # of a run


def over_time(variable: Boxcars, end: float) -> np.ndarray:
    return variable.binned(np.arange(STEP / 2, end, STEP), STEP)


def filling(conditions: Sequence[Condition], end: float) -> list[str]:
    """The conditions that take turns to fill a run of `end` seconds, if any do."""
    lasting = [condition for condition in conditions if condition.durations.all()]
    if sum(condition.durations.sum() for condition in lasting) < (1 - LEAST_REST) * end:
        return []
    series = np.column_stack([over_time(condition.boxcars, end) for condition in lasting])
    weights = np.linalg.lstsq(series, np.ones(len(series)))[0]
    if np.mean((1 - series @ weights) ** 2) > LEAST_REST:
        return []
    return [c.name for c, weight in zip(lasting, weights, strict=True) if weight > 0.25]


def without_rest(contrasts: Contrasts, filled: list[str]) -> tuple[Contrasts, tuple[str, ...]]:
    """The contrasts that need no rest, and the names of those that do.

    Where the conditions were to be tested singly, each is set against the first instead.
    """
    lost = tuple(
        name
        for name, weights in contrasts.items()
        if abs(sum(weights.get(condition, 0) for condition in filled)) > 1e-9
    )
    kept = {name: weights for name, weights in contrasts.items() if name not in lost}
    if any(name in filled for name in lost):
        first, *others = filled
        kept = {f"{x}_minus_{first}": {x: 1.0, first: -1.0} for x in others} | kept
    return kept, lost


def note_on(filled: list[str], lost: Sequence[str]) -> list[str]:
    return [
        f"there is no rest beside {', '.join(filled)}, so {', '.join(lost)} cannot be estimated"
    ] * bool(lost)
