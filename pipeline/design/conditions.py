"""A run's conditions and modulators: the one description that our GLM and every export use."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from pipeline.bids.tables import find_column, fold, numbers, require_column, select_rows
from pipeline.config import imaging
from pipeline.design.rank import dependent_columns
from pipeline.files.names import camel_case
from regressors.errors import InputError
from regressors.history import STATUS

Contrasts = dict[str, dict[str, float]]
"""Name → design column → weight."""


@dataclass(frozen=True)
class RunEvents:
    """A run's table of events and signals. Events from `end` (seconds) on are not modelled."""

    name: str
    table: pd.DataFrame
    end: float = math.inf
    latest: float = math.inf
    """The response to a later event reaches too few volumes to be estimated on its own."""

    def values(self, column: str, rows: np.ndarray) -> np.ndarray:
        """A column on some rows, all of which must have a number."""
        cells = require_column(self.table, column, self.name)[rows]
        values = numbers(cells, self.name)
        if np.isnan(values).any():
            raise InputError(
                f"{self.name}, line {cells.index[np.isnan(values).argmax()]}: {column} is n/a on "
                "an event that is modelled with it. Fill it in, use another column, or narrow "
                "the condition's `where` so that it leaves such rows out."
            )
        return values

    def has_values(self, column: str) -> np.ndarray:
        return require_column(self.table, column, self.name).notna().to_numpy()

    def rows(self, where: dict[str, list[str]]) -> np.ndarray:
        """The selected rows that begin before the end. A void row with no onset never came up."""
        return select_rows(self.table, where, self.name) & self._shown

    @cached_property
    def _shown(self) -> np.ndarray:
        onsets = numbers(require_column(self.table, "onset", self.name), self.name)
        never_shown = np.isnan(onsets) & select_rows(self.table, {STATUS: ["void"]}, self.name)
        return ~(onsets >= self.end) & ~never_shown


@dataclass(frozen=True)
class Condition:
    name: str
    onsets: np.ndarray
    durations: np.ndarray
    modulators: dict[str, np.ndarray] = field(default_factory=dict)
    """Design column → heights: centred within the run, in the participant's standard deviations."""

    @property
    def columns(self) -> list[str]:
        return [self.name, *self.modulators]

    @property
    def heights(self) -> np.ndarray:
        """Event × column."""
        return np.column_stack([np.ones(len(self.onsets)), *self.modulators.values()])


@dataclass(frozen=True)
class RunModel:
    """What one analysis models in one run. It has only the columns that the run can estimate."""

    conditions: list[Condition]
    contrasts: Contrasts
    derivatives: bool
    notes: list[str]


def describe(
    name: str, glm: imaging.Glm, runs: Sequence[RunEvents], everywhere: Sequence[str] = ()
) -> list[RunModel]:
    """One participant's runs under a GLM.

    The signals in `everywhere` also modulate each condition that has them and on which they add
    something, as a PPI needs.
    """
    glm = glm if glm.conditions else _by_trial_type(glm, runs)
    conditions: list[list[Condition]] = [[] for _ in runs]
    notes: list[list[str]] = [[] for _ in runs]
    contrasts = contrasts_of(glm)
    for title, spec in glm.conditions.items():
        selections = [run.rows(spec.where) for run in runs]
        tested = spec.modulators or any(title in weights for weights in contrasts.values())
        if tested and not any(rows.any() for rows in selections):
            raise InputError(
                f"`glms.{name}.conditions.{title}.where` selects no event of {runs[0].name} or of "
                "that participant's other runs. Check its values, or exclude the participant."
            )
        wanted = {glm.column(title, signal): signal for signal in spec.modulators}
        extra = {
            f"{title}_x_{signal}": signal
            for signal in everywhere
            if signal not in spec.modulators
            and all(
                run.has_values(signal)[rows].all()
                for run, rows in zip(runs, selections, strict=True)
            )
        }
        scaled = {
            column: standardise(
                [r.values(s, rows) for r, rows in zip(runs, selections, strict=True)]
            )
            for column, s in (wanted | extra).items()
        }
        for index, (run, rows) in enumerate(zip(runs, selections, strict=True)):
            if (seen := run.values("onset", rows) < run.latest).any():
                heights = {column: values[index] for column, values in scaled.items()}
                modulators = _estimable(heights, list(wanted), seen, name, run, glm, notes[index])
                conditions[index].append(_condition(title, spec, run, rows, modulators))
            elif tested or rows.any():
                notes[index].append(f"{title} has no event early enough, and is left out")
    models = []
    for present, remarks in zip(conditions, notes, strict=True):
        columns = {column for condition in present for column in condition.columns}
        usable = {key: weights for key, weights in contrasts.items() if set(weights) <= columns}
        models.append(RunModel(present, usable, glm.derivatives, remarks))
    return models


