"""Group tables and permutation inference."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from helpers import TINY, configure, one, run, table, tiny_run, write_tsv
from scipy import ndimage, stats

from benchmarks.permutations import nilearn_null
from pipeline.geometry.clusters import Lattice
from pipeline.group.model import GroupModel
from pipeline.group.permutation import PermutationTest, false_discovery_rate
from pipeline.group.tables import holm, region_tests

SHAPE = (12, 13, 11)


def smooth_maps(rng, n):
    inside = ndimage.binary_dilation(rng.random(SHAPE) < 0.4)
    volumes = ndimage.gaussian_filter(rng.normal(size=(n, *SHAPE)), (0, 1.2, 1.2, 1.2))
    voxels = np.flatnonzero(inside.ravel("F"))
    return np.array([volume.ravel("F")[voxels] for volume in volumes], "f4"), voxels, inside


@pytest.mark.filterwarnings("ignore")
def test_null_maxima_equal_nilearns(rng):
    data, voxels, inside = smooth_maps(rng, 14)
    theirs, flips = nilearn_null(data, inside, 25, threshold=0.01, tfce=True)
    test = PermutationTest(data.copy(), GroupModel({"(mean)": np.ones(14)}))
    ours = test.null(flips, Lattice(SHAPE, voxels), stats.t.isf(0.005, 13), tfce=True)
    np.testing.assert_allclose(ours.voxel, theirs["h0_max_t"][0], rtol=1e-4)
    np.testing.assert_allclose(ours.mass, theirs["h0_max_mass"][0], rtol=1e-3, atol=1e-4)
    # nilearn sums over 100 steps and leaves out their size.
    np.testing.assert_allclose(ours.tfce, theirs["h0_max_tfce"][0] * ours.voxel / 100, rtol=0.04)


def test_tfce_is_the_integral(rng):
    (t, *_), voxels, _ = smooth_maps(rng, 1)
    volume, expected = np.zeros(np.prod(SHAPE)), np.zeros(SHAPE)
    volume[voxels] = t = t / t.std()
    for sign in (1, -1):
        for height in np.arange(0.001, np.abs(t).max(), 0.002):
            labels, _ = ndimage.label(sign * volume.reshape(SHAPE, order="F") > height)
            expected += (
                sign
                * np.sqrt(np.bincount(labels.ravel())[labels])
                * (labels > 0)
                * height**2
                * 0.002
            )
    np.testing.assert_allclose(
        Lattice(SHAPE, voxels).tfce(t), expected.ravel("F")[voxels], atol=0.05, rtol=0.003
    )


def plain_t(values, model):
    """HC2 by the textbook, among those who have a value."""
    has = np.isfinite(values)
    y, x = values[has], model.matrix[has]
    x = np.where(np.ptp(x, axis=0) > 0, x - x.mean(axis=0), x)
    solver = np.linalg.pinv(x)
    squares = (y - x @ solver @ y) ** 2 / (1 - np.diag(x @ solver))
    return solver[0] @ y / np.sqrt(solver[0] ** 2 @ squares)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("names", [["(mean)"], ["(mean)", "age"], ["score", "(mean)", "age"]])
def test_flips_are_those_of_the_null_models_residuals(rng, names, gaps):
    data = rng.normal(size=(20, 50)).astype("f4")
    data[gaps & (rng.random(data.shape) < 0.1)] = np.nan
    model = GroupModel({x: np.ones(20) if x == "(mean)" else rng.normal(3, 1, 20) for x in names})
    test = PermutationTest(data.copy(), model)
    np.testing.assert_allclose(test.t, [plain_t(column, model) for column in data.T], atol=1e-4)

    for signs in test.flips(3, rng):
        flipped = data.astype(float)
        for column in flipped.T:
            has = np.isfinite(column)
            x = model.matrix[has]
            x = np.where(np.ptp(x, axis=0) > 0, x - x.mean(axis=0), x)[:, 1:]
            column[has] = signs[has] * (column[has] - x @ np.linalg.lstsq(x, column[has])[0])
        expected = PermutationTest(flipped, model).statistic
        assert test.null(signs[None]).voxel[0] == pytest.approx(np.abs(expected).max(), rel=1e-4)


def test_a_location_with_fewer_participants_keeps_its_p_on_the_common_scale(rng):
    data = rng.normal(0.6, 1, (20, 200))
    data[:5] = np.nan
    test = PermutationTest(data, GroupModel({"(mean)": np.ones(20)}))
    np.testing.assert_allclose(2 * stats.t.sf(np.abs(test.statistic), 19), test.p, rtol=0.03)


def test_tests_and_corrections_match_scipy(rng):
    values, group = rng.normal(1, 1, 11), 1.0 * (np.arange(11) % 3 == 0)

    def row(**columns):
        model = GroupModel(columns | {"(mean)": np.ones(11)})
        return region_tests({"effect": pd.DataFrame({"roi": values})}, model, 0, rng).iloc[0]

    welch = stats.ttest_ind(values[group == 1], values[group == 0], equal_var=False)
    for found, expected in ((row(), stats.ttest_1samp(values, 0)), (row(g=group), welch)):
        assert [found[k] for k in ("t", "p", "low", "high", "df")] == pytest.approx(
            [*expected, *expected.confidence_interval(), expected.df]
        )
    assert row()["cohen_d"] == pytest.approx(values.mean() / values.std(ddof=1))
    pooled = stats.ttest_ind(values[group == 1], values[group == 0]).statistic
    for coding in (group, 50 * group + 3):
        assert row(g=coding)["cohen_d"] == pytest.approx(pooled * np.sqrt(1 / 4 + 1 / 7))
    p = rng.random(40) ** 3
    np.testing.assert_allclose(false_discovery_rate(p), stats.false_discovery_control(p))
    np.testing.assert_allclose(
        holm(np.array([0.04, np.nan, 0.01, 0.03])), [0.06, np.nan, 0.03, 0.06]
    )


def test_what_a_participant_lacks_is_never_zero(root, rng):
    for number in range(8):
        mask = np.ones((8, 8, 6))
        mask[:3] = number % 2
        mask[:, 7] = 0
        tiny_run(root, f"sub-{number}_task-custom", rng, effect=5.0, mask=mask)
    rois = TINY["rois"] | {"outside": {"center": [0, 9, 0], "radius": 1}}
    run(config := configure(root, **{**TINY, "rois": rois}), "group")
    west, east, outside = table(config, "roi_effects").itertuples()
    assert (west.n, east.n, outside.n) == (4, 8, 0)
    assert west.mean == pytest.approx(5, rel=0.25)
    assert np.isnan(outside.p)
    assert "outside the data" in outside.note
    effect, count = (
        nib.load(one(config.output_dir / "group", f"*stat-{stat}_*")).get_fdata()
        for stat in ("effect", "n")
    )
    assert np.isnan(effect[:3]).all()
    assert (count[:3, :7] == 4).all()
    (cluster,) = table(config, "clusters").itertuples()
    assert (cluster.n_voxels, cluster.p_fwe_cluster) == (
        5 * 7 * 6,
        pytest.approx(1 / 101, abs=0.011),
    )
    volumes = table(config, "small_volumes").set_index("roi")
    assert volumes["p_fwe_svc"].notna().tolist() == [False, True, False]
    assert np.linalg.norm(volumes.loc["east", ["x", "y", "z"]].to_numpy(float) - [6, 0, 0]) <= 4


def test_groups_and_covariates_from_the_participants_table(root, rng):
    for number in range(8):
        tiny_run(root, f"sub-0{number}_task-custom", rng, effect=3.0 * (number % 2))
    people = pd.DataFrame(
        {
            "Participant_ID": range(8),
            "Group": ["control", "Patient", "Control ", "patient"] * 2,
            "age": rng.integers(20, 40, 8),
        }
    )
    write_tsv(root / "participants.tsv", people[::-1])
    designs = {"mean": None, "groups": {"test": "group", "covariates": "age"}}
    run(
        config := configure(root, **{**TINY, "group": {"designs": designs, "permutations": 200}}),
        "group",
    )
    found = table(config, "roi_effects")
    assert found["tested"][0].casefold() == "group: patient − control"
    assert found["mean"].tolist() == pytest.approx([3, 3], abs=0.8)
    assert 2 < table(config, "maps")["df"].item() <= 5
    write_tsv(root / "participants.tsv", people.assign(age=people["age"].mask(people.index == 3)))
    run(config, "group")
    assert set(table(config, "roi_effects")["note"]) == {"no age for sub-03"}


def test_too_few_participants_give_no_number(tiny):
    result = run(config := configure(tiny, **TINY, participants=["01", "02"]), "report")
    assert table(config, "roi_effects")[["mean", "t", "p"]].isna().all(axis=None)
    assert not list((config.output_dir / "group").rglob("*.nii.gz"))
    assert "too few participants" in result.stdout
    assert "too few participants" in (config.output_dir / "report.html").read_text()
