"""What every job starts from: the settings, the dataset and the results so far."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pipeline.bids import outputs
from pipeline.bids.bold import Scan
from pipeline.bids.inventory import Entry
from pipeline.bids.runs import load_history
from pipeline.bids.scan import Dataset
from pipeline.config.schema import Config
from pipeline.geometry.base import Geometry
from pipeline.geometry.kinds import geometry_of
from regressors.history import History


@dataclass
class Study:
    config: Config
    workers: int = 1

    @cached_property
    def dataset(self) -> Dataset:
        return Dataset(self.config)

    def path(self, relative: Path) -> Path:
        """Where a finished output lies."""
        return self.config.output_dir / relative

    def entry(self, label: str) -> Entry:
        return Entry.loads(self.path(outputs.internal("inventory", f"{label}.json")).read_text())

    def remaining(self, labels: list[str]) -> list[str]:
        """Those whom no rule has excluded."""
        return [label for label in labels if not self.entry(label).excluded]

    @cached_property
    def participants(self) -> list[str]:
        return self.remaining(self.dataset.selected)

    def fitted_histories(self) -> dict[str, History]:
        return {x: load_history(self.dataset, x) for x in self.remaining(self.dataset.fitted)}

    @cached_property
    def imaged(self) -> list[str]:
        return [label for label in self.dataset.selected if self.entry(label).imaged]

    @cached_property
    def scans(self) -> list[Scan]:
        return [scan for label in self.imaged for _, scan in self.entry(label).imaged]

    @cached_property
    def geometry(self) -> Geometry:
        return geometry_of(self.scans)
