"""The files of one participant that a job is given. It can read no others."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pipeline.files.names import Name, applies_to


class File(NamedTuple):
    path: str
    name: Name

    @property
    def entities(self) -> dict[str, str]:
        return self.name.entities

    def is_a(self, suffix: str, *extensions: str) -> bool:
        return self.name.suffix == suffix and self.name.extension in extensions

    @property
    def is_bold(self) -> bool:
        return self.is_a("bold", ".nii", ".nii.gz")

    @property
    def is_confounds(self) -> bool:
        is_table = self.is_a("timeseries", ".tsv") or self.is_a("regressors", ".tsv")
        return is_table and self.entities.get("desc") == "confounds"

    @property
    def is_series(self) -> bool:
        return self.is_a("timeseries", ".tsv") and not self.is_confounds


@dataclass(frozen=True, eq=False)
class EventFiles:
    """What a participant's history is read from."""

    label: str
    root: Path
    tables: list[File]
    """Events, beh, scans and sessions files and their sidecars, from the root downward."""
    behaviour_table: Path | None
    stimuli: list[str]
    scanned: list[dict[str, str]]
    """The runs that have BOLD data, if any of them has no events file of its own."""
    namesakes: list[str]
    """The labels that a spreadsheet would not tell from this one, such as 2 and 02."""
    misnamed: list[str]
    optional: list[dict[str, str]]
    """The runs that nothing needs: no learner, and no imaging."""
    participants: Path | None
    """participants.tsv, if a `where` names one of its columns."""

    @property
    def paths(self) -> list[str]:
        shared = [str(path) for path in (self.behaviour_table, self.participants) if path]
        return [file.path for file in self.tables] + shared + self.stimuli

    @property
    def facts(self) -> Any:
        """All else that a result can depend on. Where the dataset lies is not among it."""
        return self.label, self.scanned, self.namesakes, self.misnamed, self.optional


@dataclass(frozen=True, eq=False)
class ScanFiles:
    """What a participant's BOLD data are read from."""

    label: str
    root: Path
    sidecars: list[File]
    """Of the raw images."""
    derived: list[File] | None
    """fMRIPrep's outputs, if there is such a folder."""
    series: list[File] | None
    """With `timeseries_dir`, its tables and sidecars."""
    exclusions: list[tuple[dict[str, str], str]]

    def exclusion(self, entities: dict[str, str]) -> str | None:
        """Why the config leaves a run out of imaging, if it does."""
        return next((why for rule, why in self.exclusions if applies_to(rule, entities)), None)

    @property
    def paths(self) -> list[str]:
        """Other outputs of fMRIPrep are listed only so that a message can say what is there."""
        derived = [f for f in self.derived or [] if f.name.suffix in _READ and _is_read(f)]
        return [file.path for file in (*self.sidecars, *derived, *(self.series or []))]

    @property
    def facts(self) -> Any:
        return self.label, self.exclusions, self.derived is None, self.series is None


@dataclass(frozen=True, eq=False)
class Variables:
    """Where the variables of participants are read from."""

    table: Path
    namesakes: dict[str, list[str]]
    """For the labels that have any."""
    phenotypes: list[Path]
    labels: list[str]
    """Everyone who has a folder."""

    @property
    def paths(self) -> list[str]:
        return [str(path) for path in (self.table, *self.phenotypes)]

    @property
    def facts(self) -> Any:
        return self.namesakes, self.labels


_READ = ("bold", "mask", "timeseries", "regressors")


def _is_read(file: File) -> bool:
    is_volume = file.name.extension in (".nii", ".nii.gz")
    return is_volume or file.name.extension in (".json", ".tsv")
