"""The further estimates on which a claim about a contrast rests."""

from pipeline.design.model import Contrasts, RunModel

PER_UNIT, COVARIANCE = "per_unit", "covariance"
PARTS = (COVARIANCE, PER_UNIT)
PER_SD, BY_SLOPE = "per_sd", "slope"
"""What the effect itself is called beside its parts, in a GLM and in a PPI."""
ABOUT = {
    PER_SD: "per standard deviation of each participant's modulator",
    PER_UNIT: "per unit of the modulator; for a group difference or slope",
    BY_SLOPE: "for the change of the target's slope on the seed",
    COVARIANCE: "for the change of their covariance, in the unit of a slope; its p is one-sided",
}


def row_of(contrast: str, part: str) -> str:
    """The name under which a part is estimated beside the contrasts."""
    return f"{contrast} {part}"


def contrast_of(row: str) -> str:
    return row.partition(" ")[0]


def per_unit_source(model: RunModel, contrast: str) -> tuple[str, float] | None:
    """The estimate that gives a contrast in its modulators' own units, and the factor to apply."""
    if (weights := model.per_unit(contrast)) is None:
        return None
    units = {model.units[column] for column in weights}
    return (contrast, 1 / units.pop()) if len(units) == 1 else (row_of(contrast, PER_UNIT), 1.0)


def with_own_units(model: RunModel) -> Contrasts:
    """The contrasts, and again in their own units those that mix modulators of different spread."""
    contrasts = dict(model.contrasts)
    for name in model.contrasts:
        if (source := per_unit_source(model, name)) and source[0] != name:
            contrasts[source[0]] = model.per_unit(name) or {}
    return contrasts
