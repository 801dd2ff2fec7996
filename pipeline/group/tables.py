"""Group effects in the ROIs."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pipeline.bids import outputs
from pipeline.bids.bold import SLOPE
from pipeline.bids.outputs import Writer
from pipeline.bids.tables import read_json
from pipeline.design.conditions import contrasts_of
from pipeline.glm.first_level import EFFECT_COLUMNS, PASSES, profile_file
from pipeline.glm.profiles import PROFILES
from pipeline.group.design import group_model
from pipeline.group.model import GroupModel
from pipeline.group.permutation import PermutationTest, corrected_p
from pipeline.study import Study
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


def write_tables(study: Study, writer: Writer) -> None:
    config = study.config
    paths = [
        outputs.participant_file(x, config.task, p, "effects.tsv")
        for x in study.imaged
        for p in PASSES
    ]
    values = outputs.stacked(map(study.path, paths), EFFECT_COLUMNS)
    unit = study.scans[0].unit if study.imaged else None
    about = "Each participant's ROI effects"
    writer.table(
        outputs.group_table("participant_effects"), values, about, Units=unit, PpiUnits=SLOPE
    )

    rois = list(study.geometry.regions(config.rois)) if study.imaged else []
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
        if ppi.targets and study.imaged
    ]
    for name, tests, keys, units in (
        ("roi_effects", glm_tests, ["contrast", "roi"], unit),
        ("ppi_effects", ppi_tests, ["seed", "modulator", "target"], SLOPE),
    ):
        parts = [_test(study, design, values, tests) for design in config.group.designs if tests]
        columns = ["analysis", *keys, *STATISTICS, "coverage", "design", "tested", "note"]
        table = pd.concat(parts or [pd.DataFrame()]).reindex(columns=columns)
        about = "Two-sided t-tests across participants"
        writer.table(outputs.group_table(name), table, about, COLUMNS, Units=units)

    files = [(x, study.path(profile_file(x, name))) for x in study.imaged for name in PASSES]
    profiles = [(label, read_json(path)) for label, path in files if path.exists()]
    for name, (description, meanings) in PROFILES.items():
        rows = [(f"sub-{label}", *row) for label, profile in profiles for row in profile[name]]
        writer.table(
            outputs.group_table(name),
            pd.DataFrame(rows, columns=list(meanings)),
            description,
            {column: text for column, text in meanings.items() if text},
            **({"Units": unit} if name == "signal_bins" else {}),
        )


def _test(study: Study, design: str, values: pd.DataFrame, tests: list) -> pd.DataFrame:
    """Each test is an analysis, its contrast, and the columns that name its rows, ROIs last."""
    model, ids = group_model(study, design), [f"sub-{label}" for label in study.imaged]
    found, settings = dict(list(values.groupby(["analysis", "contrast"]))), study.config.group
    parts = []
    for analysis, contrast, names in tests:
        own, rois = found.get((analysis, contrast), values.iloc[:0]), list(names.values())[-1]
        effects, coverage = (
            own.pivot(index="participant_id", columns="roi", values=column)
            .reindex(index=ids, columns=rois)
            .astype(float)
            for column in ("effect", "coverage")
        )
        rng = generator(study.config.seed, "group", design)
        part = region_tests(effects, model, settings.permutations, rng)
        outside = (coverage.max() < settings.min_coverage).to_numpy()
        part["note"] = np.where(outside, "the region lies outside the data", part["note"])
        parts.append(part.assign(analysis=analysis, **names, coverage=coverage.mean().to_numpy()))
    table = pd.concat(parts, ignore_index=True)
    return table.assign(p_holm=holm(table["p"].to_numpy()), design=design, tested=model.meaning)
