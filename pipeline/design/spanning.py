"""Contrasts between columns that never share a run, such as after less before.

Such a contrast is a sum of pieces. Each piece is combined over the runs that have it, and since
no run has two of them, their variances add.
"""

from collections.abc import Collection, Sequence

Weights = dict[str, float]


def pieces_of(weights: Weights, runs: Sequence[Collection[str]]) -> list[Weights]:
    """`runs` are the columns of each. There is no piece if the contrast cannot be estimated."""
    groups = [{column} for column in weights]
    for columns in runs:
        if joined := [group for group in groups if not group.isdisjoint(columns)]:
            groups = [group for group in groups if group not in joined] + [set().union(*joined)]
    if not all(any(group <= set(columns) for columns in runs) for group in groups):
        return []
    pieces = [{column: w for column, w in weights.items() if column in group} for group in groups]
    return sorted(pieces, key=lambda piece: min(map(list(weights).index, piece)))
