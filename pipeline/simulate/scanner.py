"""Images and confounds as fMRIPrep writes them, with the noise of a real scan."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import binary_dilation, binary_fill_holes, gaussian_filter, map_coordinates
from scipy.signal import lfilter

from pipeline.bids.confounds import DISPLACEMENT, MOTION
from pipeline.bids.images import Grid, nifti_writer
from pipeline.geometry.smoothing import Smoother, gaussian_matrix

FIELD = np.array([193, 229, 193])  # mm, as MNI152NLin2009cAsym
CORNER = np.array([-96.5, -132.5, -78.5])
NOISE_AT_3_MM = 0.8  # percent; smaller voxels are noisier
# The rest is white. Time is in seconds, so a faster TR shows more of the spectrum's shape.
SLOW_NOISE = {3.0: 0.3, 20.0: 0.15}  # time constant (s) → share of the variance
BREATHING_HZ, BREATHING = 0.3, 0.15  # its size is a share of the noise; a slow TR aliases it
NOISE_FWHM = 1.4  # voxels: acquisition and resampling leave neighbours correlated


class Scanner:
    """A head in MNI space, with nilearn's copy of the template for its anatomy."""

    def __init__(self, voxel_size: float) -> None:
        from nilearn.datasets import load_mni152_template

        affine = np.diag([voxel_size] * 3 + [1.0])
        affine[:3, 3] = CORNER
        self.grid = Grid(tuple(np.ceil(FIELD / voxel_size).astype(int).tolist()), affine, 4)
        template = load_mni152_template(resolution=1)
        millimetres = self.grid.coordinates(np.arange(np.prod(self.grid.shape)))
        anatomy = map_coordinates(
            template.get_fdata(), (millimetres - template.affine[:3, 3]).T, order=1
        )
        brain = binary_fill_holes(anatomy.reshape(self.grid.shape, order="F") > 0.2)
        self.brain = np.flatnonzero(brain.ravel(order="F"))
        head = binary_dilation(brain, iterations=int(np.ceil(8 / voxel_size)))
        self.head = np.flatnonzero(head.ravel(order="F"))
        self.baseline = (6000 + 6000 * anatomy[self.head]).astype(np.float32)
        self.noise = NOISE_AT_3_MM * np.sqrt(3 / voxel_size)

    def scan(
        self,
        path: Path,
        tr: float,
        regions: list[np.ndarray],
        series: np.ndarray,
        rng: np.random.Generator,
    ) -> pd.DataFrame:
        """Write a run with each region's series (percent) in it, and return its confounds."""
        n = series.shape[1]
        confounds = _confounds(n, rng)
        time = np.linspace(-1, 1, n)
        unrecorded = [time, time**2, lfilter([0.6], [1, -np.exp(-tr / 10)], rng.normal(size=n))]
        pace = BREATHING_HZ * tr + 0.1 * np.sqrt(tr) * rng.normal(size=n)  # cycles a volume
        unrecorded.append(np.cos(2 * np.pi * pace.cumsum()))
        recorded = [confounds[name].to_numpy() for name in (*MOTION, "csf", "white_matter")]
        sources = [(s - s.mean()) / s.std() for s in (*recorded, *unrecorded)]
        strengths = [0.12] * len(recorded) + [0.6, 0.3, 0.04, BREATHING * self.noise]
        patterns = [strength * self._smooth_field(rng) for strength in strengths]
        patterns += [np.isin(self.head, region) for region in regions]
        loadings = np.array(patterns, np.float32)
        courses = np.array([*sources, *series], np.float32).T
        unsettled = confounds.filter(like="non_steady").sum(axis=1).to_numpy(np.float32)

        header = self.grid.header(np.int16, n)
        header.set_zooms((*self.grid.voxel_size, tr))
        volume = np.zeros(np.prod(self.grid.shape), np.int16)
        with nifti_writer(path, header) as file:
            for index, noise in zip(range(n), self._noise(tr, rng), strict=False):
                percent = courses[index] @ loadings + noise + 8 * unsettled[index]
                volume[self.head] = np.rint(self.baseline * (1 + percent / 100))
                file.write(volume.data)
        return confounds

    def _noise(self, tr: float, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Volume after volume, in percent: white noise, and slow noise on two time scales."""
        blur = Smoother(self.grid, self.head, NOISE_FWHM * self.grid.voxel_size[0])
        gain = np.linalg.norm(gaussian_matrix(9, NOISE_FWHM / np.sqrt(8 * np.log(2)))[4]) ** 3
        white = np.empty(self.grid.shape[::-1], np.float32)

        def fresh() -> np.ndarray:
            white[blur.box] = rng.standard_normal(white[blur.box].shape, np.float32)
            blur(white, None, field := np.empty_like(self.baseline))
            return field * np.float32(self.noise / gain)

        slow = {seconds: fresh() for seconds in SLOW_NOISE}
        while True:
            total = fresh() * math.sqrt(1 - sum(SLOW_NOISE.values()))
            for seconds, share in SLOW_NOISE.items():
                kept = math.exp(-tr / seconds)
                slow[seconds] = kept * slow[seconds] + math.sqrt(1 - kept**2) * fresh()
                total += math.sqrt(share) * slow[seconds]
            yield total

    def _smooth_field(self, rng: np.random.Generator) -> np.ndarray:
        field = gaussian_filter(
            rng.standard_normal(self.grid.shape, np.float32), 10 / self.grid.voxel_size
        )
        return field.ravel(order="F")[self.head] / field.std()


def _confounds(n: int, rng: np.random.Generator) -> pd.DataFrame:
    jerks = rng.standard_t(4, (n, 6)) * ([0.015] * 3 + [0.0003] * 3)
    table = pd.DataFrame(lfilter([1], [1, -0.97], jerks, axis=0), columns=MOTION)
    displacement = table.diff().abs().to_numpy() @ ([1] * 3 + [50] * 3)
    for name in ("csf", "white_matter", "global_signal"):
        table[name] = 9000 + 20 * lfilter([1], [1, -0.5], rng.normal(size=n))
    table = pd.concat([table, table.diff().add_suffix("_derivative1")], axis=1)
    table = pd.concat([table, (table**2).add_suffix("_power2")], axis=1)
    unsettled = {
        f"non_steady_state_outlier{k:02d}": 1.0 * (table.index == k) for k in range(rng.integers(3))
    }
    return table.assign(**{DISPLACEMENT: displacement}, **unsettled)
