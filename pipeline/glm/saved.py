"""What the first level has left for later stages."""

from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline.bids.bold import Scan
from pipeline.bids.inventory import saved_entries
from pipeline.bids.tables import read_json
from pipeline.files import outputs
from pipeline.files.results import Results
from pipeline.geometry.base import Geometry
from pipeline.geometry.kinds import geometry_of
from pipeline.glm.parts import PARTS

PASSES = ("rois", "movedSeeds")
"""The `desc` of the tables of the first read, and of the second that moved seeds need."""
EFFECT_COLUMNS = ["participant_id", "analysis", "contrast", "roi", "effect", "coverage", *PARTS]


def profile_file(label: str, name: str) -> Path:
    return outputs.internal("profiles", f"{label}_{name}.json")


class FirstLevels:
    """Of the participants who have BOLD data."""

    def __init__(self, results: Results, task: str) -> None:
        self.results, self._task = results, task
        self.entries = {x: e for x, e in saved_entries(results, "scans").items() if e.imaged}
        self.labels = list(self.entries)

    @cached_property
    def scans(self) -> list[Scan]:
        return [scan for entry in self.entries.values() for _, scan in entry.imaged]

    @cached_property
    def geometry(self) -> Geometry:
        return geometry_of(self.scans)

    def effect_tables(self, label: str) -> list[Path]:
        names = (outputs.participant_file(label, self._task, x, "effects.tsv") for x in PASSES)
        return self.results.existing(names)

    def listed(self, label: str, key: str) -> list[Any]:
        """A list that the sidecars of a participant's effects hold, such as Maps or Notes."""
        sidecars = [path.with_suffix(".json") for path in self.effect_tables(label)]
        return [item for path in sidecars for item in read_json(path)[key]]

    def parts(self, analysis: str, contrast: str) -> list[str]:
        """The further estimates that the first level has made of a contrast."""
        return [part for part in PARTS if (analysis, contrast, part) in self._parts]

    @cached_property
    def _parts(self) -> set[tuple[str, ...]]:
        return {tuple(item) for label in self.labels for item in self.listed(label, "Parts")}

    def profiles(self, label: str) -> list[dict[str, Any]]:
        paths = self.results.existing(profile_file(label, name) for name in PASSES)
        return [read_json(path) for path in paths]
