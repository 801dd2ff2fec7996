"""Conditions that together fill a run. With no rest, only their differences can be estimated."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from pipeline.design.model import Boxcars, Condition, Contrasts

STEP = 0.25  # seconds
LEAST_REST = 0.02  # of a run; with less, the conditions cannot be estimated singly
LITTLE_REST = 0.15  # with less, their differences are tested, so that similar runs all have them


def over_time(variable: Boxcars, end: float) -> np.ndarray:
    return variable.binned(np.arange(STEP / 2, end, STEP), STEP)


def filling(conditions: Sequence[Condition], end: float, rest: float = LEAST_REST) -> list[str]:
    """The conditions that take turns to fill a run of `end` seconds but for `rest`, if any do."""
    lasting = [condition for condition in conditions if condition.durations.all()]
    if sum(condition.durations.sum() for condition in lasting) < (1 - rest) * end:
        return []
    series = np.column_stack([over_time(condition.boxcars, end) for condition in lasting])
    weights = np.linalg.lstsq(series, np.ones(len(series)))[0]
    if np.mean((1 - series @ weights) ** 2) > rest:
        return []
    return [c.name for c, weight in zip(lasting, weights, strict=True) if weight > 0.25]


def with_differences(
    contrasts: Contrasts, conditions: Sequence[Condition], end: float
) -> Contrasts:
    """With little rest, conditions that are to be tested singly are set against each other too."""
    single = [name for name in filling(conditions, end, LITTLE_REST) if name in contrasts]
    return {f"{b}_minus_{a}": {b: 1.0, a: -1.0} for a, b in combinations(single, 2)} | contrasts


def without_rest(contrasts: Contrasts, filled: list[str]) -> tuple[Contrasts, tuple[str, ...]]:
    """The contrasts that need no rest, and the names of those that do."""
    lost = tuple(
        name
        for name, weights in contrasts.items()
        if abs(sum(weights.get(condition, 0) for condition in filled)) > 1e-9
    )
    return {name: weights for name, weights in contrasts.items() if name not in lost}, lost


def note_on(filled: list[str], lost: Sequence[str]) -> list[str]:
    return [
        f"there is no rest beside {', '.join(filled)}, so {', '.join(lost)} cannot be estimated"
    ] * bool(lost)
