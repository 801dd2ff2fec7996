"""Running every check, and those that concern the study as a whole."""

import os
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path

from pipeline.behaviour.models import check_parameter_names, configured_model
from pipeline.bids import outputs
from pipeline.bids.bold import is_standard
from pipeline.bids.confounds import needs_table
from pipeline.bids.inventory import Entry, collecting, require_alike
from pipeline.bids.outputs import Writer
from pipeline.bids.scan import Dataset
from pipeline.checks.participant import check_participant
from pipeline.checks.summary import write_summary
from pipeline.config.schema import Confounds
from pipeline.group.design import check_designs
from pipeline.study import Study
from pipeline.workflow import ledger
from pipeline.workflow.messages import say
from regressors.errors import InputError
from regressors.model import Model
from regressors.parallel import parallel_map

MOST_SHOWN = 40


def check_study(dataset: Dataset, keys: Mapping[str, str], workers: int) -> None:
    """Take the inventory of those in `keys`, and raise one error that lists every problem.

    A participant whose key is unchanged is not looked at again.
    """
    config, study = dataset.config, Study(dataset.config)
    problems: list[str] = []
    models: list[Model] = []
    with collecting(problems):
        check_parameter_names(config)
        models = [configured_model(config, name) for name in config.models]

    def key_file(label: str) -> Path:
        return study.path(outputs.internal("inventory", f"{label}.key"))

    def refresh(label: str) -> None:
        entry = check_participant(dataset, label, models)
        key_file(label).unlink(missing_ok=True)
        ledger.write_atomically(key_file(label).with_suffix(".json"), entry.dumps())
        if models and not entry.behaviour_problems and not entry.imaging_problems:
            ledger.write_atomically(key_file(label), keys[label])

    labels = [label for label in dataset.labels if label in keys]
    stale = [x for x in labels if not key_file(x).is_file() or key_file(x).read_text() != keys[x]]
    for label in stale[:1]:  # alone, so that the kernels are compiled once
        refresh(label)
    parallel_map(refresh, stale[1:], workers, "checking")

    entries = [study.entry(label) for label in labels]
    selected = set(dataset.selected)
    for entry in entries:
        problems += entry.behaviour_problems + entry.imaging_problems * (entry.label in selected)
    with collecting(problems):
        _check_across_participants(study, entries)
    if models and not problems:
        with collecting(problems):
            check_designs(study, models[0])
    if problems:
        raise ProblemsFound(list(dict.fromkeys(problems)), entries)
    with ledger.staged(config, f"checks-{os.getpid()}") as staging:
        for note in write_summary(study, entries, Writer(staging))[:MOST_SHOWN]:
            say(note)


class ProblemsFound(InputError):
    def __init__(self, problems: list[str], entries: list[Entry]) -> None:
        self.problems, self.entries = problems, entries
        super().__init__(self.listed(MOST_SHOWN))

    def listed(self, most: int | None = None) -> str:
        lines = [f"  - {problem}" for problem in self.problems[:most]]
        if len(lines) < len(self.problems):
            lines.append(
                f"  … and {len(self.problems) - len(lines)} more; `modelbold check` lists all."
            )
        count = f"{len(self.problems)} problem{'s' * (len(self.problems) > 1)}"
        return "\n".join([f"{count} to mend before anything can run:", *lines])


def _check_across_participants(study: Study, entries: list[Entry]) -> None:
    if any(entry.behaviour_problems for entry in entries):
        return
    for labels in (study.dataset.selected, study.dataset.fitted):
        if all(entry.excluded for entry in entries if entry.label in labels) and set(labels) & {
            e.label for e in entries
        }:
            raise InputError("`exclude.missed_share` leaves no participant. Raise it.")
    if study.imaged:
        scans = [study.entry(label).imaged[0][1] for label in study.imaged]
        require_alike(scans, same_grid=is_standard(scans[0].space))
        _check_regions(study, study.geometry.regions(study.config.rois))


def _check_regions(study: Study, regions: Collection[str]) -> None:
    config, spellings = study.config, {name.casefold(): name for name in regions}
    if twins := [
        name for name in regions if config.timeseries_dir and spellings[name.casefold()] != name
    ]:
        raise InputError(
            f"Some series have a region {twins[0]}, and others {spellings[twins[0].casefold()]}. "
            "Spell it one way."
        )
    for name, ppi in config.ppis.items():
        if unknown := [roi for roi in (ppi.seed, *ppi.targets) if roi not in regions]:
            raise InputError(
                f"`ppis.{name}` names the region {unknown[0]}, which no series has. There are "
                f"{', '.join(get_close_matches(unknown[0], regions, 8, 0))}."
            )
    asked = config.confounds != Confounds() and needs_table(config.confounds)
    if not study.dataset.fmriprep and (asked or config.exclude.mean_fd):
        raise InputError(
            "`confounds` and `exclude.mean_fd` need fMRIPrep's tables. Set `fmriprep_dir`, or "
            "remove those settings."
        )
