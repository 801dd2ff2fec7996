"""Two-sided tests of one column of a group model, corrected by sign flips.

The data are cleared of the nuisance columns, and each participant's residuals are flipped as one:
a wild bootstrap, which keeps everyone's own variance and own gaps. For a plain mean it is the exact
sign-flip test. All that a flip changes is linear in the signs, so a batch is one matrix product.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from pipeline.geometry.base import Neighbours
from pipeline.group.estimates import Estimates, LocalDesign
from pipeline.group.model import GroupModel
from regressors.parallel import progress

BATCH, CHUNK = 64, 2048  # flips and locations at a time, so that the work stays in the cache
TIE = 1e-5  # statistics this close, relatively, count as equal


@dataclass(frozen=True)
class Null:
    """The largest statistic of each flip."""

    voxel: np.ndarray
    mass: np.ndarray
    tfce: np.ndarray
    regions: dict[str, np.ndarray]


class _Chunk:
    """Some locations, ready to give their t under any signs."""

    def __init__(
        self, design: LocalDesign, data: np.ndarray, tested: np.ndarray, df: float
    ) -> None:
        """`data` is overwritten with its residuals under the null hypothesis, at unit length."""
        left = design.residuals(data, nuisance_only=True)
        left /= np.where(tested, np.linalg.norm(left, axis=0), np.inf)
        data[:], self._data = left, data
        self._total = np.where(tested, (design.weights * left**2).sum(axis=0), 1).astype("f4")
        # With c = Qᵀy, the variance is Σ w·y² − c·(Uᵀy), where U = 2·W·Q − Q·QᵀWQ.
        # Where all who are present have one weight, U is a multiple of Q.
        weights, terms = design.weights, design.basis
        self._weight = weights.max(axis=0).astype("f4")
        self._is_balanced = np.allclose(weights, design.present * weights.max(axis=0))
        if not self._is_balanced:
            mixed = (design.weighted_products(weights)[:, :, None] * terms).sum(axis=1)
            terms = np.concatenate([terms, 2 * weights * terms - mixed])
        self._terms, self._df, self._own_df = terms.astype("f4"), df, design.design_df.astype("f4")

    def t(self, signs: np.ndarray, out: np.ndarray) -> None:
        if self._terms.shape[2] == 1:
            sums = (self._terms[:, None, :, 0] * signs) @ self._data
        else:
            sums = signs @ (self._terms * self._data)
        first, second = (sums, sums * self._weight) if self._is_balanced else np.split(sums, 2)
        second *= first
        variance = np.subtract(self._total, second[0], out=second[0])
        for part in second[1:]:
            variance -= part
        np.maximum(variance, np.float32(1e-7) * self._total, out=variance)
        np.divide(first[0], np.sqrt(variance, out=variance), out=out)
        if self._terms.shape[2] > 1 or self._own_df[0] != np.float32(self._df):
            # The t with about the same p in the whole sample (Wallace 1959), so that the heavier
            # tails of locations with fewer participants do not rule the maximum.
            power = (self._own_df - np.float32(0.5)) / np.float32(self._df - 0.5)
            squares = np.float32(self._df) * np.expm1(power * np.log1p(out * out / self._own_df))
            np.copysign(np.sqrt(squares), out, out=out)


class PermutationTest:
    """Attributes have one value a location, and are NaN where there is no test."""

    def __init__(self, data: np.ndarray, model: GroupModel) -> None:
        """`data` is participant × location, with NaN for a gap. It is overwritten.

        The work is least if it is float32, and the locations with gaps lie together.
        """
        self._n, self._chunks, parts = len(data), [], []
        self._whole_df = float(LocalDesign(model, np.ones((len(data), 1), bool)).design_df[0])
        self.n = np.isfinite(data).sum(axis=0)
        for start in range(0, data.shape[1], CHUNK):
            block = data[:, start : start + CHUNK]
            design = LocalDesign(model, np.isfinite(block))
            parts.append(design.estimate(block))
            self._chunks.append(_Chunk(design, block, np.isfinite(parts[-1].se), self._whole_df))
        self.effect, self.se, self.df, self.sd = Estimates(*np.hstack(parts))
        self.t = self.effect / self.se
        self.p = 2 * stdtr(self.df, -np.abs(self.t))
        self.statistic = next(self._batches(np.ones((1, len(data)))))[0]
        """What corrections compare: t on the scale of the whole sample, or 0."""

    def threshold(self, p: float) -> float:
        """The size of `statistic` that has this two-sided p-value."""
        return float(-stdtrit(self._whole_df, p / 2))

    def flips(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """Rows of signs. If there are at most `most`, all but the data's own."""
        n = self._n
        if 2 ** (n - 1) - 1 <= most:  # a flip and its mirror image give the same two-sided maximum
            return 1 - 2 * (np.arange(1, 2 ** (n - 1))[:, None] >> np.arange(n) & 1)
        return rng.choice([-1, 1], (most, n))

    def null(
        self,
        flips: np.ndarray,
        neighbours: Neighbours | None = None,
        threshold: float | None = None,
        tfce: bool = False,
        regions: Mapping[str, np.ndarray] | None = None,
        label: str = "",
    ) -> Null:
        """Maxima over the map and over each region (positions), of cluster mass and of TFCE."""
        voxel, mass, enhanced = [], [], []
        within: dict[str, list] = {name: [] for name in regions or {}}
        for maps in progress(self._batches(flips), label, -(-len(flips) // BATCH)):
            voxel.append(np.maximum(maps.max(axis=1), -maps.min(axis=1)))
            for name, positions in (regions or {}).items():
                within[name].append(np.abs(maps[:, positions]).max(axis=1))
            if neighbours and threshold is not None:
                mass += [neighbours.largest_mass(t, threshold) for t in maps]
            if neighbours and tfce:
                enhanced += [neighbours.largest_tfce(t) for t in maps]
        largest = {name: np.concatenate(parts) for name, parts in within.items()}
        return Null(np.concatenate(voxel), np.array(mass), np.array(enhanced), largest)

    def _batches(self, flips: np.ndarray) -> Iterator[np.ndarray]:
        """Flip × location, in a buffer that is used again."""
        buffer = np.empty((min(BATCH, len(flips)), len(self.n)), np.float32)
        for start in range(0, len(flips), BATCH):
            signs = flips[start : start + BATCH].astype(np.float32)
            for index, chunk in enumerate(self._chunks):
                chunk.t(signs, buffer[: len(signs), index * CHUNK : (index + 1) * CHUNK])
            yield buffer[: len(signs)]


def corrected_p(observed: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """The share of flips, the data's own among them, whose maximum is at least as large."""
    beaten = np.searchsorted(np.sort(maxima), np.abs(observed) * (1 - TIE))
    return (1 + len(maxima) - beaten) / (1 + len(maxima))


def false_discovery_rate(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values. NaN is no test."""
    tests = np.isfinite(p).sum()
    order = np.argsort(p)[:tests][::-1]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum.accumulate(p[order] * tests / np.arange(tests, 0, -1))
    return adjusted
