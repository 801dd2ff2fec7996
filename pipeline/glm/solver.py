"""A GLM's contrasts at many locations, by weighted least squares on the cosines of a run.

1. Data and design are taken to the cosine basis. The drift terms are cosines, so they are dropped.
2. One spectrum, pooled over locations, weights the frequencies. A contrast is then one filter `a`.
3. Each location has its own spectrum S, from its own residuals. The variance is Σ a²(f)·S(f), so
   it holds where the pooled spectrum does not fit.
4. That is a weighted sum of squared residuals, whose degrees of freedom are Satterthwaite's.
"""

from typing import NamedTuple

import numpy as np

from pipeline.design.matrix import FEWEST_DOF, Design
from pipeline.glm.noise import Residuals, bands, pass_band, to_cosines
from regressors.errors import InputError


class Estimates(NamedTuple):
    effect: np.ndarray
    """Contrast × location."""
    variance: np.ndarray
    df: np.ndarray
    """For each contrast."""


class Solver:
    """One design of one run.

    Parameters
    ----------
    design
        Its columns and contrasts.
    sample
        Cosine × location, from `to_cosines`: the locations over which the spectrum is pooled.
    """

    def __init__(self, design: Design, sample: np.ndarray) -> None:
        x, contrasts = to_cosines(design.matrix), design.weights
        start, varying = _without_drift(x, contrasts)
        lengths = np.linalg.norm(x[start:, varying], axis=0)
        x, contrasts = x[start:, varying] / lengths, contrasts[:, varying] / lengths
        y = sample[start:].astype(float)
        passed = pass_band(y, Residuals.of(y, np.linalg.qr(x)[0]))
        self.stop = start + passed if passed else None
        """The first cosine that a low-pass filter has removed from the data, if any."""
        self._kept, x, y = slice(start, self.stop), x[:passed], y[:passed]
        if (dof := len(x) - x.shape[1]) < FEWEST_DOF and passed:
            raise InputError(f"its {len(x)} frequencies are too few for {x.shape[1]} columns")
        band = bands(np.arange(start, start + len(x)), dof)

        plain = Residuals.of(y, np.linalg.qr(x)[0])
        weight = plain.pooled_spectrum(band)[:, None] ** -0.5
        basis, triangle = np.linalg.qr(weight * x)
        readout = np.linalg.solve(triangle.T, contrasts.T).T

        # Bands flatten a steep spectrum, so the weighted noise is not quite white. What is left of
        # its pooled shape tells how a location's variance is spread within each band.
        weighted = Residuals.of(weight * y, basis)
        shape = weighted.pooled_spectrum(band)
        # What each band's sum of squared residuals adds to each contrast's variance.
        by_band = ((readout @ basis.T) ** 2 * shape) @ band.T / (band @ weighted.share)
        self.df = np.array([_satterthwaite(k, basis, weighted.share) for k in by_band @ band])

        # The weights are folded into these, so that `fit` needs no weighted copy of the data.
        self._project = np.ascontiguousarray((basis * weight).T, np.float32)
        self._expand = (basis / weight).astype(np.float32)
        self._readout = readout.astype(np.float32)
        self._bands = (band * weight.T**2 / shape).astype(np.float32)
        self._by_band = by_band.astype(np.float32)

    def fit(self, coefficients: np.ndarray) -> Estimates:
        """The contrasts, for float32 `to_cosines` of some series."""
        y = coefficients[self._kept]
        betas = self._project @ y
        squares = self._expand @ betas
        np.subtract(y, squares, out=squares)
        np.square(squares, out=squares)
        variance = self._by_band @ (self._bands @ squares)
        return Estimates(self._readout @ betas, np.maximum(variance, np.float32(1e-30)), self.df)


def fit_series(design: Design, series: np.ndarray) -> Estimates:
    """A design's contrasts for a few series (volume × location) that are all at hand."""
    coefficients = to_cosines((series - series.mean(axis=0)).astype(np.float32))
    return Solver(design, coefficients).fit(coefficients)


def _without_drift(x: np.ndarray, contrasts: np.ndarray) -> tuple[int, np.ndarray]:
    """How many of the slowest cosines are columns of their own, and which the other columns are."""
    own = (x**2).max(axis=0) > (1 - 1e-12) * (x**2).sum(axis=0)
    frequency = np.where(own & ~contrasts.any(axis=0), np.abs(x).argmax(axis=0), len(x))
    start = next(k for k in range(len(x)) if k not in frequency)
    return start, frequency >= start


def _satterthwaite(k: np.ndarray, basis: np.ndarray, share: np.ndarray) -> float:
    """Degrees of freedom of Σ k·e², for residuals e = M·noise: tr(KM)² / tr(KMKM)."""
    inner = basis.T @ (k[:, None] * basis)
    return float((k @ share) ** 2 / (k**2 @ (2 * share - 1) + (inner**2).sum()))


class FixedEffects:
    """One contrast over the runs that can estimate it, each weighted by its precision."""

    def __init__(self, size: int) -> None:
        self._sums = np.zeros((4, size), np.float32)

    def add(
        self,
        effect: np.ndarray,
        variance: np.ndarray,
        df: float,
        where: slice | np.ndarray = slice(None),
    ) -> None:
        """A location whose variance is infinite has no data in this run."""
        precision = 1 / variance
        weighted, total, doubt, squared = sums = self._sums[:, where]
        # Σ w/df and Σ w²/df, where the weights w of the runs so far add up to 1.
        before = total / np.maximum(total + precision, np.float32(1e-37))
        weighted += effect * precision
        total += precision
        doubt[:] = doubt * before + (1 - before) / float(df)
        squared[:] = squared * before**2 + (1 - before) ** 2 / float(df)
        self._sums[:, where] = sums

    def result(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Effect, variance and degrees of freedom at each location; NaN where no run has data.

        The weights are themselves estimates, which 1 / Σ precision ignores. Meier (1953) gives the
        factor that allows for it, 1 + 4·Σ w(1 − w)/df, and the degrees of freedom, 1 / Σ w²/df.
        """
        weighted, total, doubt, squared = self._sums
        total = np.where(total > 0, total, np.nan)
        return weighted / total, (1 + 4 * (doubt - squared)) / total, total / total / squared
