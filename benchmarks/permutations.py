"""Permutation tests of 22 participants at 2 mm, beside nilearn and the `tfce` package.

python -m benchmarks.permutations
"""

import time
import warnings
from collections.abc import Callable
from typing import Any

import nibabel as nib
import numpy as np
from scipy import ndimage, stats
from threadpoolctl import threadpool_limits

from benchmarks.timing import show
from pipeline.geometry.clusters import Lattice
from pipeline.group.model import GroupModel
from pipeline.group.permutation import PermutationTest
from pipeline.simulate.scanner import Scanner

N = 22


def nilearn_null(
    data: np.ndarray, inside: np.ndarray, n: int, tested: Any = None, **options: Any
) -> tuple[dict, np.ndarray]:
    """`permuted_ols` on our voxel order, and the sign flips that it drew."""
    from nilearn.maskers import NiftiMasker
    from nilearn.mass_univariate import permuted_ols

    masker = NiftiMasker(nib.Nifti1Image(inside.T.astype("u1"), np.eye(4))).fit()
    tested = np.ones((len(data), 1)) if tested is None else tested
    result = permuted_ols(
        tested,
        data.astype(float),
        n_perm=n,
        random_state=0,
        masker=masker,
        output_type="dict",
        **options,
    )
    state = np.random.RandomState(np.random.RandomState(0).randint(1, np.iinfo(np.int32).max - 1))
    # It flips the data in place, so its flips accumulate.
    return result, np.cumprod([state.randint(2, size=len(data)) * 2 - 1 for _ in range(n)], axis=0)


def each(run: Callable[[int], object], n: int) -> float:
    """Milliseconds of CPU for one more permutation, so that no side is charged for its set-up."""
    seconds = []
    for count in (1, 1, n + 1):
        started = time.process_time()
        run(count)
        seconds.append(time.process_time() - started)
    return 1000 * (seconds[2] - seconds[1]) / n


def main() -> None:
    scanner, rng = Scanner(2.0), np.random.default_rng(0)
    shape, voxels = scanner.grid.shape, scanner.brain
    inside = np.isin(np.arange(np.prod(shape)), voxels).reshape(shape, order="F")
    data = np.array(
        [ndimage.gaussian_filter(rng.normal(size=shape), 1.7).ravel("F")[voxels] for _ in range(N)],
        "f4",
    )
    lattice, threshold, (score, age) = (
        Lattice(shape, voxels),
        stats.t.isf(0.0005, N - 1),
        rng.normal(size=(2, N)),
    )
    mean = PermutationTest(data.copy(), GroupModel({"(mean)": np.ones(N)}))
    slope = PermutationTest(data.copy(), GroupModel({"s": score, "(mean)": np.ones(N), "age": age}))
    cases = {
        "voxel maximum": (mean, {}, {}, 4000, 100),
        "voxel maximum, covariates": (
            slope,
            {},
            {"tested": score[:, None], "confounding_vars": age[:, None]},
            4000,
            100,
        ),
        "cluster mass": (
            mean,
            {"neighbours": lattice, "threshold": threshold},
            {"threshold": 0.001},
            2000,
            12,
        ),
        "TFCE": (mean, {"neighbours": lattice, "tfce": True}, {"tfce": True}, 200, 3),
    }
    rows = []
    for name, (test, ours, theirs, many, few) in cases.items():
        our_ms = each(lambda n, t=test, o=ours: t.null(t.flips(n, rng), **o), many)
        their_ms = each(lambda n, o=theirs: nilearn_null(data, inside, n, **o), few)
        rows.append(
            {
                "statistic": name,
                "ours_ms": our_ms,
                "peer": "nilearn",
                "peer_ms": their_ms,
                "ratio": their_ms / our_ms,
            }
        )

    import tfce  # only the transform of a ready t map is charged to it

    volume = np.zeros(np.prod(shape), "f4")
    volume[voxels] = mean.t
    volume = np.ascontiguousarray(volume.reshape(shape, order="F"))
    their_ms = each(lambda n: [tfce.tfce(volume, connectivity=6) for _ in range(n)], 30)
    rows.append(
        rows[-1] | {"peer": "tfce", "peer_ms": their_ms, "ratio": their_ms / rows[-1]["ours_ms"]}
    )
    show(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        main()
