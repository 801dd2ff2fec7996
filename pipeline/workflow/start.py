"""What happens before the first job: reading the config, planning, and checking the data."""

import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from pipeline.config.load import load_config, replayable, study_files
from pipeline.config.schema import Config
from pipeline.workflow import ledger
from pipeline.workflow.demo import with_demo_data
from pipeline.workflow.fingerprints import code, digest
from pipeline.workflow.messages import exiting_on_bad_input, say
from pipeline.workflow.plan import Plan
from regressors.errors import InputError

CHECK_TABLES = ("inventory.tsv", "inventory.json", "exclusions.tsv")
LIBRARIES = ("numpy", "scipy", "pandas", "numba", "nibabel", "nilearn", "nipype", "snakemake")
NOT_YET_IN_BIDS = (
    "group/",
    "export/",
    "models/",
    "logs/",
    "report.html",
    *(f"*_{suffix}.*" for suffix in ("statmap", "design", "timeseries", "effects")),
)


def plan_workflow(workflow: Any) -> Plan:
    # The files are read afresh, because Snakemake's own reading turns the label 010 into 8.
    settings = workflow.config_settings
    files = study_files(settings.configfiles)
    with exiting_on_bad_input():
        config = load_config(files, settings.config)
        if set("{}") & set(str(config.output_dir)):
            raise InputError(f"Snakemake cannot work in {config.output_dir}: it has a brace.")
        plan = Plan(with_demo_data(config, announce=workflow.is_main_process))
        if workflow.is_main_process:
            Path(plan.tidy_marker).unlink(missing_ok=True)
            for job in plan.jobs.values():
                ledger.reopen_if_incomplete(plan.config, plan.marker(job))
            if not plan.dataset.imaging:
                say(f"no fMRIPrep outputs in {plan.dataset.root}, so this run is behaviour only.")
        return plan


def check_now(configfile: Path | None) -> None:
    """`modelbold check`: the inventory, and every problem in full."""
    from pipeline.checks.study import ProblemsFound
    from pipeline.checks.summary import inventory_table, printable

    if not (files := study_files([configfile])):
        raise InputError(
            "There is no config.yaml here. Run `modelbold init`, or give --configfile."
        )
    plan = Plan(with_demo_data(load_config(files)))
    with exiting_on_bad_input(plan.config):
        try:
            check(plan, os.cpu_count() or 1)
        except ProblemsFound as found:
            print(printable(inventory_table(found.entries)), end="\n\n", flush=True)
            raise InputError(found.listed()) from found
    plan.show_inventory()


def prepare_or_exit(plan: Plan, workers: int) -> None:
    with exiting_on_bad_input(plan.config):
        prepare(plan, min(workers, os.cpu_count() or 1))


def check(plan: Plan, workers: int) -> None:
    config = plan.config
    _require_own_folder(config.output_dir)
    keys = {
        label: _inventory_key(plan, label)
        for label in {*plan.dataset.selected, *plan.dataset.fitted}
    }
    key = digest(
        sorted(keys.items()), plan.config_file, plan.prints.participants_table, plan.prints.rois
    )
    passed = ledger.folder(config) / "checked"
    written = all((config.output_dir / "group" / name).is_file() for name in CHECK_TABLES)
    if not (written and passed.is_file() and passed.read_text() == key):
        from pipeline.checks.study import check_study  # not imported while nothing has changed

        passed.unlink(missing_ok=True)
        check_study(plan.dataset, keys, workers)
        ledger.write_atomically(passed, key)


def prepare(plan: Plan, workers: int) -> None:
    """Check everything. Only if all is well, set aside what is outdated and record the settings."""
    config = plan.config
    check(plan, workers)
    if moved := ledger.set_aside_outdated(config, plan.current):
        say(f"moved {moved} outdated files to {config.output_dir / ledger.OUTDATED}.")
    ledger.write_atomically(Path(plan.config_file), config.model_dump_json())
    _record_provenance(config)


def _require_own_folder(folder: Path) -> None:
    """Never write over files that this program did not make."""
    record = folder / "dataset_description.json"
    if record.is_file() and '"Name": "modelbold:' in record.read_text(errors="replace"):
        return
    for name in (record.name, "README", ".bidsignore", "report.html", "code/config.yaml"):
        if (folder / name).exists():
            raise InputError(f"{folder} has a {name} of its own. Choose another `output_dir`.")


def _inventory_key(plan: Plan, label: str) -> str:
    prints = plan.prints
    return digest(
        prints.behaviour(label),
        prints.images(label),
        [prints.model(name) for name in plan.config.models],
        prints.settings("glms", "ppis"),
        code("regressors", "pipeline/bids", "pipeline/design", "pipeline/checks"),
    )


def _record_provenance(config: Config) -> None:
    description = {
        "Name": f"modelbold: {config.template}, task-{config.task}",
        "BIDSVersion": "1.10.0",
        "DatasetType": "derivative",
        "GeneratedBy": [
            {
                "Name": "modelbold",
                "Version": version("modelbold"),
                "Description": f"Seed {config.seed}; the settings are in code/config.yaml.",
            },
            *({"Name": name, "Version": version(name)} for name in LIBRARIES),
        ],
        "SourceDatasets": [
            {"URL": d.as_uri()}
            for d in (config.bids_dir, config.fmriprep_dir, config.timeseries_dir)
            if d
        ],
    }
    files = {
        "dataset_description.json": json.dumps(description, indent=2) + "\n",
        "code/config.yaml": yaml.safe_dump(replayable(config), sort_keys=False, allow_unicode=True),
        "README": "Outputs of modelbold. Start with report.html; each table has a JSON sidecar.\n",
        ".bidsignore": "\n".join(NOT_YET_IN_BIDS) + "\n",
    }
    for name, text in files.items():
        ledger.write_atomically(config.output_dir / name, text)
