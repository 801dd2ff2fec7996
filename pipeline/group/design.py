"""The configured group models, from participants.tsv, phenotype/ and the fitted parameters."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from pipeline.bids.inputs import Variables
from pipeline.bids.tables import (
    find_column,
    folded,
    named_values,
    numbers,
    participant_rows,
    read_table,
    require_column,
    select_rows,
)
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


class Sample(NamedTuple):
    """A design, and the participants whom it covers."""

    model: GroupModel
    labels: list[str]
    note: str | None


def group_sample(config: Config, name: str, people: Variables, fits: pd.DataFrame) -> Sample:
    """Of the participants in `fits`. Whoever lacks one of its variables is left out of it alone."""
    design, decimal = config.group.designs[name], config.events.decimal
    used = [*filter(None, [design.test]), *design.covariates]
    table = pd.DataFrame(
        {x: _variable(people, x, fits, design.where.get(x, [])) for x in (*design.where, *used)},
        fits.index,
    )
    place = f"`group.designs.{name}`"
    if len(table) and not len(table := table[select_rows(table, design.where, place)]):
        raise InputError(f"{place} covers no participant. Check the values under its `where`.")
    gaps = [
        f"no {x} for {', '.join('sub-' + table.index[table[x].isna()])}"
        for x in used
        if table[x].isna().any()
    ]
    table, columns, meaning = table.dropna(subset=used), {}, "mean"
    if design.test:
        columns = _columns(table[design.test], design.test in design.labels, decimal)
        if len(columns) != 1:
            raise InputError(
                f"`group.designs.{name}.test`: {design.test} has {len(columns) + 1} groups among "
                "the participants. It must be a number, or have exactly two values; `where` can "
                "choose two."
            )
        meaning = next(iter(columns)) if design.test not in columns else f"slope on {design.test}"
    columns[MEAN] = np.ones(len(table))
    for covariate in design.covariates:
        columns |= _columns(table[covariate], covariate in design.labels, decimal)
    return Sample(GroupModel(columns, meaning), list(table.index), "; ".join(gaps) or None)


def check_designs(config: Config, people: Variables, labels: list[str], model: Model) -> None:
    """Refuse an unknown or unusable variable, with stand-ins for parameters not yet fitted."""
    stand_ins = pd.DataFrame(0.0, labels, list(model.parameters))
    for name, design in config.group.designs.items() if labels else []:
        if not design.where.keys() & model.parameters.keys():
            group_sample(config, name, people, stand_ins)


def _variable(people: Variables, name: str, fits: pd.DataFrame, wanted: list[str]) -> pd.Series:
    """Each participant's value, by label; n/a for one who has no row."""
    owners = _owners([people.table], name) or (
        [] if name in fits else _owners(people.phenotypes, name)
    )
    places = [str(path) for path, _ in owners] + ["the fitted parameters"] * (name in fits)
    if len(places) > 1:
        raise InputError(f"{name} is in both {places[0]} and {places[1]}. Rename a column.")
    if name in fits:
        return fits[name].astype(float)
    if not owners:
        raise InputError(
            f"`group.designs` names {name}, which is neither a column of {people.table} or of a "
            f"table in phenotype/, nor a fitted parameter ({', '.join(fits) or 'there is none'})."
        )
    (path, table), values = owners[0], []
    cells = require_column(table, name, path)
    if unknown := [word for key, word in named_values(wanted).items() if key not in folded(cells)]:
        raise InputError(f"`group.designs` selects the {name} '{unknown[0]}', which {path} lacks.")
    for label in fits.index:
        own = cells[participant_rows(table, label, people.namesakes.get(label, [label]), path)]
        if own.nunique() > 1:
            raise InputError(f"{path} has several values of {name} for sub-{label}. Keep one.")
        values.append(next(iter(own.dropna()), None))
    if len(fits) and not any(values):
        raise InputError(f"{path} has no {name} for any of the participants.")
    return pd.Series(values, fits.index, object)


def _owners(paths: list[Path], name: str) -> list[tuple[Path, pd.DataFrame]]:
    """The tables that have such a column."""
    tables = ((x, read_table(x, may_be_empty=True)) for x in paths if x.exists() or x.is_symlink())
    return [(path, table) for path, table in tables if find_column(table, name, path)]


def _columns(cells: pd.Series, is_label: bool, decimal: str) -> dict[str, np.ndarray]:
    """A number as one column; labels as one column for each but the first in the alphabet."""
    name, cells = str(cells.name), cells.set_axis([f"of sub-{label}" for label in cells.index])
    if not is_label and cells.astype(str).str.fullmatch(r"[-+−]?[\d.,]+([eE][-+]?\d+)?").any():
        return {name: numbers(cells, "The participants' variables", decimal)}
    keys = folded(cells)
    spelling = dict(zip(keys, cells, strict=True))
    if lone := [spelling[key] for key in spelling if (keys == key).sum() == 1]:
        raise InputError(
            f"Only one participant has the {name} '{lone[0]}'. Spell each group one way, and write "
            "numbers without a unit."
        )
    order = sorted(spelling)
    with suppress(ValueError):
        order = sorted(order, key=float)
    return {f"{name}: {spelling[x]} − {spelling[order[0]]}": 1.0 * (keys == x) for x in order[1:]}
