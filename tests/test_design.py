"""Regressors, modulators and PPI terms."""

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, needs_data, read_tsv

from pipeline.config import imaging
from pipeline.design import hrf
from pipeline.design.conditions import describe
from pipeline.design.deconvolution import BINS, bin_times, deconvolve, to_bold
from pipeline.design.diagnostics import diagnose
from pipeline.design.events import RunEvents
from pipeline.design.matrix import assemble, task_columns
from pipeline.design.ppi import (
    describe_ppi,
    held_signal,
    interactions,
    psychological_columns,
    seed_series,
)
from regressors.errors import InputError

TIMES = np.arange(150) * 2.0 + 1


def events(n=30, end=300, **columns):
    table = {
        "onset": np.arange(n) * 9.0 + 3,
        "duration": 1.0,
        "trial_type": "cue",
        "event_status": "ok",
    }
    return RunEvents("run", pd.DataFrame(table | columns), end)


def glm(*modulators, **options):
    return imaging.Glm(
        conditions={"cue": {"where": {"trial_type": "cue"}, "modulators": list(modulators)}},
        **options,
    )


@needs_data
def test_columns_match_spm():
    expected = read_tsv(DATA / "spm" / "design_sub-02_run-1.tsv")
    signals = read_tsv(DATA / "lee2014" / "expected" / "sub-02_mixedArb-dynamic_signals.tsv").query(
        "run == 1"
    )
    timing = read_tsv(
        DATA / "lee2014" / "bids" / "sub-02" / "func" / "sub-02_task-arbitration_run-1_events.tsv"
    )
    table = signals.assign(duration=timing["duration"], event_status="ok")
    spec = imaging.Glm(
        conditions={
            "transition": {
                "where": {"trial_type": ["choice2", "outcome"]},
                "duration": 0,
                "modulators": ["spe", "rpe"],
            },
            "choice": {
                "where": {"trial_type": ["choice1", "choice2"]},
                "modulators": ["q_mf", "p_mb"],
            },
        }
    )
    ours = task_columns(
        describe("main", spec, [RunEvents("run", table)])[0], np.arange(340) * 2.78 + 1.39
    )
    for name in expected:
        assert np.corrcoef(ours[name], expected[name])[0, 1] > 0.99
    for name, unit in {
        "transition": 1,
        "spe": table["spe"].std(ddof=0),
        "rpe": table["rpe"].std(ddof=0),
    }.items():
        assert np.std(ours[name] * unit) == pytest.approx(expected[name].std(ddof=0), rel=0.01)


@needs_data
def test_ppi_term_matches_spm():
    scans, fine = (
        read_tsv(DATA / "spm" / f"attention_{name}.tsv") for name in ("scans", "microtime")
    )
    tr = 3.22
    neural = deconvolve(scans["spm_seed"].to_numpy(), tr, 128)
    bins = np.rint(bin_times(np.arange(360) * tr, tr) / tr * BINS).astype(int)
    psychological = np.where(bins >= 0, fine["psychological"].to_numpy()[bins], 0)
    assert np.corrcoef(to_bold(neural * psychological, tr), scans["spm_ppi"])[0, 1] > 0.99
    # SPM's shrinkage depends on the seed's unit, so the scale is checked in two parts: our
    # estimate explains the seed at its own size, and from SPM's estimate we get SPM's term.
    assert to_bold(neural, tr).std() == pytest.approx(scans["spm_seed"].std(), rel=0.02)
    theirs = to_bold(fine["spm_neural"].to_numpy()[bins] * psychological, tr)
    np.testing.assert_allclose(theirs - theirs.mean(), scans["spm_ppi"], atol=1e-3)


def test_an_impulse_has_unit_area_and_one_height_at_any_tr():
    impulse = np.array([1.0]), np.zeros(1), np.ones((1, 1))
    fast, slow = (hrf.convolve(*impulse, np.arange(0, 40, tr))[:, 0] for tr in (0.5, 2.0))
    np.testing.assert_allclose(fast[::4], slow)
    assert fast.sum() * 0.5 == pytest.approx(1, abs=1e-3)


def test_a_negative_onset_is_kept():
    early = hrf.convolve(np.array([-4.0]), np.ones(1), np.ones((1, 1)), TIMES)
    np.testing.assert_allclose(
        early, hrf.convolve(np.zeros(1), np.ones(1), np.ones((1, 1)), TIMES + 4)
    )


