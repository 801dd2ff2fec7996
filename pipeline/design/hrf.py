"""SPM's canonical haemodynamic response, and convolution with it in continuous time."""

import math
from functools import cache

import numpy as np

LENGTH = 32.0  # seconds
_STEP = 0.01
_TIMES = np.arange(round(LENGTH / _STEP) + 1) * _STEP


def _double_gamma(t: np.ndarray) -> np.ndarray:
    t = np.maximum(t, 0)
    return np.exp(-t) * (t**5 / math.factorial(5) - t**15 / math.factorial(15) / 6)


def _derivative_weights() -> tuple[float, float]:
    canonical, later = _double_gamma(_TIMES), _double_gamma(_TIMES - 1)
    return float(later @ canonical / (canonical @ canonical)), -1.0


DERIVATIVE = _derivative_weights()
"""Of the response itself and of the response a second later. As in SPM, the derivative is their
difference, made orthogonal to the response."""


@cache
def _tabulated(derivative: bool) -> tuple[np.ndarray, np.ndarray]:
    """The response to an impulse of unit area, and its integral."""
    curve = canonical = _double_gamma(_TIMES)
    if derivative:
        curve = DERIVATIVE[0] * canonical + DERIVATIVE[1] * _double_gamma(_TIMES - 1)
    curve = curve / (canonical.sum() * _STEP)
    return curve, (np.cumsum(curve) - curve / 2) * _STEP


def response(t: np.ndarray, derivative: bool = False) -> np.ndarray:
    return np.interp(t, _TIMES, _tabulated(derivative)[0], left=0, right=0)


def convolve(
    onsets: np.ndarray,
    durations: np.ndarray,
    heights: np.ndarray,
    times: np.ndarray,
    derivative: bool = False,
) -> np.ndarray:
    """The response at `times` to boxcars, for each column of `heights` (event × column).

    A duration of 0 is an impulse of unit area. Nothing is rounded to a grid of the TR, so neither
    heights nor latencies depend on it.
    """
    first, stop = np.searchsorted(times, [onsets, onsets + durations + LENGTH])
    event = np.repeat(np.arange(len(onsets)), stop - first)
    volume = np.arange(len(event)) - np.repeat(np.cumsum(stop - first) - stop, stop - first)
    lag, duration = times[volume] - onsets[event], durations[event]
    integral = _tabulated(derivative)[1]
    boxcar = np.interp(lag, _TIMES, integral) - np.interp(lag - duration, _TIMES, integral)
    shape = np.where(duration == 0, response(lag, derivative), boxcar)
    return np.column_stack([np.bincount(volume, shape * h[event], len(times)) for h in heights.T])
