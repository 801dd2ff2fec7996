"""Each GLM as a BIDS Stats Model, with events that hold its columns ready made."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.bids.confounds import brings_own_drift, is_fmriprep_drift
from pipeline.bids.inputs import ScanFiles
from pipeline.bids.inventory import (
    saved_entries,
    with_scans,
)
from pipeline.config.schema import Config
from pipeline.design import hrf
from pipeline.design.analyses import RunAnalyses, load_analyses, with_images
from pipeline.design.matrix import confound_columns, derivative_of
from pipeline.design.model import Boxcars, Condition, Contrasts
from pipeline.files import outputs
from pipeline.files.results import Results
from pipeline.files.tables import Writer

IMPULSE = 0.1  # seconds: as a boxcar of unit area, it has one size in every tool
GROUPS = {"run": "run", "ses": "session", "sub": "subject", "acq": "acquisition"}
GROUPS |= {"ce": "ceagent", "dir": "direction"}


def variable(analysis: str, column: str) -> str:
    """Tools pool all of a run's events files, so each analysis keeps to names of its own."""
    return f"{analysis}_{column}"


def write_events(writer: Writer, run: RunAnalyses) -> None:
    """All GLMs in one file with no `desc`, and no n/a: pybids would pass over or zero them."""
    parts = []
    for name, model in run.glms.items():
        for c in model.conditions:
            parts.append(_rows(c, c.heights, [variable(name, column) for column in c.columns]))
        for column, x in {} if model.derivatives else model.shifted.items():
            for delay, weight in enumerate(hrf.DERIVATIVE):
                later, names = (
                    replace(x, onsets=x.onsets + delay),
                    [variable(name, derivative_of(column))],
                )
                parts.append(_rows(later, weight * x.heights[:, None], names))
    if parts:
        writer.table(
            outputs.run_file(run.run.entities, None, "events.tsv"),
            pd.concat(parts).fillna(0).sort_values("onset", kind="stable"),
            "The heights of each GLM's columns, centred and scaled, for its BIDS Stats Model",
        )


def _rows(events: Condition | Boxcars, heights: np.ndarray, names: list[str]) -> pd.DataFrame:
    impulse = events.durations == 0
    heights = np.where(impulse[:, None], heights / IMPULSE, heights)
    rows = np.column_stack([events.onsets, np.where(impulse, IMPULSE, events.durations), heights])
    return pd.DataFrame(rows, columns=["onset", "duration", *names])


def export_models(
    writer: Writer, config: Config, signals: Results, scans: list[ScanFiles | None]
) -> None:
    """One model serves everyone; its contrasts are those that the first ten participants have."""
    people = zip(saved_entries(signals, "events").values(), scans, strict=True)
    entries = [with_scans(config, own, entry) for entry, own in people if not entry.excluded]
    first = ([entry for entry in entries if entry.imaged] or entries)[:10]
    runs = [run for entry in first for run in load_analyses(config, signals, entry)]
    for name in config.glms if runs else []:
        contrasts = {
            key: weights for run in runs for key, weights in run.glms[name].contrasts.items()
        }
        varying = [
            key
            for key, weights in contrasts.items()
            if any(run.glms[name].contrasts.get(key, weights) != weights for run in runs)
        ]
        model = _model(config, name, {k: w for k, w in contrasts.items() if k not in varying}, runs)
        if varying:
            model["Description"] += f" It lacks {', '.join(varying)}, whose weights vary by run."
        writer.json(outputs.stats_model(name), model)
    lacking = [e.label for e in entries if not any(scan.grid for _, scan in e.imaged)]
    if runs and lacking:
        logging.getLogger("modelbold").warning(
            "modelbold: without images (%s), only conditions and EV files are exported, for "
            "sampling at mid-TR; batches, set-up files, confounds and PPIs are skipped.",
            ", ".join(f"sub-{label}" for label in lacking)
            if len(lacking) < len(entries)
            else "everyone",
        )


def _model(
    config: Config, name: str, contrasts: Contrasts, runs: list[RunAnalyses]
) -> dict[str, Any]:
    each = [confound_columns(run.scan, config) for run in with_images(runs)]
    named = dict.fromkeys(
        c for own in each for c in own if not (c.startswith("spike_") or is_fmriprep_drift(c))
    )
    confounds = [c for c in named if all(c in own for own in each)]
    varying = [c for c in named if c not in confounds]
    confounds += ["non_steady_state_outlier*"] * bool(confounds)
    own_drift, task = brings_own_drift(config.confounds), variable(name, "*")
    convolve = {
        "Name": "Convolve",
        "Input": [task],
        "Model": "spm",
        "Derivative": config.glms[name].derivatives,
    }
    run_node = {
        "Level": "Run",
        "Name": "run",
        "GroupBy": [
            long
            for short, long in GROUPS.items()
            if any(short in run.run.entities for run in runs) or short == "run"
        ],
        "Transformations": {"Transformer": "pybids-transforms-v1", "Instructions": [convolve]},
        "Model": {
            "Type": "glm",
            "X": [task, *confounds, *["cosine*"] * own_drift, 1],
            "Options": {} if own_drift else {"HighPassFilterCutoffHz": 1 / config.high_pass},
        },
        "Contrasts": [
            {
                "Name": key,
                "ConditionList": [variable(name, column) for column in weights],
                "Weights": list(weights.values()),
                "Test": "t",
            }
            for key, weights in contrasts.items()
        ],
    }
    later = [
        {
            "Level": level,
            "Name": level.lower(),
            "GroupBy": groups,
            "Model": {"Type": kind, "X": [1]},
            "DummyContrasts": {"Test": "t"},
        }
        for level, groups, kind in (
            ("Subject", ["subject", "contrast"], "meta"),
            ("Dataset", ["contrast"], "glm"),
        )
    ]
    lacking = " Scrubbing is not part of this model." * bool(config.confounds.scrub_fd)
    if varying:
        lacking += f" It lacks the confounds {', '.join(varying)}, which only some runs use."
    return {
        "Name": f"modelbold {name}",
        "BIDSModelVersion": "1.0.0",
        "Description": f"Its variables are in the events files with no desc.{lacking}",
        "Input": {"task": [config.task]},
        "Nodes": [run_node, *later],
    }
