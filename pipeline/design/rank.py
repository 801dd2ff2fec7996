"""Finding the columns that make a design singular."""

from collections.abc import Iterable, Mapping

import numpy as np

TOLERANCE = 1e-7  # smallest singular value, with every column at unit length


def dependent_columns(columns: Mapping[str, np.ndarray]) -> list[str]:
    """The columns that take part in a linear dependence; none if the rank is full."""
    if not len(columns):
        return []
    matrix = np.column_stack(list(columns.values()))
    matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
    _, singular, directions = np.linalg.svd(np.linalg.qr(matrix, mode="r"))
    null = directions[(singular > TOLERANCE).sum() :]
    return [
        name for name, share in zip(columns, (null**2).sum(axis=0), strict=True) if share > 1e-8
    ]


def unexplained(column: np.ndarray, others: Iterable[np.ndarray]) -> float:
    """The share of a column's sum of squares that the others leave; 0 for a column of zeros."""
    matrix = np.column_stack(list(others))
    matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
    left = column - matrix @ np.linalg.lstsq(matrix, column, TOLERANCE)[0]
    return float(left @ left / max(column @ column, 1e-300))