def contrasts_of(glm: imaging.Glm) -> Contrasts:
    """Each modulator and the named contrasts; where there are neither, each condition."""
    named = {k: {c: w for c, w in weights.items() if w} for k, weights in glm.contrasts.items()}
    columns = glm.modulator_columns or ([] if named else list(glm.conditions))
    return {column: {column: 1.0} for column in columns} | named


def standardise(runs: list[np.ndarray]) -> list[np.ndarray]:
    """Centre each run, and divide all by one standard deviation. A constant run becomes zeros."""
    pooled = np.concatenate(runs)
    if not len(pooled):
        return runs
    noise = 1e-10 * max(np.abs(pooled).max(), 1e-4)
    return [
        (values - values.mean()) / pooled.std()
        if len(values) and np.ptp(values) > noise
        else values * 0
        for values in runs
    ]


def _estimable(
    heights: dict[str, np.ndarray],
    wanted: list[str],
    seen: np.ndarray,
    name: str,
    run: RunEvents,
    glm: imaging.Glm,
    notes: list[str],
) -> dict[str, np.ndarray]:
    kept = {column: heights[column] for column in wanted if heights[column].any()}
    notes += [f"{column} is constant, and is left out" for column in wanted if column not in kept]
    if kept and seen.sum() <= len(kept):
        notes.append(f"too few events for {', '.join(kept)}, which are left out")
        return {}
    if dependent := dependent_columns(kept):
        raise InputError(
            f"{run.name}: in the GLM '{name}', the modulators {', '.join(dependent)} are linearly "
            "dependent, so their effects cannot be told apart. Move one to another GLM."
        )
    if glm.orthogonalize and kept:
        basis, triangle = np.linalg.qr(np.column_stack(list(kept.values())))
        kept = dict(zip(kept, (basis * np.diag(triangle)).T, strict=True))
    for column, values in heights.items():
        candidates = {key: x[seen] for key, x in (kept | {column: values, "": seen * 1.0}).items()}
        if column not in wanted and not dependent_columns(candidates):
            kept[column] = values
    return kept


def _condition(
    title: str,
    spec: imaging.Condition,
    run: RunEvents,
    rows: np.ndarray,
    modulators: dict[str, np.ndarray],
) -> Condition:
    onsets = run.values("onset", rows)
    if isinstance(spec.duration, str):
        durations = run.values(spec.duration, rows)
    else:
        durations = np.full(len(onsets), spec.duration)
    if (durations < 0).any():
        raise InputError(f"{run.name}: {spec.duration} is negative on an event of {title}.")
    return Condition(title, onsets, durations, modulators)


def _by_trial_type(glm: imaging.Glm, runs: Sequence[RunEvents]) -> imaging.Glm:
    kinds = {
        fold(kind): str(kind)
        for run in runs
        for kind in require_column(run.table, "trial_type", run.name).dropna()
    }
    conditions: dict[str, imaging.Condition] = {}
    for kind in sorted(kinds.values()):
        title = re.sub(r"[^A-Za-z0-9]+", "_", kind).strip("_").lower()
        title = title if title[:1].isalpha() else f"type_{title}"
        title = (
            find_column([c for weights in glm.contrasts.values() for c in weights], title) or title
        )
        if find_column(map(camel_case, conditions), camel_case(title)):
            raise InputError(f"{runs[0].name}: the trial_type '{kind}' is too like another one.")
        conditions[title] = imaging.Condition(where={"trial_type": [kind]})
    for name, weights in glm.contrasts.items():
        if unknown := set(weights) - set(conditions):
            raise InputError(
                f"The contrast {name} names {', '.join(sorted(unknown))}, but the trial types of "
                f"{runs[0].name} give {', '.join(conditions)}."
            )
    return glm.model_copy(update={"conditions": conditions})
