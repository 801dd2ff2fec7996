"""The BOLD series of each ROI, from neural activity with the planted effects and couplings."""

from collections.abc import Mapping

import numpy as np
from scipy.signal import fftconvolve, lfilter

from pipeline.config.schema import Simulation
from pipeline.design import hrf
from pipeline.design.model import Boxcars, RunModel

STEP = 0.1  # seconds
NEURAL_TIME_CONSTANT = 1.0  # seconds
SPONTANEOUS_SD = 0.25  # percent signal change


def fine_times(times: np.ndarray) -> np.ndarray:
    return np.arange(-hrf.LENGTH, times[-1] + 1, STEP)


def to_bold(neural: np.ndarray, times: np.ndarray, delay: float = 0.0) -> np.ndarray:
    """Series at `fine_times` (along the last axis), seen through a response that may be late."""
    kernel = hrf.response(np.arange(0, hrf.LENGTH, STEP) - delay) * STEP
    bold = fftconvolve(neural, kernel.reshape((1,) * (neural.ndim - 1) + (-1,)), axes=-1)
    index, fraction = np.divmod((times + hrf.LENGTH) / STEP, 1)
    return (
        bold[..., index.astype(int)] * (1 - fraction) + bold[..., index.astype(int) + 1] * fraction
    )


def spontaneous(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Neural fluctuation whose BOLD response has a standard deviation of 1."""
    decay = [1, -np.exp(-STEP / NEURAL_TIME_CONSTANT)]
    gain = np.linalg.norm(
        lfilter([1], decay, hrf.response(np.arange(0, 2 * hrf.LENGTH, STEP)) * STEP)
    )
    return lfilter([1 / gain], decay, rng.normal(size=shape))


def task_drive(model: RunModel, column: str, fine: np.ndarray) -> np.ndarray:
    """The neural time course behind a design column; zero if this run lacks it."""
    for c in model.conditions:
        if column in c.columns:
            return Boxcars(c.onsets, c.durations, c.heights[:, c.columns.index(column)]).binned(
                fine, STEP
            )
    return np.zeros(len(fine))


def roi_series(
    settings: Simulation,
    rois: list[str],
    models: Mapping[str, RunModel],
    held: Mapping[str, Boxcars],
    times: np.ndarray,
    gains: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """ROI × volume, in percent. `gains` scales each effect, then each coupling."""
    fine = fine_times(times)
    own = dict(zip(rois, SPONTANEOUS_SD * spontaneous((len(rois), len(fine)), rng), strict=True))
    activity = {roi: series.copy() for roi, series in own.items()}
    for effect, gain in zip(settings.effects, gains, strict=False):
        for roi in effect.rois:
            activity[roi] += (
                gain * effect.size * task_drive(models[effect.glm], effect.column, fine)
            )
    # A target follows its source's own fluctuation only, so no coupling arises by way of a third.
    for coupling, gain in zip(settings.couplings, gains[len(settings.effects) :], strict=True):
        slope = coupling.steady + gain * coupling.change * held[coupling.signal].binned(fine, STEP)
        for roi in coupling.targets:
            activity[roi] += slope * own[coupling.source]
    return to_bold(np.array(list(activity.values())).reshape(len(rois), len(fine)), times)
