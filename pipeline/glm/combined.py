"""A participant's contrasts, with their parts, over all runs."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pipeline.design.model import RunModel
from pipeline.glm.parts import COVARIANCE, PER_UNIT, contrast_of, per_unit_source, row_of
from pipeline.glm.solver import Estimates, FixedEffects

Sources = dict[str, tuple[str, float]]
"""For each part, the estimate behind it and a factor to apply."""


class Combined:
    def __init__(self, models: Sequence[tuple[str, RunModel]], ppis: list[str], size: int) -> None:
        """`models` are each analysis with its model of each run."""
        self._pieces: dict[tuple[str, str], dict[int, Sources]] = defaultdict(dict)
        counts, rows, further = {}, [], []
        for analysis, model in models:
            for contrast in model.contrasts:
                number, counts[analysis, contrast] = model.piece(contrast)
                sources: Sources = {}
                if source := per_unit_source(model, contrast):
                    sources[PER_UNIT] = source
                if analysis in ppis:
                    sources[COVARIANCE] = row_of(contrast, COVARIANCE), 1.0
                self._pieces[analysis, contrast][number] = sources
                rows.append((analysis, contrast, number))
                further += [(analysis, row, number) for row, _ in sources.values()]
        self.contrasts = [key for key, count in counts.items() if len(self._pieces[key]) == count]
        self._rows = {key: index for index, key in enumerate(dict.fromkeys(rows + further))}
        self._sums = FixedEffects(len(self._rows), size)

    def add(
        self, run: Estimates, keys: Sequence[tuple[str, str, RunModel]], where: slice | np.ndarray
    ) -> None:
        """`keys` give each row's analysis, name and model."""
        rows = [self._rows[x, row, model.piece(contrast_of(row))[0]] for x, row, model in keys]
        self._sums.add(run, rows, where)

    def result(
        self, analysis: str, contrast: str
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """Effect, variance, Satterthwaite's degrees of freedom, and the parts."""
        pieces = self._pieces[analysis, contrast]

        def of(row: str, number: int) -> tuple[np.ndarray, ...]:
            return self._sums.result(self._rows[analysis, row, number])

        effects, variances, dfs = np.swapaxes([of(contrast, number) for number in pieces], 0, 1)
        variance = variances.sum(axis=0)
        parts = {
            part: np.sum(
                [of(own[part][0], k)[0] * np.float32(own[part][1]) for k, own in pieces.items()],
                axis=0,
            )
            for part in pieces[0]
            if all(part in own for own in pieces.values())
        }
        return (
            effects.sum(axis=0),
            variance,
            1 / ((variances / variance) ** 2 / dfs).sum(axis=0),
            parts,
        )
