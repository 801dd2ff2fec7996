"""The configured group models, from participants.tsv and the fitted parameters."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pipeline.bids.inputs import Variables
from pipeline.bids.tables import find_column, folded, numbers, participant_rows, read_table
from pipeline.config.schema import Config
from pipeline.files import outputs
from pipeline.files.results import Results
from pipeline.files.tables import read_output
from pipeline.group.model import MEAN, GroupModel
from regressors.errors import InputError
from regressors.model import Model


def read_fits(fits: Results, labels: list[str]) -> pd.DataFrame:
    """These participants' rows of the finished fits, by label."""
    table = read_output(fits.path(outputs.group_table("model_fits"))).set_index("participant_id")
    return table.loc[[f"sub-{label}" for label in labels]].set_axis(labels)


def group_model(config: Config, name: str, people: Variables, fits: pd.DataFrame) -> GroupModel:
    """A configured design for the participants in `fits`."""
    design = config.group.designs[name]
    columns, meaning = {}, "mean"
    if design.test:
        columns = _variable(config, people, design.test, fits)
        if len(columns) != 1:
            raise InputError(
                f"`group.designs.{name}.test`: {design.test} has {len(columns) + 1} groups among "
                "the participants. It must be a number, or have exactly two values."
            )
        meaning = next(iter(columns)) if design.test not in columns else f"slope on {design.test}"
    columns[MEAN] = np.ones(len(fits))
    for covariate in design.covariates:
        columns |= _variable(config, people, covariate, fits)
    return GroupModel(columns, meaning)


def check_designs(config: Config, people: Variables, labels: list[str], model: Model) -> None:
    """Refuse a missing or incomplete variable, with stand-ins for parameters not yet fitted."""
    for name in config.group.designs if labels else []:
        group_model(config, name, people, pd.DataFrame(0.0, labels, list(model.parameters)))


def _variable(
    config: Config, people: Variables, name: str, fits: pd.DataFrame
) -> dict[str, np.ndarray]:
    """A number as one column; labels as one column for each but the first in the alphabet."""
    path = people.table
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
    cells = _cells(table, column, list(fits.index), people)
    if cells.str.fullmatch(r"[-+−]?[\d.,]+([eE][-+]?\d+)?").any():
        return {name: numbers(cells, path, config.events.decimal)}
    keys = folded(cells)
    spelling = dict(zip(keys, cells, strict=True))
    if lone := [spelling[key] for key in spelling if (keys == key).sum() == 1]:
        raise InputError(
            f"{path}: only one participant has the {column} '{lone[0]}'. Spell each group one way, "
            "and write numbers without a unit."
        )
    first, *others = sorted(spelling)
    return {f"{name}: {spelling[key]} − {spelling[first]}": 1.0 * (keys == key) for key in others}


def _cells(table: pd.DataFrame, column: str, labels: Sequence[str], people: Variables) -> pd.Series:
    path = people.table
    rows = {
        label: np.flatnonzero(
            participant_rows(table, label, people.namesakes.get(label, [label]), path)
        )
        for label in labels
    }
    if twice := [label for label, found in rows.items() if len(found) > 1]:
        raise InputError(f"{path} has several rows for sub-{twice[0]}. Keep one.")
    if gaps := [f"sub-{x}" for x, found in rows.items() if table[column].iloc[found].isna().all()]:
        raise InputError(
            f"{path} has no {column} for {', '.join(gaps)}. Fill it in, or list them under "
            "`exclude.imaging`."
        )
    return table[column].iloc[np.concatenate(list(rows.values()))]
