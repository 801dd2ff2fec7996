"""Short digests of settings, code and input files, which change when a result would."""

import hashlib
import json
import os
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import bids_templates
from pipeline.bids.names import run_entities
from pipeline.bids.scan import Dataset

SOURCE = Path(__file__).parents[2]
LARGEST_HASHED = 2**24  # bytes; a larger file is known by its size and time


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=str).encode()).hexdigest()[:12]


def stamp(path: Path | str) -> tuple[Any, ...]:
    try:
        status = os.stat(path)
    except OSError:  # the checks say what is wrong with it
        return (str(path),)
    return str(path), status.st_size, status.st_mtime_ns


def content(path: Path | str | None) -> Any:
    """A small file by what it holds, so that touching it redoes nothing."""
    if path is None or not os.path.isfile(path) or os.path.getsize(path) > LARGEST_HASHED:
        return path and stamp(path)
    with open(path, "rb") as file:
        return os.path.basename(path), hashlib.sha256(file.read()).hexdigest()


@cache
def code(*places: str) -> str:
    files = [
        f for p in places for f in (SOURCE / p, *sorted((SOURCE / p).rglob("*.*"))) if f.is_file()
    ]
    return digest([content(file) for file in files if "__pycache__" not in file.parts])


class Fingerprints:
    """Of one study's inputs."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.config = dataset, dataset.config
        self._dump = self.config.model_dump(mode="json")
        self.behaviour = cache(self._behaviour)
        self.images = cache(self._images)
        self.settings = cache(self._settings)
        self._shared = cache(content)

    def _settings(self, *keys: str) -> str:
        values = []
        for key in keys:
            section, _, item = key.partition(".")
            values.append(self._dump[section][item] if item else self._dump[section])
        return digest(values)

    def model(self, name: str) -> str:
        """A model with everything that steers its fit."""
        fit = {key: value for key, value in self._dump["fit"].items() if key != "participants"}
        own_file = self._shared(name) if name.endswith(".py") else None
        return digest(name, own_file, fit, self._shared(self.config.fit.table), self.config.seed)

    @cached_property
    def rois(self) -> str:
        files = [content(roi.mask or roi.atlas) for roi in self.config.rois.values()]
        return digest(self.settings("rois"), files)

    @cached_property
    def participants_table(self) -> Any:
        return content(self.dataset.root / "participants.tsv")

    @cached_property
    def _task(self) -> str:
        folder = bids_templates.ROOT / self.config.template
        own = [content(file) for file in sorted([*folder.glob("*.py"), *folder.glob("*.json")])]
        stimuli = self.dataset.root / "stimuli"
        seen = sorted(stimuli.rglob("*")) if self.config.paradigm.options.get("images") else []
        keys = ("bids_dir", "task", "paradigm", "events", "exclude.missed_share")
        return digest(own, [stamp(file) for file in seen], self.settings(*keys))

    def _behaviour(self, label: str) -> str:
        listing = self.dataset.listing(label)
        tables = [file for file in listing.raw if file.name.suffix in ("events", "beh", "scans")]
        # Where runs may share an inherited events file, the images say how many runs there were.
        runs, paths = [], [file.path for file in tables if file.is_a("events", ".tsv")]
        if not all("_run-" in path and "/func/sub-" in path for path in paths):
            images = [file.entities for file in listing.scanned]
            runs = sorted({str(run_entities(entities)) for entities in images})
        contents = [self._shared(file.path) for file in tables]
        shared = self._shared(self.dataset.behaviour_table(label))
        return digest(self._task, contents, shared, runs, listing.misnamed)

    def _images(self, label: str) -> str:
        listing = self.dataset.listing(label)
        files = [file for file in listing.raw if file.name.suffix == "bold"] + listing.derived
        files += listing.series
        excluded = [self.dataset.imaging_exclusion(file.entities) for file in files]
        settings = self.settings("select", "confounds", "high_pass", "exclude.mean_fd")
        return digest(
            [stamp(file.path) for file in files], excluded, settings, self.dataset.fmriprep
        )
