"""Group effects in the ROIs."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pipeline.bids.bold import SLOPE
from pipeline.bids.inputs import Variables
from pipeline.config.schema import Config
from pipeline.design.conditions import contrasts_of
from pipeline.files import outputs
from pipeline.files.results import Results
from pipeline.files.tables import Writer, stacked
from pipeline.glm.peaks import PEAK_COLUMNS
from pipeline.glm.profiles import PROFILES
from pipeline.glm.saved import EFFECT_COLUMNS, FirstLevels
from pipeline.group.design import group_model, read_fits
from pipeline.group.model import GroupModel
from pipeline.group.permutation import PermutationTest, corrected_p
from regressors.parallel import generator

STATISTICS = ["n", "mean", "t", "p", "p_holm", "p_fwe", "low", "high", "se", "df", "cohen_d"]
COLUMNS = {"tested": "What `mean` estimates", "coverage": "Mean share of the region with data"}


def region_tests(
    effects: pd.DataFrame, model: GroupModel, permutations: int, rng: np.random.Generator
) -> pd.DataFrame:
    """A row for each column of participant × region, among those who have a value."""
    test = PermutationTest(effects.to_numpy(float, copy=True), model)
    margin = stdtrit(test.df, 0.975) * test.se
    table = pd.DataFrame({"n": test.n, "mean": test.effect, "t": test.t, "p": test.p})
    if permutations and np.isfinite(test.t).any():
        maxima = test.null(test.flips(permutations, rng)).voxel
        table["p_fwe"] = np.where(np.isnan(test.t), np.nan, corrected_p(test.statistic, maxima))
    steps, notes = [], list[str | None]()
    for (_, values), t in zip(effects.items(), test.t, strict=True):
        own, lacking = model.among(values.notna().to_numpy()), effects.index[values.isna()]
        steps.append(np.nan if np.isnan(t) else own.step)
        if np.isnan(t):
            notes.append(own.obstacle or "the participants' values do not vary")
        else:
            notes.append(f"no value for {', '.join(lacking)}" if len(lacking) else None)
    return table.assign(
        low=test.effect - margin,
        high=test.effect + margin,
        se=test.se,
        df=test.df,
        cohen_d=test.effect * steps / test.sd,
        note=notes,
    )


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's step-down correction. NaN is no test."""
    order, m = np.argsort(p), np.isfinite(p).sum()
    adjusted = np.empty(len(p))
    adjusted[order] = np.minimum(np.maximum.accumulate(p[order] * (m - np.arange(len(p)))), 1)
    return adjusted


def write_tables(
    writer: Writer, config: Config, images: Results, fits: Results, people: Variables
) -> None:
    levels = FirstLevels(images, config.task)
    values = stacked((p for x in levels.labels for p in levels.effect_tables(x)), EFFECT_COLUMNS)
    unit, fitted = levels.scans[0].unit if levels.labels else None, read_fits(fits, levels.labels)
    about = "Each participant's ROI effects"
    writer.table(
        outputs.group_table("participant_effects"), values, about, Units=unit, PpiUnits=SLOPE
    )

    rois = list(levels.geometry.regions(config.rois)) if levels.labels else []
    glm_tests = [
        (name, contrast, {"contrast": contrast, "roi": rois})
        for name, glm in config.glms.items()
        for contrast in dict.fromkeys(
            [*contrasts_of(glm), *values["contrast"][values["analysis"] == name]]
        )
        if rois
    ]
    ppi_tests = [
        (name, ppi.column(m), {"seed": ppi.seed, "modulator": m, "target": ppi.targets})
        for name, ppi in config.ppis.items()
        for m in ppi.modulators
        if ppi.targets and levels.labels
    ]
    for name, tests, keys, units in (
        ("roi_effects", glm_tests, ["contrast", "roi"], unit),
        ("ppi_effects", ppi_tests, ["seed", "modulator", "target"], SLOPE),
    ):
        parts = [
            _test(config, design, people, fitted, values, tests)
            for design in config.group.designs
            if tests
        ]
        columns = ["analysis", *keys, *STATISTICS, "coverage", "design", "tested", "note"]
        table = pd.concat(parts or [pd.DataFrame()]).reindex(columns=columns)
        about = "Two-sided t-tests across participants"
        writer.table(outputs.group_table(name), table, about, COLUMNS, Units=units)

    profiles = [(label, each) for label in levels.labels for each in levels.profiles(label)]
    if any(ppi.peak for ppi in config.ppis.values()):
        rows = [row for _, profile in profiles for row in profile["seed_peaks"]]
        about = "The centre of each moved seed"
        writer.table(
            outputs.group_table("seed_peaks"), pd.DataFrame(rows, columns=PEAK_COLUMNS), about
        )
    for name, (description, meanings) in PROFILES.items():
        rows = [(f"sub-{label}", *row) for label, profile in profiles for row in profile[name]]
        writer.table(
            outputs.group_table(name),
            pd.DataFrame(rows, columns=list(meanings)),
            description,
            {column: text for column, text in meanings.items() if text},
            **({"Units": unit} if name == "signal_bins" else {}),
        )


def _test(
    config: Config,
    design: str,
    people: Variables,
    fits: pd.DataFrame,
    values: pd.DataFrame,
    tests: list,
) -> pd.DataFrame:
    """Each test is an analysis, its contrast, and the columns that name its rows, ROIs last."""
    model, ids = group_model(config, design, people, fits), [f"sub-{label}" for label in fits.index]
    found, settings = dict(list(values.groupby(["analysis", "contrast"]))), config.group
    parts = []
    for analysis, contrast, names in tests:
        own, rois = found.get((analysis, contrast), values.iloc[:0]), list(names.values())[-1]
        effects, coverage = (
            own.pivot(index="participant_id", columns="roi", values=column)
            .reindex(index=ids, columns=rois)
            .astype(float)
            for column in ("effect", "coverage")
        )
        rng = generator(config.seed, "group", design)
        part = region_tests(effects, model, settings.permutations, rng)
        outside = (coverage.max() < settings.min_coverage).to_numpy()
        part["note"] = np.where(outside, "the region lies outside the data", part["note"])
        parts.append(part.assign(analysis=analysis, **names, coverage=coverage.mean().to_numpy()))
    table = pd.concat(parts, ignore_index=True)
    return table.assign(p_holm=holm(table["p"].to_numpy()), design=design, tested=model.meaning)
