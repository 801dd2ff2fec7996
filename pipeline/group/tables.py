"""Group effects in the ROIs."""

from collections.abc import Iterable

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
from pipeline.glm.parts import ABOUT, BY_SLOPE, PARTS, PER_SD, PER_UNIT
from pipeline.glm.peaks import PEAK_COLUMNS
from pipeline.glm.profiles import PROFILES
from pipeline.glm.saved import EFFECT_COLUMNS, FirstLevels
from pipeline.group.claim import Claim, parts_needed
from pipeline.group.design import Sample, group_sample, read_fits
from pipeline.group.model import GroupModel
from pipeline.group.permutation import corrected_p
from regressors.parallel import generator

STATISTICS = ["n", "mean", "t", "p", "p_holm", "p_fwe", "low", "high", "se", "df", "cohen_d"]
COLUMNS = {"tested": "What `mean` estimates", "coverage": "Mean share of the region with data"}


def region_tests(
    parts: dict[str, pd.DataFrame], model: GroupModel, permutations: int, rng: np.random.Generator
) -> pd.DataFrame:
    """A row for each column of participant × region, among those who have a value.

    The first of the parts is the effect, and the others must agree with it.
    """
    claim = Claim({name: x.to_numpy(float, copy=True) for name, x in parts.items()}, model)
    test, effects = claim.first, next(iter(parts.values()))
    margin = stdtrit(test.df, 0.975) * test.se
    table = pd.DataFrame({"n": test.n, "mean": test.effect, "t": claim.t, "p": claim.p})
    if permutations and claim.tested.any():
        flips = test.flips(permutations, rng)
        table["p_fwe"] = claim.largest(
            corrected_p(part.statistic, part.null(flips).voxel) for part in claim.parts.values()
        )
    for name, part in claim.parts.items() if len(parts) > 1 else []:
        table[[f"mean_{name}", f"t_{name}", f"p_{name}"]] = np.c_[
            part.effect, part.t, claim.p_of[name]
        ]
    steps, notes = [], list[str | None]()
    for (_, values), t in zip(effects.items(), claim.t, strict=True):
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
        df=claim.df,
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
    replaced = {tuple(key) for label in levels.labels for key in levels.listed(label, "Replaced")}

    def contrasts(analysis: str, configured: Iterable[str]) -> list[str]:
        """Also those that the data gave rise to. One that nobody has still gets its row."""
        found = values["contrast"][values["analysis"] == analysis]
        return list(
            dict.fromkeys([*(x for x in configured if (analysis, x) not in replaced), *found])
        )

    glm_tests = [
        (name, contrast, {"contrast": contrast, "roi": rois})
        for name, glm in config.glms.items()
        for contrast in contrasts(name, contrasts_of(glm))
        if rois
    ]
    ppi_tests = [
        (name, x, {"seed": ppi.seed, "modulator": ppi.name_of(x), "target": ppi.targets})
        for name, ppi in config.ppis.items()
        for x in contrasts(name, map(ppi.column, (*ppi.modulators, *ppi.contrasts)))
        if ppi.targets and levels.labels
    ]
    for name, tests, keys, shown, units in (
        ("roi_effects", glm_tests, ["contrast", "roi"], [PER_SD, PER_UNIT], unit),
        ("ppi_effects", ppi_tests, ["seed", "modulator", "target"], [BY_SLOPE, *PARTS], SLOPE),
    ):
        tables = [
            _test(
                config, design, group_sample(config, design, people, fitted), levels, values, tests
            )
            for design in config.group.designs
            if tests
        ]
        about_parts = {
            f"{stat}_{part}": f"{meaning} {ABOUT[part]}"
            for part in shown
            for stat, meaning in (("mean", "The estimate"), ("t", "t"), ("p", "Uncorrected p"))
            if stat != "mean" or part in PARTS
        }
        columns = ["analysis", *keys, *STATISTICS, "coverage", "design", "tested", "note"]
        table = pd.concat(tables or [pd.DataFrame()]).reindex(columns=[*columns, *about_parts])
        about = "Two-sided t-tests across participants. t and every p are the weakest part's"
        writer.table(outputs.group_table(name), table, about, COLUMNS | about_parts, Units=units)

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
    sample: Sample,
    levels: FirstLevels,
    values: pd.DataFrame,
    tests: list,
) -> pd.DataFrame:
    """Each test is an analysis, its contrast, and the columns that name its rows, ROIs last."""
    ids, model, settings = [f"sub-{label}" for label in sample.labels], sample.model, config.group
    found, tables = dict(list(values.groupby(["analysis", "contrast"]))), []
    for analysis, contrast, names in tests:
        own, rois = found.get((analysis, contrast), values.iloc[:0]), list(names.values())[-1]
        parts = parts_needed(levels, analysis, contrast, model, analysis in config.ppis)
        wide = {
            name: own.pivot(index="participant_id", columns="roi", values=column)
            .reindex(index=ids, columns=rois)
            .astype(float)
            for name, column in (parts | {"coverage": "coverage"}).items()
        }
        coverage, rng = wide.pop("coverage"), generator(config.seed, "group", design)
        table = region_tests(wide, model, settings.permutations, rng)
        outside = (coverage.max() < settings.min_coverage).to_numpy()
        table["note"] = np.where(outside, "the region lies outside the data", table["note"])
        table["note"] = [
            "; ".join(pd.Series([sample.note, x]).dropna()) or None for x in table["note"]
        ]
        tables.append(table.assign(analysis=analysis, **names, coverage=coverage.mean().to_numpy()))
    table = pd.concat(tables, ignore_index=True)
    return table.assign(p_holm=holm(table["p"].to_numpy()), design=design, tested=model.meaning)
