"""The settings of GLMs, ROIs, PPIs and group inference."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from pipeline.config.fields import Label, Listed, Name, Section, Selection
from pipeline.files.names import camel_case


class Condition(Section):
    where: Selection = Field(description="Column → values of the rows that belong to it")
    duration: Annotated[float, Field(ge=0)] | str = Field(
        "duration", union_mode="left_to_right", description="Seconds (0 is an impulse), or a column"
    )
    modulators: Annotated[list[Name], Listed] = Field([], description="Signals or columns")


class Glm(Section):
    conditions: dict[Name, Condition] = Field(
        {}, description="By name; with none, one for each `trial_type`"
    )
    contrasts: dict[Name, dict[str, float]] = Field(
        {}, description="Name → design column → weight. Each modulator has its own already"
    )
    derivatives: bool = Field(False, description="Add a temporal derivative of each task column")
    orthogonalize: bool = Field(
        False, description="Make each modulator orthogonal to those listed before it"
    )

    def column(self, condition: str, modulator: str) -> str:
        """A modulator's design column: its own name, unless several conditions have it."""
        owners = [name for name, c in self.conditions.items() if modulator in c.modulators]
        return modulator if owners == [condition] else f"{condition}_x_{modulator}"

    @property
    def modulator_columns(self) -> list[str]:
        return [self.column(name, m) for name, c in self.conditions.items() for m in c.modulators]

    @model_validator(mode="after")
    def _has_distinct_names(self) -> Self:
        columns = [*self.conditions, *self.modulator_columns]
        for names in (columns, [*self.modulator_columns, *self.contrasts]):
            labels = [camel_case(name).lower() for name in names]
            if twice := [n for n, x in zip(names, labels, strict=True) if labels.count(x) > 1]:
                raise ValueError(f"these names would share a column or a file: {', '.join(twice)}")
        for name, weights in self.contrasts.items():
            if not any(weights.values()):
                raise ValueError(f"contrast {name} has no weight other than 0")
            if self.conditions and (unknown := set(weights) - set(columns)):
                raise ValueError(f"contrast {name} names {sorted(unknown)}; there are {columns}")
        return self


class Roi(Section):
    center: tuple[float, float, float] | None = Field(None, description="MNI centre of a sphere")
    radius: float = Field(8, gt=0, description="Radius of the sphere (mm)")
    mask: Path | None = Field(None, description="Instead: a binary image in the data's space")
    atlas: Path | None = Field(None, description="Instead: an image of integer labels")
    labels: Annotated[list[int], Listed] = Field([], description="The atlas's labels to take")

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if sum(x is not None for x in (self.center, self.mask, self.atlas)) != 1:
            raise ValueError("give exactly one of `center`, `mask` and `atlas` (null removes one)")
        if bool(self.atlas) != bool(self.labels):
            raise ValueError("`atlas` and `labels` go together")
        return self


class Peak(Section):
    contrast: Name = Field(description="Contrast of the PPI's GLM whose highest t is sought")
    of: Literal["participant", "others"] = Field(
        "others", description="Each participant's own map, or the group's without them"
    )
    radius: float = Field(5, gt=0, description="Radius of the seed around the peak (mm)")


class Ppi(Section):
    seed: str = Field(description="ROI of the seed")
    modulators: Annotated[list[Name], Listed] = Field(
        min_length=1, description="Psychological variables: signals, conditions or `indicators`"
    )
    indicators: dict[Name, Selection] = Field(
        {}, description="Name → column → values at which that variable is 1, held between events"
    )
    targets: Annotated[list[str], Listed] = Field([], description="ROIs to test")
    glm: Label = Field("main", description="GLM whose columns join the model")
    summary: Literal["eigenvariate", "mean"] = Field("eigenvariate", description="Seed series")
    deconvolve: bool = Field(True, description="Form the interaction at the neural level")
    peak: Peak | None = Field(None, description="Move the seed to a peak within its ROI")

    def column(self, modulator: str) -> str:
        """The design column, and contrast, of one interaction."""
        return "ppi" if len(self.modulators) == 1 else f"ppi_{modulator}"


class GroupDesign(Section):
    covariates: Annotated[list[str], Listed] = Field(
        [], description="Columns of participants.tsv, or fitted parameters, to adjust for"
    )
    test: str | None = Field(
        None, description="Such a column to test (a slope, or two groups); by default the mean"
    )


class Group(Section):
    designs: dict[Label, GroupDesign] = Field(
        {"mean": GroupDesign()}, description="Group models, each fitted to every contrast"
    )
    permutations: int = Field(5000, ge=0, le=1_000_000, description="Sign flips; 0 for none")
    cluster_p: float = Field(
        0.001, gt=0, lt=0.5, description="Cluster-forming threshold: a two-sided p-value, not a t"
    )
    tfce: bool = Field(True, description="Also correct by threshold-free cluster enhancement")
    small_volumes: Annotated[list[Name] | None, Listed] = Field(
        None, description="ROIs for small-volume correction; by default all"
    )
    min_participants: float = Field(
        0.75, gt=0, le=1, description="Share of the sample that must have a location of a map"
    )
    min_coverage: float = Field(
        0.25, gt=0, le=1, description="Share of an ROI that a participant's data must cover"
    )
