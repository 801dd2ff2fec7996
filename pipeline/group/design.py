"""The configured group models, from participants.tsv and the fitted parameters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pipeline.bids import outputs
from pipeline.bids.outputs import read_output
from pipeline.bids.tables import find_column, folded, numbers, participant_rows, read_table
from pipeline.group.model import MEAN, GroupModel
from pipeline.study import Study
from regressors.errors import InputError
from regressors.model import Model


def group_model(study: Study, name: str, fits: pd.DataFrame | None = None) -> GroupModel:
    """A configured design for the imaged participants."""
    design = study.config.group.designs[name]
    if fits is None:
        fits = read_output(study.path(outputs.group_table("model_fits")))
    fits = fits.set_index("participant_id").loc[[f"sub-{label}" for label in study.imaged]]
    columns, meaning = {}, "mean"
    if design.test:
        columns = _variable(study, design.test, fits)
        if len(columns) != 1:
            raise InputError(
                f"`group.designs.{name}.test`: {design.test} has {len(columns) + 1} groups among "
                "the participants. It must be a number, or have exactly two values."
            )
        meaning = next(iter(columns)) if design.test not in columns else f"slope on {design.test}"
    columns[MEAN] = np.ones(len(study.imaged))
    for covariate in design.covariates:
        columns |= _variable(study, covariate, fits)
    return GroupModel(columns, meaning)


def check_designs(study: Study, model: Model) -> None:
    """Refuse a missing or incomplete variable, with stand-ins for parameters not yet fitted."""
    if study.imaged:
        ids = [f"sub-{label}" for label in study.imaged]
        fits = pd.DataFrame({"participant_id": ids, **dict.fromkeys(model.parameters, 0.0)})
        for name in study.config.group.designs:
            group_model(study, name, fits)


def _variable(study: Study, name: str, fits: pd.DataFrame) -> dict[str, np.ndarray]:
    """A number as one column; labels as one column for each but the first in the alphabet."""
    path = study.dataset.root / "participants.tsv"
    table = read_table(path) if path.exists() or path.is_symlink() else pd.DataFrame()
    column = find_column(table, name)
    if name in fits and column:
        raise InputError(
            f"{name} is both a fitted parameter and a column of {path}. Rename the column."
        )
    if name in fits:
        return {name: fits[name].to_numpy(float)}
    if column is None:
        raise InputError(
            f"`group.designs` names {name}, which is neither a column of {path} nor a fitted "
            f"parameter ({', '.join(fits) or 'there is none'})."
        )
    cells = _cells(table, column, study.imaged, study.dataset.labels, path)
    if cells.str.fullmatch(r"[-+−]?[\d.,]+([eE][-+]?\d+)?").any():
        return {name: numbers(cells, path, study.config.events.decimal)}
    keys = folded(cells)
    spelling = dict(zip(keys, cells, strict=True))
    if lone := [spelling[key] for key in spelling if (keys == key).sum() == 1]:
        raise InputError(
            f"{path}: only one participant has the {column} '{lone[0]}'. Spell each group one way, "
            "and write numbers without a unit."
        )
    first, *others = sorted(spelling)
    return {f"{name}: {spelling[key]} − {spelling[first]}": 1.0 * (keys == key) for key in others}


def _cells(
    table: pd.DataFrame, column: str, labels: Sequence[str], everyone: list[str], path: object
) -> pd.Series:
    rows = {
        label: np.flatnonzero(participant_rows(table, label, everyone, path)) for label in labels
    }
    if twice := [label for label, found in rows.items() if len(found) > 1]:
        raise InputError(f"{path} has several rows for sub-{twice[0]}. Keep one.")
    if gaps := [f"sub-{x}" for x, found in rows.items() if table[column].iloc[found].isna().all()]:
        raise InputError(
            f"{path} has no {column} for {', '.join(gaps)}. Fill it in, or list them under "
            "`exclude.imaging`."
        )
    return table[column].iloc[np.concatenate(list(rows.values()))]