def test_modulators_are_centred_in_each_run_and_share_a_unit():
    values = [np.tile([0.7, 0.8, 0.9], 10), np.tile([1.0, 2.0, 3.0], 10)]
    models = describe("main", glm("x"), [events(x=v) for v in values])
    for model, raw in zip(models, values, strict=True):
        np.testing.assert_allclose(
            model.conditions[0].modulators["x"], (raw - raw.mean()) / np.std(values), atol=1e-12
        )


def test_the_order_of_modulators_matters_only_when_orthogonalised(rng):
    x = rng.normal(size=30)
    run = events(x=x, y=0.8 * x + 0.6 * rng.normal(size=30))
    one, other, made = (
        describe("main", g, [run])[0].conditions[0].modulators
        for g in (glm("x", "y"), glm("y", "x"), glm("x", "y", orthogonalize=True))
    )
    np.testing.assert_array_equal(one["y"], other["y"])
    np.testing.assert_allclose(made["x"], one["x"])
    assert made["x"] @ made["y"] == pytest.approx(0, abs=1e-10)


def test_dependent_modulators_are_refused_by_name(rng):
    a, b, c = rng.normal(size=(3, 30))
    with pytest.raises(InputError, match="modulators a, b, d are linearly dependent"):
        describe("main", glm("a", "b", "c", "d"), [events(a=a, b=b, c=c, d=a - b)])
    with pytest.raises(InputError, match="columns a, twice are linearly"):
        assemble("x", {}, {"a": a, "b": b}, {"twice": 2 * a})


def test_a_constant_modulator_is_left_out_of_its_run(rng):
    flat, varied = describe(
        "main",
        glm("x"),
        [events(x=0.3 + 1e-15 * rng.normal(size=30)), events(x=rng.normal(size=30))],
    )
    assert (flat.conditions[0].columns, flat.contrasts) == (["cue"], {})
    assert "x is constant" in flat.notes[0]
    assert list(varied.contrasts) == ["x"]


def test_a_missing_modulator_is_never_zero():
    with pytest.raises(InputError, match="line 29: x is n/a"):
        describe("main", glm("x"), [events(x=[*range(29), np.nan])])


def test_events_after_the_end_are_left_out_before_centring():
    (condition,) = describe("main", glm("x"), [events(end=100, x=np.arange(30.0))])[0].conditions
    assert len(condition.onsets) == 11
    assert condition.modulators["x"].mean() == pytest.approx(0)


def test_a_held_signal_is_centred_over_time():
    (held,), _ = held_signal("x", [events(3, 60, x=[1.0, 2.0, 4.0])])
    assert held.durations.tolist() == [9, 9, 39]
    assert held.heights @ held.durations == pytest.approx(0, abs=1e-12)


def test_the_eigenvariate_keeps_the_sign_and_unit_of_its_voxels(rng):
    common = rng.normal(size=100)
    for n_voxels in (20, 300):
        voxels = common[:, None] + 0.05 * rng.normal(size=(100, n_voxels))
        found = seed_series(voxels, {"constant": np.ones(100)}, "eigenvariate")
        np.testing.assert_allclose(found, common - common.mean(), atol=0.05)


def test_generalised_ppi_takes_signals_conditions_and_indicators(rng):
    run = events(x=rng.normal(size=30), goal=np.repeat(["a", "b", "a"], 10))
    seed = rng.normal(size=len(TIMES))
    spec = {"seed": "s", "modulators": ["x", "cue", "inB"], "indicators": {"inB": {"goal": "b"}}}
    (model,) = describe_ppi("link", ppi := imaging.Ppi(**spec), glm(), [run])
    assert list(model.task.contrasts) == ["ppi_x", "ppi_cue", "ppi_inB"]
    assert model.task.conditions[0].columns == ["cue", "cue_x_x", "cue_x_inB"]
    own = psychological_columns(model, TIMES)
    assert "psychological_cue" not in own
    plain = interactions(
        ppi.model_copy(update={"deconvolve": False}), model.variables, seed, TIMES, 128
    )
    series = own["psychological_x"]
    np.testing.assert_allclose(plain["ppi_x"], seed * (series - series.mean()))


def test_dependent_variables_of_a_ppi_are_refused():
    run = events(goal=np.repeat(["a", "b", "a"], 10))
    indicators = {"inA": {"goal": "a"}, "inB": {"goal": "b"}}
    ppi = imaging.Ppi(seed="s", modulators=["inA", "inB"], indicators=indicators)
    with pytest.raises(InputError, match=r"inB follows from the other modulators \(inA\)"):
        describe_ppi("link", ppi, glm(), [run])


