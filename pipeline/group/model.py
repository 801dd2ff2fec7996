"""A group model: the mean, a difference between two groups, or a slope."""

from dataclasses import dataclass

import numpy as np

from pipeline.design.rank import dependent_columns

FEWEST_DOF = 2
MEAN = "(mean)"


@dataclass(frozen=True)
class GroupModel:
    """The first column is tested; the others are nuisance. One of them is the `MEAN`."""

    columns: dict[str, np.ndarray]
    meaning: str = "mean"

    @property
    def matrix(self) -> np.ndarray:
        return np.column_stack(list(self.columns.values()))

    @property
    def tests_mean(self) -> bool:
        return next(iter(self.columns)) == MEAN

    @property
    def tests_two_groups(self) -> bool:
        return len(np.unique(self.matrix[:, 0])) == 2

    def among(self, present: np.ndarray) -> "GroupModel":
        return GroupModel({name: x[present] for name, x in self.columns.items()}, self.meaning)

    @property
    def step(self) -> float:
        """What a standardised effect is per: from one group to the other, or one SD."""
        tested = self.matrix[:, 0]
        if self.tests_mean:
            return 1.0
        return float(np.ptp(tested) if self.tests_two_groups else tested.std(ddof=1))

    @property
    def obstacle(self) -> str | None:
        """Why nothing can be inferred, if that is so."""
        n, needed = len(self.matrix), len(self.columns) + FEWEST_DOF
        if n < needed:
            return f"too few participants with data: {n}, and this design needs {needed}"
        if dependent := dependent_columns(self.columns):
            return f"{', '.join(dependent)}: constant or linearly dependent among those with data"
        if self.tests_two_groups and np.unique(self.matrix[:, 0], return_counts=True)[1].min() < 2:
            return "one of the groups has a single participant with data"
        return None
