"""Listing a dataset's files. Snakemake plans from this, so it opens no image."""

import os
import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from pipeline.bids.inputs import EventFiles, File, ScanFiles, Variables
from pipeline.config.schema import Config
from pipeline.files.names import applies_to, parse, run_entities
from regressors.errors import InputError

TABLES = ("events", "beh", "scans", "sessions")


@dataclass(frozen=True)
class Listing:
    """The files of one task that concern a participant, from the dataset's root downward."""

    raw: list[File]
    derived: list[File]
    series: list[File]
    misnamed: list[str]

    @property
    def scanned(self) -> list[File]:
        """The images and tables that show that a run took place."""
        images = [file for file in self.raw + self.derived if file.is_bold]
        return images + [file for file in self.series if file.is_series]


class Dataset:
    """The raw dataset with its fMRIPrep outputs and its region series, if there are any."""

    def __init__(self, config: Config) -> None:
        if config.bids_dir is None or not config.bids_dir.is_dir():
            raise InputError(f"`bids_dir` is {config.bids_dir}, which is not a folder.")
        self.config = config
        self.root = config.bids_dir
        self.fmriprep = find_fmriprep(self.root, config.fmriprep_dir)
        self.timeseries = config.timeseries_dir
        if self.timeseries and not _subjects(self.timeseries):
            raise InputError(f"`timeseries_dir` is {self.timeseries}, which has no sub-* folder.")
        self.imaging = self.timeseries or self.fmriprep
        """The folder of the BOLD data that are analysed."""
        self._roots = self.root, self.fmriprep, self.timeseries
        task = re.escape(config.task)
        self._table = re.compile(rf"(?i)sub.*task-{task}[_-].*(events?|beh)\.(tsv|csv|txt|xlsx?)$")
        self._listings: dict[str, Listing] = {}
        self.events, self.scans = cache(self._events), cache(self._scans)

    @cached_property
    def labels(self) -> list[str]:
        """Everyone in the dataset, excluded or not."""
        labels = {label for root in self._roots for label in _subjects(root)}
        if odd := sorted(label for label in labels if not re.fullmatch("[A-Za-z0-9+]+", label)):
            raise InputError(
                f"The folder sub-{odd[0]} has no BIDS name: a label holds letters and digits only. "
                "Rename it, or move it out of the dataset."
            )
        if self.config.events.behaviour_table and not any(self.root.glob("sub-*/**/*_events.tsv")):
            from pipeline.bids.behaviour_table import labels_in_table

            labels |= labels_in_table(self.root, self.config.events)
        if not labels:
            raise InputError(f"{self.root} has no sub-* folder. Is it the root of a BIDS dataset?")
        return sorted(labels, key=lambda label: (len(label) if label.isdigit() else 99, label))

    @cached_property
    def included(self) -> list[str]:
        """Everyone whom the config does not exclude by name."""
        excluded = self._known(list(self.config.exclude.participants), "exclude.participants")
        return [label for label in self.labels if label not in excluded]

    @cached_property
    def selected(self) -> list[str]:
        """Those whose signals, images and exports are wanted."""
        return self._subset(self.config.participants, "participants")

    @cached_property
    def fitted(self) -> list[str]:
        """Those who are fitted together and compared: a hierarchical cohort, or the selected."""
        cohort = self._subset(self.config.fit.participants, "fit.participants")
        return cohort if self.config.fit.method == "hierarchical" else self.selected

    @cached_property
    def imaged(self) -> list[str]:
        """Those whose BOLD data a run reads. A seed at the others' peak needs everyone's."""
        everyone = any(ppi.peak and ppi.peak.of == "others" for ppi in self.config.ppis.values())
        return self.included if everyone else self.selected

    @cached_property
    def checked(self) -> list[str]:
        """Those of whom a run reads anything."""
        wanted = {*self.imaged, *self.fitted}
        return [label for label in self.included if label in wanted]

    @cached_property
    def variables(self) -> Variables:
        path = self.root / "participants.tsv"
        return Variables(
            path,
            {x: names for x in self.included if len(names := self._namesakes(x)) > 1},
            sorted(self.root.glob("phenotype/*.tsv")),
            self.labels,
        )

    def _events(self, label: str) -> EventFiles:
        listing, pattern = self._listing_of_included(label), self.config.events.behaviour_table
        tables = [
            file for file in listing.raw if file.name.suffix in TABLES and self._is_wanted(file)
        ]
        events = [file.entities for file in tables if file.is_a("events", ".tsv")]
        names = {
            _run_key(file.entities): file.entities
            for file in listing.scanned
            if self._is_wanted(file)
        }
        scanned = [run_entities(entities) for entities in names.values() if "task" in entities]
        # Only where a run has no events file of its own do the images say which runs there were.
        own = set(map(_run_key, events))
        lacking = [run for run in scanned if _run_key(run) not in own]
        rules = [rule for rule, _ in self._exclusions]
        no_task = [
            run
            for run in lacking
            if any(applies_to(rule, run) for rule in rules)
            and not any(applies_to(general, run) for general in events)
        ]
        return EventFiles(
            label,
            self.root,
            tables,
            self.root / pattern.replace("{participant}", label) if pattern else None,
            self._stimuli,
            [run for run in scanned if run not in no_task] if lacking != no_task else [],
            self._namesakes(label),
            listing.misnamed,
            [rule for rule in rules if rule["sub"] == label and self.config.model == "none"],
            self._selected_variables,
        )

    def _is_wanted(self, file: File) -> bool:
        """Reconstructions are one run, so `select` chooses among them for the learner too."""
        labels = self.config.select.get("rec")
        return not labels or file.entities.get("rec", labels[0]) in labels

    @cached_property
    def _selected_variables(self) -> Path | None:
        path, wanted = (
            self.root / "participants.tsv",
            {x for w in self.config.selections for x in w},
        )
        header = path.read_bytes().partition(b"\n")[0] if path.is_file() else b""
        names = {
            x.strip('" \r').casefold()
            for x in re.split("[\t,;]", header.decode("utf-8-sig", "replace"))
        }
        return path if names & set(map(str.casefold, wanted)) else None

    def _scans(self, label: str) -> ScanFiles | None:
        listing = self._listing_of_included(label)
        if not self.imaging:
            return None
        derived = [
            f
            for f in listing.derived
            if not self.timeseries or f.name.suffix in ("timeseries", "regressors")
        ]
        return ScanFiles(
            label,
            self.imaging,
            [file for file in listing.raw if file.is_a("bold", ".json") and not self.timeseries],
            derived if self.fmriprep else None,
            [f for f in listing.series if f.name.suffix == "timeseries"]
            if self.timeseries
            else None,
            [(rule, why) for rule, why in self._exclusions if rule["sub"] == label],
        )

    def _listing_of_included(self, label: str) -> Listing:
        if label not in self._included:
            raise InputError(f"sub-{label} is not in {self.root}, or is excluded.")
        return self.listing(label)

    @cached_property
    def _included(self) -> set[str]:
        return set(self.included)

    @cached_property
    def _stimuli(self) -> list[str]:
        if not self.config.paradigm.options.get("images"):
            return []
        return [str(path) for path in sorted((self.root / "stimuli").rglob("*")) if path.is_file()]

    def _namesakes(self, label: str) -> list[str]:
        return self._by_spelling[label.lstrip("0").casefold()]

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for label in self.labels:
            found.setdefault(label.lstrip("0").casefold(), []).append(label)
        return found

    def listing(self, label: str) -> Listing:
        if label not in self._listings:
            misnamed: list[str] = []
            raw = self._top[0] + self._walk(self.root, label, misnamed)
            derived = self._top[1] + self._walk(self.fmriprep, label, [])
            series = self._top[2] + self._walk(self.timeseries, label, [])
            self._listings[label] = Listing(raw, derived, series, misnamed)
        return self._listings[label]

    @cached_property
    def _exclusions(self) -> list[tuple[dict[str, str], str]]:
        rules = []
        for text, reason in self.config.exclude.imaging.items():
            if not (name := parse(f"sub-{text.removeprefix('sub-')}_bold.nii")):
                raise InputError(f"`exclude.imaging`: write '{text}' like sub-04 or sub-04_run-2.")
            self._known([name.entities["sub"]], "exclude.imaging")
            files = self.listing(name.entities["sub"])
            if not any(applies_to(name.entities, f.entities) for f in files.raw + files.scanned):
                raise InputError(f"`exclude.imaging` names {text}, but there is no such run.")
            rules.append((name.entities, reason))
        return rules

    def _known(self, labels: list[str], key: str) -> set[str]:
        if unknown := sorted(set(labels) - set(self.labels)):
            raise InputError(
                f"`{key}` names {', '.join(unknown)}, but {self.root} has only "
                f"{', '.join(self.labels[:30])}. Write each label as in its folder's name."
            )
        return set(labels)

    def _subset(self, labels: list[str] | None, key: str) -> list[str]:
        wanted = self._known(self.labels if labels is None else labels, key)
        if not (subset := [label for label in self.included if label in wanted]):
            raise InputError(f"`exclude.participants` leaves nobody in `{key}`.")
        return subset

    @cached_property
    def _top(self) -> list[list[File]]:
        return [self._files(str(root), [])[0] if root else [] for root in self._roots]

    def _walk(self, root: Path | None, label: str, misnamed: list[str]) -> list[File]:
        found: list[File] = []
        folders = [os.path.join(root, f"sub-{label}")] if root else []
        while folders:
            files, below = self._files(folders.pop(0), misnamed)
            found += files
            folders += below
        return found

    def _files(self, folder: str, misnamed: list[str]) -> tuple[list[File], list[str]]:
        files, folders, task = [], [], self.config.task
        for entry in sorted(os.listdir(folder)) if os.path.isdir(folder) else []:
            path = os.path.join(folder, entry)
            if entry in ("func", "beh") or (entry.startswith("ses-") and "." not in entry):
                folders.append(path)
                continue
            name = parse(entry)
            if name and name.entities.get("task", task) == task:
                files.append(File(path, name))
            # A run's table under a name that is slightly off would otherwise be passed over.
            is_read = files and files[-1].path == path and files[-1].name.extension == ".tsv"
            if not (is_read and files[-1].name.suffix in ("events", "beh")) and self._table.match(
                entry
            ):
                misnamed.append(path)
        return files, folders


def _run_key(entities: dict[str, str]) -> tuple[str, ...]:
    """Equal for two files of the same run."""
    own = run_entities(entities).items()
    return tuple(f"{key}-{x.lstrip('0') if key == 'run' else x}" for key, x in own)


def find_fmriprep(bids_dir: Path, configured: Path | None) -> Path | None:
    """The folder that holds fMRIPrep's sub-* folders. Before 21.0 it lay one level down."""
    folder = configured or bids_dir / "derivatives" / "fmriprep"
    if not configured and not folder.exists():
        return None
    for candidate in (folder / "fmriprep", folder):
        if _subjects(candidate):
            return candidate
    raise InputError(f"{folder} has no sub-* folder. Set `fmriprep_dir` to fMRIPrep's output.")


def _subjects(root: Path | None) -> list[str]:
    entries = list(os.scandir(root)) if root and root.is_dir() else []
    return [entry.name[4:] for entry in entries if entry.name.startswith("sub-") and entry.is_dir()]