def fitted(model, series):
    """Each contrast, by ordinary least squares."""
    columns = task_columns(model, TIMES)
    beta = dict(
        zip(columns, np.linalg.lstsq(np.column_stack([*columns.values()]), series)[0], strict=True)
    )
    return {
        k: sum(w * beta[c] for c, w in weights.items()) for k, weights in model.contrasts.items()
    }


def test_a_modulator_keeps_its_whole_effect_beside_the_part_beyond_a_covariate(rng):
    reward, value = rng.normal(size=(2, 30))
    run = events(reward=reward, rpe=reward - value)

    def effects(response, **settings):
        spec = imaging.Glm(
            conditions={"cue": {"where": {}, "modulators": "rpe", **settings}}, scale="none"
        )
        (model,) = describe("main", spec, [run])
        (cue,) = model.conditions
        return fitted(
            model, hrf.convolve(cue.onsets, cue.durations, response[:, None], TIMES)[:, 0]
        )

    beyond = {"beyond": {"rpe": "reward"}}
    assert effects(2 * (reward - value), **beyond) == pytest.approx(
        {"rpe": 2, "rpe_beyond_reward": 2}
    )
    found = effects(reward, **beyond)
    assert found["rpe"] == pytest.approx(effects(reward)["rpe"], rel=0.01)
    assert found["rpe_beyond_reward"] == pytest.approx(0, abs=1e-9)
    assert effects(reward, covariates="reward") == pytest.approx({"rpe": 0})


def test_a_condition_keeps_its_meaning_beside_its_impulses(rng):
    run = events(duration=rng.uniform(0.5, 1.5, 30), trial_type=["one", "two"] * 15)
    condition = {"where": {}, "kinds": "trial_type", "impulses": True}
    (model,) = describe("main", imaging.Glm(conditions={"cue": condition}), [run])
    cue, one, two = model.conditions
    assert model.covariates == {"cue_is_two", "cue_one_onset", "cue_two_onset"}
    assert fitted(model, cue.boxcars.convolved(TIMES)) == pytest.approx({"cue": 1})
    impulses = one.boxcars.convolved(TIMES) + two.boxcars.convolved(TIMES)
    assert fitted(model, impulses) == pytest.approx({"cue": 1 / cue.durations.mean()})


def test_runs_with_a_little_rest_or_none_both_give_the_difference():
    blocks = {"onset": np.arange(8) * 30.0, "duration": 30.0, "trial_type": ["a", "b"] * 4}
    runs = [events(8, end, **blocks) for end in (240, 246, 400)]
    found = [list(model.contrasts) for model in describe("main", imaging.Glm(), runs)]
    assert found == [["b_minus_a"], ["b_minus_a", "a", "b"], ["a", "b"]]


def test_a_users_condition_keeps_a_name_that_an_impulse_would_have():
    conditions = {
        "cue": {"where": {"trial_type": "one"}, "impulses": True},
        "cue_onset": {"where": {"trial_type": "two"}},
    }
    run = events(trial_type=["one", "two"] * 15)
    (model,) = describe("main", imaging.Glm(conditions=conditions), [run])
    assert list(task_columns(model, TIMES)) == ["cue", "cue_onset", "cue_onset_"]


def test_covariates_yield_to_a_users_own_columns(rng):
    run = events(x=rng.normal(size=30), trial_type=["one", "two"] * 15)
    conditions = {
        "cue": {
            "where": {},
            "duration": 0,
            "kinds": "trial_type",
            "impulses": True,
            "covariates": "x",
        },
        "one": {"where": {"trial_type": "one"}, "duration": 0},
        "again": {"where": {"trial_type": "two"}, "modulators": "x"},
    }
    (model,) = describe("main", imaging.Glm(conditions=conditions), [run])
    assert list(task_columns(model, TIMES)) == ["cue", "cue_x_x", "one", "again", "x"]


def test_diagnostics_go_by_role_and_not_by_name(rng):
    a, noise, slow = np.linalg.qr(np.c_[np.ones(99), rng.normal(size=(99, 3))])[0].T[1:]
    columns = {
        "drift_rate": a + slow,
        "b": 0.8 * a + 0.6 * noise,
        "slow": slow,
        "constant": np.ones(99),
    }
    roles = {"drift_rate": "modulator", "b": "modulator", "slow": "drift", "constant": "drift"}
    assert diagnose(columns, roles)["drift_rate"] == pytest.approx((1 / (1 - 0.64), 0.5))
