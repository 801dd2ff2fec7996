"""The noise model: against a dense computation, and on noise that AR(1) does not fit."""

import shutil

import nibabel as nib
import numpy as np
import pytest
from helpers import DATA, configure, needs_data, run
from scipy import signal, stats
from scipy.fft import dct

from benchmarks import noise
from benchmarks.noise import KINDS, Noise, made_up_design, null_rates
from pipeline.design.matrix import Design, cosine_drift
from pipeline.glm.noise import bands, to_cosines
from pipeline.glm.solver import Estimates, FixedEffects, Solver, fit_series


def slow_and_white(rng, n, width):
    slow = signal.lfilter([0.19**0.5], [1, -0.9], rng.normal(size=(n + 100, width)), axis=0)
    return slow[100:] + rng.normal(size=(n, width))


@pytest.mark.parametrize("n", [97, 240])
@pytest.mark.parametrize("core", [5, 3])
def test_the_solver_equals_a_dense_computation(rng, n, core):
    """Every step as a matrix over time, in float64, one location at a time."""
    drift = cosine_drift(n, 1.5, 60)
    x = np.c_[rng.normal(size=(n, 3)).cumsum(axis=0), 1e4 * rng.normal(size=n), np.arange(n) == 7]
    y = (
        slow_and_white(rng, n, 30) * rng.uniform(0.5, 3, 30)
        + x[:, :1]
        + 5 * drift["drift_1"][:, None]
    )
    columns = dict(zip("abcde", x.T, strict=True))
    task = Design(dict(list(columns.items())[:core]) | drift, {})
    design = Design(columns | drift, {"c": {"a": 1, "d": -2e4}}, task)
    other = Design(task.columns | {"f": y[:, 0]}, {"f": {"f": 1}, "a": {"a": 1}}, task)
    coefficients = to_cosines(y.astype("f4"))
    effect, variance, df = (x[-1] for x in Solver([other, design], coefficients).fit(coefficients))

    frequencies = np.arange(len(drift), n)
    whiten = np.sqrt(2 / n) * np.cos(np.pi * np.outer(frequencies, np.arange(n) + 0.5) / n)
    band = bands(frequencies, len(frequencies) - core)

    def residual_maker(x):
        return np.eye(len(whiten)) - whiten @ x @ np.linalg.pinv(whiten @ x)

    def pooled():
        maker = residual_maker(x[:, :core])
        squares = (maker @ whiten @ y) ** 2
        power = (squares / squares.sum(axis=0)).mean(axis=1)
        levels = band @ power / (band @ maker.diagonal())
        return np.exp(np.log(levels.clip(levels.max() / 30)) @ band)

    whiten = np.diag(pooled() ** -0.5) @ whiten
    a, maker = np.array([1, 0, 0, -2e4, 0]) @ np.linalg.pinv(whiten @ x), residual_maker(x)
    shape, dof = pooled(), band @ maker.diagonal()
    for location, z in enumerate((whiten @ y).T):
        spectrum = shape * ((band @ ((maker @ z) ** 2 / shape) / dof) @ band)
        assert effect[location] == pytest.approx(a @ z, rel=1e-4)
        assert variance[location] == pytest.approx(a**2 @ spectrum, rel=1e-3)
    form = np.diag((band @ (a**2 * shape) / dof) @ band) @ maker
    assert df == pytest.approx(np.trace(form) ** 2 / np.trace(form @ form), rel=1e-4)


def test_runs_are_weighted_by_precision_with_meiers_variance(rng):
    effects, variances, dfs = rng.normal(size=(3, 5)), rng.uniform(1, 9, (3, 5)), np.c_[[20, 50, 9]]
    variances[1, 0] = variances[:, 1] = np.inf
    combined = FixedEffects(1, 5)
    for k in range(3):
        combined.add(Estimates(effects[[k]], variances[[k]], dfs[k]), [0])
    with np.errstate(all="ignore"):
        w = 1 / variances / (total := (1 / variances).sum(axis=0))
        variance = (1 + 4 * (w * (1 - w) / dfs).sum(axis=0)) / total
        expected = (w * effects).sum(axis=0), variance, 1 / (w**2 / dfs).sum(axis=0)
    np.testing.assert_allclose(combined.result(0), expected, rtol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("tr", "n", "runs"), [(0.5, 600, 1), (2.5, 120, 6)])
def test_false_positives_on_simulated_noise(rng, kind, tr, n, runs):
    people = [[Noise(slow_and_white(rng, n, 1000), tr) for _ in range(runs)] for _ in range(12)]
    rates = null_rates(people, kind, 1)
    assert 0.04 <= rates["p<0.05"] <= 0.065
    assert rates["p<0.001"] <= 0.0025


@needs_data
@pytest.mark.parametrize(
    ("source", "kind"), [*(("rest", k) for k in KINDS), *(("haxby", k) for k in KINDS[:2])]
)
def test_false_positives_on_real_noise(source, kind):
    if source == "rest":
        people = noise.rest(DATA / "hcp_rest", 0.72)
    else:
        people = [[each] for each in noise.haxby(DATA / "haxby")]
    rates = null_rates(people, kind, 40)
    assert 0.04 <= rates["p<0.05"] <= 0.065
    assert rates["p<0.001"] <= 0.0025


@needs_data
def test_a_multiband_study_with_no_effect(root):
    shutil.copytree(DATA.parent / "cases" / "multiband-null" / "bids", root)
    settings = {
        "task": "t",
        "template": "custom",
        "smoothing_fwhm": 0,
        "confounds": {"presets": []},
    }
    run(config := configure(root, **settings), "first_level")
    images = [nib.load(path) for path in config.output_dir.rglob("*stat-t_*")]
    p = []
    for image in images:
        kind, (df,), _ = image.header.get_intent()
        assert kind == "t test"
        p += list(2 * stats.t.sf(np.abs(image.get_fdata().ravel()), df))
    low, high = stats.binom.interval(0.99, len(p), 0.05)
    assert len(images) == 2
    assert low <= np.less(p, 0.05).sum() <= high


@pytest.mark.parametrize("tr", [0.8, 2.0])
@pytest.mark.parametrize("form", ["ideal", "butterworth"])
def test_a_low_pass_filter_does_not_erase_an_effect(rng, tr, form):
    """CONN and XCP-D filter by default. Weighted by its noise, the stop band would decide."""
    n, found, p = int(600 / tr), [], []
    for _ in range(10):
        y = slow_and_white(rng, n, 200)
        design = made_up_design("modulator", Noise(y, tr), rng)
        y[:, :100] += 2 * design.columns["tested"][:, None]
        if form == "ideal":
            y = np.fft.irfft(np.fft.rfft(y.T) * (np.fft.rfftfreq(n, tr) < 0.09), n).T
        else:
            y = signal.filtfilt(*signal.butter(2, 0.08, fs=1 / tr), y, axis=0)
        (effect,), (variance,), (df,) = fit_series(design, y)
        found.append(effect[:100].mean())
        p.append(2 * stats.t.sf(np.abs(effect[100:]) / variance[100:] ** 0.5, df))
    assert np.mean(found) / 2 > (0.95 if form == "ideal" else 0.75)
    assert np.less(p, 0.05).mean() < 0.07


@pytest.mark.parametrize("n", [101, 202, 300])
def test_the_cosines_are_scipys_at_any_length(rng, n):
    series = rng.normal(size=(n, 5))
    np.testing.assert_allclose(
        to_cosines(series.astype("f4")), dct(series, axis=0, norm="ortho"), atol=1e-5
    )
