"""Which runs a participant did, and their events."""

from dataclasses import replace
from pathlib import Path

from bids_templates import task_module
from pipeline.bids import behaviour_table
from pipeline.bids.events import tidy_run
from pipeline.bids.names import run_entities, same_run, stem
from pipeline.bids.order import Source, in_order
from pipeline.bids.scan import Dataset, File
from pipeline.bids.sidecars import inherited, metadata
from pipeline.bids.tables import read_table
from regressors.errors import InputError
from regressors.history import History, Run

TRAINING = "training"


def find_runs(dataset: Dataset, label: str) -> list[Source]:
    """A participant's runs in the order in which they learnt from them, training included."""
    config, tables = dataset.config, own_tables(dataset, label)
    training = [f for f in tables if f.entities.get("acq", "").lower() == TRAINING]
    events = [f for f in tables if f.name.suffix == "events" and f not in training]
    runs = _with_images(dataset, label, events)
    if path := dataset.behaviour_table(label):
        rows = behaviour_table.rows_of_participant(path, config.events, label, dataset.labels)
        base = {"sub": label, "task": config.task}
        runs = runs or [
            Source(run_entities(base | run), None)
            for run in behaviour_table.runs_in(rows, path, config.events)
        ]
        behaviour_table.check_claims(rows, [run.entities for run in runs], path, config.events)
    runs = runs or [_source(file) for file in tables if file not in training]
    if not runs:
        raise InputError(
            f"{dataset.root / f'sub-{label}'} has no *_task-{config.task}_events.tsv. Set `task` "
            "if yours has another label, or list the participant under `exclude.participants`."
        )
    for index, run in enumerate(runs):
        if twins := [other for other in runs[:index] if same_run(other.entities, run.entities)]:
            raise InputError(f"{twins[0].path} and {run.path} are the same run. Remove one.")
    practice = [_source(file, training=True) for file in training]
    return in_order(runs, practice, dataset.listing(label).raw, config.events.order)


def own_tables(dataset: Dataset, label: str) -> list[File]:
    """The task's events and beh files in the participant's folder."""
    listing = dataset.listing(label)
    if misnamed := [
        path for path in listing.misnamed if Path(path) != dataset.behaviour_table(label)
    ]:
        raise InputError(
            f"{misnamed[0]} looks like an events file, but BIDS would name it "
            f"sub-{label}_task-{dataset.config.task}[_run-N]_events.tsv, or for training "
            "…_acq-training_beh.tsv. Rename it, or move it away."
        )
    own = [file for file in listing.raw if "sub" in file.entities and "task" in file.entities]
    if strays := [file for file in own if file.entities["sub"] != label]:
        raise InputError(f"{strays[0].path} lies in the folder of sub-{label}. Rename or move it.")
    return [file for file in own if file.is_a("beh", ".tsv") or file.is_a("events", ".tsv")]


def read_source(dataset: Dataset, label: str, source: Source) -> Run:
    config, tables = dataset.config, []
    if source.path:
        tables.append((source.path, read_table(source.path)))
    if (path := dataset.behaviour_table(label)) and not source.training:
        rows = behaviour_table.rows_of_participant(path, config.events, label, dataset.labels)
        tables.append(
            (path, behaviour_table.rows_of_run(rows, source.entities, path, config.events))
        )
    (path, table), *joined = tables
    run = tidy_run(table, path, config.events, config.paradigm, source.training, *joined)
    suffix = "beh" if path.stem.endswith("_beh") else "events"
    run = replace(run, metadata=metadata(dataset.listing(label).raw, source.entities, suffix))
    prepare = getattr(task_module(config.template), "prepare_run", None)
    return prepare(run, dataset.root, config.paradigm) if prepare else run


def load_history(dataset: Dataset, label: str) -> History:
    runs = [read_source(dataset, label, source) for source in find_runs(dataset, label)]
    return History(dataset.config.paradigm, runs)


def _source(file: File, training: bool = False) -> Source:
    return Source(run_entities(file.entities), Path(file.path), training)


def _with_images(dataset: Dataset, label: str, events: list[File]) -> list[Source]:
    """One run for each events file, and for each image whose events are inherited."""
    raw = dataset.listing(label).raw
    scans: list[dict[str, str]] = []
    for file in (f for f in dataset.listing(label).scanned if "task" in f.entities):
        if not any(same_run(file.entities, known) for known in scans):
            scans.append(run_entities(file.entities))
    runs, shared = [], set()
    for scan in scans:
        if any(same_run(file.entities, scan) for file in events):
            continue
        if not (general := inherited(raw, scan, "events", ".tsv")):
            if scan.get("acq", "").lower() == TRAINING or dataset.imaging_exclusion(scan):
                continue
            raise InputError(
                f"{stem(scan)} was scanned but has no {stem(scan)}_events.tsv, so the learner "
                "would miss its trials. Add the file, or if no task was played, list the run under "
                "`exclude.imaging`."
            )
        runs.append(Source(scan, Path(general[-1].path)))
        shared |= {file.path for file in general}
    own = [f for f in events if f.path not in shared or any(same_run(f.entities, s) for s in scans)]
    return [*map(_source, own), *runs]
