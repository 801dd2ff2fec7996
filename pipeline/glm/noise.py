"""The noise model: a smooth spectrum over the cosines of a run.

Stationary noise has nearly independent coefficients in the cosine basis, so all that must be known
of it is the variance at each frequency. That is estimated in a few overlapping bands, whatever
its shape, so the model needs no order or constant that would suit only some TRs.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.fft import dct, next_fast_len

MOST_BANDS = 10
MOST_BY_PRODUCT = 500  # volumes
WIDEST_RANGE = 30.0
"""Of the variances by which frequencies are weighted. Beyond it, the estimate would rest on
frequencies where a slightly wrong response shape or mild smoothing outweighs the noise."""
STOP_BAND = 3e-3  # power of the quietest cosines against slow noise; real noise has 0.015 or more
PASS_BAND = 0.9  # share of a low-passed series' power that the cosines which are kept hold


def to_cosines(series: np.ndarray) -> np.ndarray:
    """Volume × anything → cosine × anything. The transform is orthonormal."""
    n = len(series)
    if series.dtype != np.float32 or n > MOST_BY_PRODUCT or next_fast_len(n) == n:
        return dct(series, axis=0, norm="ortho")
    # For such a length, a matrix product beats the FFT. Even cosines are symmetric in time, and odd
    # ones antisymmetric, so each needs only half of the series, folded.
    even, odd = _half_cosines(n)
    first, last, result = (
        series[: even.shape[1]],
        series[::-1][: even.shape[1]],
        np.empty_like(series, order="C"),
    )
    np.matmul(even, first + last, out=result[::2])
    np.matmul(odd, first - last, out=result[1::2])
    return result


@cache
def _half_cosines(n: int) -> tuple[np.ndarray, np.ndarray]:
    cosines = dct(np.eye(n), axis=0, norm="ortho")[:, : (n + 1) // 2].astype(np.float32)
    cosines[:, n // 2 :] /= 2  # folding doubles the middle volume, if there is one
    return cosines[::2].copy(), cosines[1::2].copy()


def bands(frequencies: np.ndarray, dof: int) -> np.ndarray:
    """Band × frequency: overlapping triangles that add up to 1 at every frequency.

    They are evenly spaced in √f, so narrowest at low frequencies, where fMRI noise changes
    fastest. Their number grows with the root of the residual degrees of freedom, so that a longer
    run has both more bands and more data in each.
    """
    count = int(np.clip(np.sqrt(dof) / 2, 2, MOST_BANDS))
    position = np.sqrt(frequencies)
    centres = np.linspace(position[0], position[-1], count)
    return np.array([np.interp(position, centres, peak) for peak in np.eye(count)])


@dataclass(frozen=True)
class Residuals:
    """What a design leaves of some coefficients, and how much of pure noise it would leave."""

    squares: np.ndarray
    """Frequency × location."""
    share: np.ndarray
    """One less the design's leverage, at each frequency."""

    @classmethod
    def of(cls, coefficients: np.ndarray, basis: np.ndarray) -> "Residuals":
        left = coefficients - basis @ (basis.T @ coefficients)
        return cls(left**2, 1 - (basis**2).sum(axis=1))

    def pooled_spectrum(self, bands: np.ndarray) -> np.ndarray:
        """The variance at each frequency, up to a factor. Every location has the same say."""
        totals = self.squares.sum(axis=0)
        if not totals.any():
            return np.ones(len(self.share))
        power = self.squares[:, totals > 0] @ (1 / totals[totals > 0])
        levels = bands @ power / (bands @ self.share)
        return np.exp(np.log(np.maximum(levels, levels.max() / WIDEST_RANGE)) @ bands)


def pass_band(coefficients: np.ndarray, residuals: Residuals) -> int | None:
    """How many of the cosines (frequency × location) hold data, if it was low-pass filtered.

    A filter removes signal along with noise. Its stop band would look like the most precise part
    of the data, and pull every effect toward 0.
    """
    squares = coefficients.astype(float) ** 2
    say = 1 / np.maximum(squares.sum(axis=0), 1e-300)
    power, fifth = squares @ say, max(len(squares) // 5, 1)
    slow_noise = np.quantile(residuals.squares[:fifth] @ say, 0.75)
    quietest = min(np.median(part) for part in np.array_split(power[fifth:], 4))
    if quietest >= STOP_BAND * slow_noise:
        return None
    return int(np.searchsorted(np.cumsum(power), PASS_BAND * power.sum())) + 1
