"""Three-column rows that FEAT turns into the regressor that we mean."""

import numpy as np

from pipeline.design.model import Condition
from pipeline.export.source import RunExport

BIN = 0.05  # seconds: FEAT's time resolution
MARGIN = 0.001  # keeps an event clear of a bin's edge, where rounding could give it two bins


def ev_rows(run: RunExport) -> dict[str, np.ndarray]:
    """Onset, duration and height for each task column."""
    shift = run.scan.tr / 2 - run.scan.start_time if run.scan else 0.0  # FEAT samples at mid-TR
    return {
        name: _rows(condition, heights, shift)
        for condition in run.model.conditions
        for name, heights in zip(condition.columns, condition.heights.T, strict=True)
    }


def _rows(condition: Condition, heights: np.ndarray, shift: float) -> np.ndarray:
    onsets, durations = condition.onsets + shift, condition.durations
    # Anything briefer than a bin fills one, so its area has to go into its height.
    brief = durations < BIN
    heights = np.where(brief, heights * np.where(durations == 0, 1, durations) / BIN, heights)
    edge = np.round(onsets / BIN) * BIN
    onsets = np.where(brief & (np.abs(onsets - edge) < MARGIN / 2), edge + MARGIN / 2, onsets)
    durations = np.maximum(durations, BIN)
    first, stop = (np.floor(t / BIN + 1e-6).astype(int) for t in (onsets, onsets + durations))
    if (first[1:] >= np.maximum.accumulate(stop)[:-1]).all():
        return np.column_stack([onsets, durations, heights])

    # FEAT lets a later event overwrite an earlier one, so overlaps are summed into pieces here.
    edges, index = np.unique(np.r_[first, stop], return_inverse=True)
    level = np.cumsum(np.bincount(index, np.r_[heights, -heights]))[:-1]
    active = np.cumsum(np.bincount(index, np.repeat([1, -1], len(first))))[:-1] > 0
    return np.column_stack([edges[:-1] * BIN + MARGIN, np.diff(edges) * BIN, level])[active]
