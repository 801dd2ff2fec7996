"""Jobs that fit the main model and write each participant's signals."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

import bids_templates
from pipeline.behaviour.models import configured_model, fitter, given_values
from pipeline.bids.inputs import EventFiles
from pipeline.bids.inventory import (
    read_histories,
    read_participant,
    save_entry,
    saved_entries,
)
from pipeline.config.schema import Config
from pipeline.files import outputs
from pipeline.files.results import Results
from pipeline.files.tables import Writer, read_output
from regressors.fitting.fit import CohortFit, Estimate
from regressors.fitting.likelihood import Likelihood
from regressors.history import History
from regressors.model import LOG_LIKELIHOOD, Model
from regressors.recovery import IDENTIFIED_R, signal_stability

COHORT = outputs.internal("cohort.pickle")


def fit_cohort(writer: Writer, config: Config, cohort: list[EventFiles], workers: int) -> None:
    """The hierarchical fit."""
    model, fit = configured_model(config, config.model), None
    about = f"The group's median of each parameter of {model.name}"
    if not (model.chooses and model.parameters):
        empty = pd.DataFrame(columns=["parameter", "estimate"])
        writer.table(outputs.group_table("group_parameters"), empty, about)
    else:
        likelihoods = {x: Likelihood(model, h) for x, h in read_histories(config, cohort).items()}
        fit = fitter(config, workers).fit(likelihoods)
        assert fit.group
        table = _parameter_table(model, fit.group).assign(
            reliability=fit.reliability,
            identified=[
                None if np.isnan(r) else "yes" if r >= IDENTIFIED_R**2 else "no"
                for r in fit.reliability
            ],
        )
        writer.table(
            outputs.group_table("group_parameters"),
            table,
            about,
            {"reliability": "Share of the variance between participants that their choices reveal"},
            Participants=list(likelihoods),
            Sweeps=fit.sweeps,
        )
    writer.path(COHORT).write_bytes(pickle.dumps(fit))


def estimate(
    config: Config, events: EventFiles, history: History, cohort: CohortFit | None
) -> Estimate:
    """The parameters that make a participant's signals."""
    model, label = configured_model(config, config.model), events.label
    if config.fit.method == "fixed" or not model.chooses or not model.parameters:
        return Estimate(model.vector(given_values(config, model, label, events.namesakes)))
    if cohort is None:
        return fitter(config).alone(Likelihood(model, history), label, with_draws=True)
    assert cohort.group and cohort.prior
    if config.fit.signals_from == "group":
        return cohort.group
    if label in cohort.participants:
        return cohort.participants[label]
    return fitter(config).newcomer(Likelihood(model, history), label, cohort.prior)


def write_signals(writer: Writer, config: Config, events: EventFiles, cohort: Results) -> None:
    (entry, history), label = read_participant(config, events), events.label
    save_entry(writer, entry, "events")
    if entry.excluded:
        return
    model = configured_model(config, config.model)
    pooled = pickle.loads(cohort.path(COHORT).read_bytes()) if cohort.has(COHORT) else None
    fitted = estimate(config, events, history, pooled)
    signals, _ = model.run(history, fitted.values)
    parameters = dict(zip(model.parameters, fitted.values.tolist(), strict=True)) | dict(model.held)

    sidecar = json.loads(bids_templates.events_sidecar(config.template))
    columns = {name: about["Description"] for name, about in sidecar.items()} | dict(model.signals)
    for run, table in zip(entry.runs, history.annotate(signals), strict=True):
        if not run.training:
            first = [name for name in ("onset", "duration") if name in table]
            writer.table(
                outputs.run_file(run.entities, "signals", "events.tsv"),
                table[first + [name for name in table if name not in first]],
                "The run's events with the model's signals, in the model's own units",
                columns,
                Model=model.name,
                FitMethod=config.fit.method,
                Parameters=parameters,
            )
    summary = {
        "participant_id": f"sub-{label}",
        "model": model.name,
        "n_choices": int(history.events.scored.sum()),
        "neg_log_likelihood": -signals[LOG_LIKELIHOOD].sum() if model.chooses else np.nan,
    }
    tables = {
        "model_fits": pd.DataFrame([summary | parameters]),
        "parameter_intervals": _parameter_table(model, fitted),
        "signal_stability": signal_stability(model, history, fitted),
    }
    for name, table in tables.items():
        table = table.assign(participant_id=f"sub-{label}")
        table = table[["participant_id", *table.columns.drop("participant_id")]]
        writer.table(_part(name, label), table, name)


def gather_fits(writer: Writer, config: Config, signals: Results) -> None:
    about = {
        "model_fits": "Each participant's parameters, as used for their signals",
        "parameter_intervals": "Each participant's free parameters, with intervals",
        "signal_stability": "Correlation of each signal with itself under plausible parameters",
    }
    columns = {"median_r": "Median over the draws", "low_r": "5th percentile over the draws"}
    labels = [x for x, entry in saved_entries(signals, "events").items() if not entry.excluded]
    for name, description in about.items():
        parts = [read_output(signals.path(_part(name, label))) for label in labels]
        method = config.fit.method
        writer.table(
            outputs.group_table(name), pd.concat(parts), description, columns, FitMethod=method
        )


def fitted_values(fits: Results, model: Model) -> dict[str, np.ndarray]:
    """Each participant's free parameters, from the finished fits."""
    table = read_output(fits.path(outputs.group_table("model_fits"))).set_index("participant_id")
    return {who.removeprefix("sub-"): model.vector(row.to_dict()) for who, row in table.iterrows()}


def _part(name: str, label: str) -> Path:
    return outputs.internal("fits", label, f"{name}.tsv")


def _parameter_table(model: Model, fitted: Estimate) -> pd.DataFrame:
    low, high = (np.nan, np.nan) if fitted.interval is None else fitted.interval
    on_bound = [
        "no" if p.at(0.001) < value < p.at(0.999) else "yes"
        for value, p in zip(fitted.values, model.parameters.values(), strict=True)
    ]
    rhat = np.nan if fitted.rhat is None else fitted.rhat
    columns = {
        "estimate": fitted.values,
        "low": low,
        "high": high,
        "rhat": rhat,
        "on_bound": on_bound,
    }
    return pd.DataFrame({"parameter": list(model.parameters), **columns})
