"""What the defaults report when an effect is not there. benchmarks/ has the long form."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import (
    CUE,
    DATA,
    TINY,
    checked,
    configure,
    cue_events,
    example,
    needs_data,
    one,
    run,
    table,
    tiny_run,
    write_tsv,
)
from scipy import stats

from benchmarks import calibration
from pipeline import api
from pipeline.config.load import load_config
from pipeline.design.conditions import contrasts_of
from pipeline.group.claim import Claim
from pipeline.report import imaging
from pipeline.report.html import Section
from pipeline.simulate.study import simulate_study
from regressors.errors import InputError

QUICK = calibration.Size(DATA, studies=100, runs=1, draws=30, permutations=99)
MOST_FAMILY_WISE = stats.binom.isf(0.001, QUICK.studies, 0.05) / QUICK.studies


def rows_of(rows):
    """By truth, if each that has no effect is calibrated."""
    found = {row["truth"]: row for row in rows}
    for row in (row for row in found.values() if "power" not in row["truth"]):
        assert row["after"] < 0.08, row
        assert max(row[kind] for kind in ("voxel", "mass", "tfce", "small")) <= MOST_FAMILY_WISE, (
            row
        )
    return found


@needs_data
def test_reward_and_kinds_of_event_do_not_pass_for_signals():
    found = rows_of(calibration.events(QUICK, ["two_step"]))
    for truth in ("reward", "first choices", "every choice alike"):
        assert found[f"two_step: {truth}"]["before"] > 0.15
    assert found["two_step: power for rpe"]["after"] > 0.5


@needs_data
def test_unequal_variances_make_no_difference_or_slope():
    found = rows_of(calibration.variances(QUICK))
    assert found["12 against 36, SD ratio 2"]["before"] > 0.12
    assert found["12 against 36, equal SDs: power"]["after"] > 0.75


@needs_data
def test_the_spread_of_a_modulator_makes_no_difference_or_slope():
    found = rows_of(calibration.units(QUICK))
    assert found["narps, groups: per unit"]["before"] > 0.9
    assert found["bandit, learning rate: per unit"]["before"] > 0.5
    assert found["narps, groups: per SD, power +"]["after"] > 0.8


@needs_data
def test_a_steady_coupling_makes_no_ppi():
    truths = ["the same, strongly", "shared trial-to-trial amplitudes", "power, stronger coupling"]
    growth, amplitudes, power = rows_of(calibration.ppi(QUICK, truths)).values()
    assert min(growth["before"], amplitudes["before"]) > 0.1
    assert power["after"] > 0.85 * power["before"] > 0.25


@needs_data
def test_gaps_cost_no_small_volume():
    found = rows_of(calibration.gaps(QUICK))["gaps: power in the small volume"]
    assert found["before"] < 0.2 < 0.9 < found["after"]


def test_one_runs_mask_costs_the_group_nothing(tiny, rng):
    mask = np.ones((8, 8, 6))
    mask[:3] = 0
    tiny_run(tiny, "sub-01_task-custom_run-1", rng, effect=1.0, mask=mask)
    run(config := configure(tiny, **TINY), "group")
    assert table(config, "small_volumes")["coverage"].tolist() == [1, 1]
    assert (nib.load(one(config.output_dir / "group", "*stat-n_*")).get_fdata() == 4).all()


def test_the_report_says_where_an_rpe_is_more_than_reward():
    rows = [("rpe", "a", 9, 0.001), ("rpe", "b", 9, 0.001), ("rpe", "c", 1, 1)]
    rows += [("rpe_beyond_reward", "a", 5, 0.01), ("rpe_beyond_reward", "b", -5, 0.01)]
    found = pd.DataFrame(rows, columns=["contrast", "roi", "t", "p_holm"])
    imaging._beyond(section := Section(""), load_config().glms["main"], found)
    more, less = (block["text"] for block in section.blocks)
    assert more == "rpe is more than reward in a."
    assert less.startswith("In b, the effect of rpe may be a response to reward alone")


def test_a_claim_has_its_weakest_parts_result(rng):
    data = rng.normal(size=(2, 12, 400)) + 0.4
    claim = Claim({"a": data[0].copy(), "b": data[1].copy()}, calibration.mean_of(12))
    t, p = stats.ttest_1samp(data, 0, axis=1)
    agree = t[0] * t[1] > 0
    assert 0 < agree.mean() < 1
    np.testing.assert_allclose(claim.p, np.where(agree, p.max(axis=0), 1))
    np.testing.assert_allclose(claim.t, np.sign(t[0]) * np.abs(t).min(axis=0) * agree)


def test_groups_that_saw_other_ranges_differ_in_one_unit_only(root, rng):
    spreads = {f"{number:02d}": 1 + 2 * (number % 2) for number in range(1, 9)}
    for label, spread in spreads.items():
        events = cue_events(rng)
        events = events.assign(
            value=spread * stats.zscore(events["value"]), other=rng.normal(size=20)
        )
        tiny_run(
            root, f"sub-{label}_task-custom", rng, events, effect=rng.normal(1, 0.05), noise=0.1
        )
    people = {"participant_id": [f"sub-{x}" for x in spreads], "range": list(spreads.values())}
    write_tsv(root / "participants.tsv", pd.DataFrame(people))
    both = {"conditions": {"cue": CUE | {"modulators": ["value", "other"]}}}
    both["contrasts"] = {"more": {"value": 1, "other": -1}}
    glms = {"main": both, "sd": both | {"scale": "sd"}, "own": both | {"scale": "none"}}
    group = {"permutations": 127, "designs": {"range": {"test": "range"}}}
    run(config := configure(root, **TINY | {"glms": glms, "group": group}), "report")

    found = (
        table(config, "roi_effects")
        .query("roi == 'west'")
        .set_index(["design", "analysis", "contrast"])
    )
    assert found["mean"]["mean", "own", "value"] == pytest.approx(1, abs=0.05)
    for contrast in ("value", "more"):
        default, sd, own = (found.loc["range", name, contrast] for name in glms)
        assert sd["p"] < 1e-4
        assert (default["t_per_sd"], default["t_per_unit"]) == pytest.approx(
            (sd["t"], own["t"]), rel=1e-3
        )
        assert min(default[["p", "p_holm", "p_fwe", "p_per_unit"]]) > 0.05
    maps = (
        table(config, "maps")
        .query("design == 'range' and contrast == 'value'")
        .set_index("analysis")
    )
    assert maps["n_q_fdr"].to_dict() == {"main": 0, "sd": 384, "own": 0}
    assert "both per SD and per unit" in (config.output_dir / "report.html").read_text()


@needs_data
def test_conditions_that_fill_the_run_give_their_difference(tmp_path):
    case = shutil.copytree(DATA.parent / "cases" / "gppi-blocks-tile-run", tmp_path / "case")
    settings = yaml.safe_load((case / "config.yaml").read_text()) | {"bids_dir": case / "bids"}
    settings["ppis"]["g"]["contrasts"] = {"aOverB": {"a": 1, "b": -1}}
    run(config := configure(case / "bids", **settings), "report", "export")
    found = table(config, "ppi_effects").set_index("modulator")["mean"].to_dict()
    assert found == pytest.approx({"b_minus_a": 0.6, "aOverB": -0.6}, abs=0.06)
    assert set(table(config, "roi_effects")["contrast"]) == {"b_minus_a"}


@pytest.mark.parametrize(
    ("fwhm", "centre", "message"), [(0, -6, "overlaps"), (9, 6, "is 9 mm from")]
)
def test_a_target_near_its_seed_is_refused(tiny, fwhm, centre, message):
    rois = TINY["rois"] | {"east": {"center": [centre, 0, 0], "radius": 4}}
    ppis = {"link": {"seed": "west", "modulators": "value", "targets": "east"}}
    with pytest.raises(InputError, match=f"the target east {message} the seed west"):
        checked(configure(tiny, **TINY | {"rois": rois, "smoothing_fwhm": fwhm}, ppis=ppis))


def test_wider_smoothing_is_checked_again(tiny):
    ppis = {"link": {"seed": "west", "modulators": "value", "targets": "east"}}
    run(configure(tiny, **TINY, ppis=ppis), "inventory")
    with pytest.raises(InputError, match="the target east is 9 mm from the seed west"):
        run(configure(tiny, **TINY | {"smoothing_fwhm": 9}, ppis=ppis), "regressors")


def test_a_modulator_is_not_taken_for_drift(root, rng):
    tiny_run(
        root, "sub-01_task-custom", rng, cue_events(rng).assign(drift_rate=rng.normal(size=20))
    )
    glms = {"main": {"conditions": {"cue": CUE | {"modulators": ["value", "drift_rate"]}}}}
    run(config := configure(root, **TINY | {"glms": glms}), "report")
    assert table(config, "design_diagnostics")["column"].tolist() == ["cue", "value", "drift_rate"]
    roles = json.loads(one(config.output_dir, "*design.json").read_text())["Roles"]
    assert (roles["drift_rate"], roles["drift_1"]) == ("modulator", "drift")


def test_each_signal_of_the_default_is_tested_once():
    tested = [name for glm in load_config().glms.values() for name in contrasts_of(glm)]
    assert len(tested) == len(set(tested)) == 11


def test_the_changelog_gives_the_earlier_glms():
    glms = load_config(overrides=yaml.safe_load(example("../CHANGELOG.md", "yaml"))).glms
    assert sum(len(contrasts_of(glm)) for glm in glms.values()) == 21
    for condition in (c for glm in glms.values() for c in glm.conditions.values()):
        assert not (
            condition.held or condition.kinds or condition.impulses or condition.derivatives
        )


@pytest.mark.parametrize("method", ["individual", "hierarchical"])
def test_fits_do_not_depend_on_the_unit_of_the_rewards(method):
    config = api.configure(template="bandit", fit={"method": method})
    truth = {"learning_rate": 0.3, "inverse_temperature": 5}
    played = {str(seed): api.simulate(config, truth, seed=seed) for seed in range(3)}
    fits = []
    for unit in (1, 1 / 128):
        runs = {
            x: [run.table.assign(reward=run.table["reward"] * unit) for run in h.runs]
            for x, h in played.items()
        }
        fit = api.fit(config, {x: api.from_tables(config, tables) for x, tables in runs.items()})
        fits.append(fit.assign(inverse_temperature=fit["inverse_temperature"] * unit))
    pd.testing.assert_frame_equal(*fits, rtol=1e-6)


@pytest.mark.parametrize("method", ["individual", "hierarchical"])
def test_estimates_piled_on_a_bound_are_reported(root, method):
    sizes = {"participants": 5, "trials": 100, "parameters": {"inverse_temperature": 6}}
    simulate_study(load_config(overrides={"template": "bandit", "simulation": sizes}), root, False)
    fit = {"method": method, "bounds": {"inverse_temperature": [0.1, 2]}}
    run(config := configure(root, template="bandit", compare=[], fit=fit), "report")
    share = (
        table(config, "parameter_intervals")
        .groupby("parameter")["on_bound"]
        .agg(lambda x: (x == "yes").mean())
    )
    assert share["inverse_temperature"] == 1
    assert share["learning_rate"] < 0.5
    assert (
        "inverse_temperature are piled on a bound"
        in (config.output_dir / "report.html").read_text()
    )
