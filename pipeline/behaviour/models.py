"""The models that a config names, with its bounds and held values."""

import importlib.util
import sys
import traceback
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from pipeline.bids.tables import find_column, numbers, participant_rows, read_table, require_content
from pipeline.config.schema import Config
from regressors.errors import InputError
from regressors.fitting.fit import Fitter
from regressors.history import History, reward_range
from regressors.model import Model
from regressors.models import models_of
from regressors.sources import user_folders


def declared_model(config: Config, name: str) -> Model:
    """A built-in model or the user's own, as its author wrote it."""
    if name.endswith(".py"):
        require_content(Path(name))
        return _from_file(Path(name), Path(name).stat().st_mtime_ns)
    models = models_of(config.paradigm.families)
    if name not in models:
        raise InputError(
            f"The {config.template} template has no model '{name}'. It has {', '.join(models)}; "
            "or give the path of your own .py file."
        )
    return models[name]


def configured_model(config: Config, name: str, rewards: float | None = None) -> Model:
    """A model to be fitted to rewards of some range.

    The values of a `fixed` fit belong to the signals alone.
    """
    model = declared_model(config, name).for_rewards(rewards or reward_range(config.paradigm, []))
    held = config.fit.parameters
    if config.fit.method == "fixed":
        held = {key: value for key, value in held.items() if key in model.held}
    return model.adjusted(held, config.fit.bounds)


def model_for(config: Config, name: str, histories: Iterable[History]) -> Model:
    """The model with the bounds that suit these participants' rewards."""
    return configured_model(config, name, reward_range(config.paradigm, histories))


def fitter(config: Config, workers: int = 1) -> Fitter:
    """The configured method; where parameters must be estimated despite `fixed`, `individual`."""
    method = "individual" if config.fit.method == "fixed" else config.fit.method
    return Fitter(method, config.seed, config.fit.max_sweeps, workers)


def given_values(config: Config, model: Model, label: str, labels: list[str]) -> dict[str, float]:
    """A participant's parameters under `fit.method: fixed`."""
    values, path = {}, config.fit.table
    if path:
        table = read_table(path)
        table = table[participant_rows(table, label, labels, path)]
        if len(table) != 1:
            raise InputError(f"{path} needs one row for sub-{label}; it has {len(table)}.")
        settled = {**model.held, **config.fit.parameters}
        for name in model.settable:
            if (column := find_column(table, name)) and table[column].notna().all():
                values[name] = float(numbers(table[column], path, config.events.decimal)[0])
                if settled.get(name, values[name]) != values[name]:
                    raise InputError(
                        f"{name} is {values[name]:g} for sub-{label} in {path}, but is held at "
                        f"{settled[name]:g} for everyone. Make `fit.parameters` and the table "
                        "agree."
                    )
    values |= {k: v for k, v in config.fit.parameters.items() if k in model.parameters}
    if missing := [name for name in model.parameters if name not in values]:
        where = f"for sub-{label} in {path}, or " if path else ""
        raise InputError(
            f"With `fit.method: fixed`, give {', '.join(missing)} {where}under `fit.parameters`."
        )
    model.adjusted(values, {})  # refuses a value at which the equations do not hold
    return values


def check_parameter_names(config: Config) -> None:
    models = [declared_model(config, name) for name in config.models]
    if len({model.name for model in models}) < len(models):
        raise InputError("Two of the models have the same name. Rename your model's file.")
    known = {
        p for m in [*models, *models_of(config.paradigm.families).values()] for p in m.settable
    }
    for setting in ("parameters", "bounds"):
        if unknown := [name for name in getattr(config.fit, setting) if name not in known]:
            raise InputError(
                f"`fit.{setting}` names {', '.join(unknown)}, which no model has. {models[0].name} "
                f"has {', '.join(models[0].settable) or 'none'}."
            )
    if len(models) > 1 and (mute := [model.name for model in models if not model.chooses]):
        raise InputError(
            f"{mute[0]} makes no choices, so it cannot be compared. Set `compare: []`."
        )


@cache
def _from_file(path: Path, modified: int) -> Model:
    spec = importlib.util.spec_from_file_location(f"modelbold_user_{path.stem}", path)
    assert spec
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path += [folder for folder in user_folders(path) if folder not in sys.path]
    # Python would trust the saved bytecode of a helper that is edited with its size and time kept.
    was_set, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{place}: {type(error).__name__}: {error}") from error
    finally:
        sys.dont_write_bytecode = was_set
    if not isinstance(model := getattr(module, "MODEL", None), Model):
        raise InputError(f"{path} must define `MODEL = Model(...)`; see docs/own-model.md.")
    return replace(model, name=path.stem)
