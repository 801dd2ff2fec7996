"""How well a design can tell its columns apart."""

import numpy as np

from pipeline.design.matrix import Columns, residuals


def high_passed(design: Columns, roles: dict[str, str]) -> Columns:
    """The columns other than drift, with the drift removed."""
    drift = {name: values for name, values in design.items() if roles[name] == "drift"}
    names = [name for name in design if name not in drift]
    filtered = residuals(np.column_stack([design[name] for name in names]), drift)
    return dict(zip(names, filtered.T, strict=True))


def diagnose(design: Columns, roles: dict[str, str]) -> dict[str, tuple[float, float]]:
    """Each column's variance inflation, and the share of its variance lost to the high-pass."""
    filtered = high_passed(design, roles)
    correlations = np.atleast_2d(np.corrcoef(list(filtered.values())))
    return {
        name: (inflation, 1 - values.var() / design[name].var())
        for (name, values), inflation in zip(
            filtered.items(), np.diag(np.linalg.inv(correlations)), strict=True
        )
    }
