"""Gaussian smoothing of just the voxels that are needed, as three matrix products."""

import math

import numpy as np

from pipeline.bids.images import Grid

BANDS = 8, 8, 16  # outputs of one product along z, y and x; short ones skip most of the zeros


def gaussian_matrix(size: int, sigma: float) -> np.ndarray:
    """The matrix of scipy.ndimage.gaussian_filter1d: cut at 4 σ, with mirrored edges."""
    reach = int(4 * sigma + 0.5)
    offsets = np.arange(-reach, reach + 1)
    weights = np.exp(-0.5 * (offsets / sigma) ** 2) if reach else np.ones(1)
    source = np.pad(np.arange(size), reach, mode="symmetric")
    matrix = np.zeros((size, size))
    for shift, weight in enumerate(weights / weights.sum()):
        matrix[np.arange(size), source[shift : shift + size]] += weight
    return matrix.astype(np.float32)


class Smoother:
    """Smooths volumes, given as [z, y, x], and keeps the numbered voxels."""

    def __init__(self, grid: Grid, voxels: np.ndarray, fwhm: float) -> None:
        indices = np.unravel_index(voxels, grid.shape[::-1])
        sigmas = fwhm / np.sqrt(8 * np.log(2)) / grid.voxel_size[::-1]
        box, self._bands, sizes = [], [], []
        for index, size, sigma, band in zip(indices, grid.shape[::-1], sigmas, BANDS, strict=True):
            matrix = gaussian_matrix(size, sigma)[index.min() : index.max() + 1]
            box.append(_support(matrix))
            self._bands.append(_bands(matrix[:, box[-1]], band))
            sizes.append(matrix[:, box[-1]].shape)
        self._bands[2] = [(rows, columns, part.T.copy()) for rows, columns, part in self._bands[2]]
        self.box = tuple(box)
        """The part of a volume that can reach the voxels."""
        (z, z_in), (y, y_in), (x, x_in) = sizes
        shapes = (z_in, y_in, x_in), (z, y_in, x_in), (z, y, x_in), (z, y, x)
        two = np.empty((2, math.prod(shapes[0])), np.float32)  # used in turn, to stay in the cache
        self._stages = [two[k % 2, : math.prod(s)].reshape(s) for k, s in enumerate(shapes)]
        self._keep = np.ravel_multi_index([index - index.min() for index in indices], (z, y, x))

    def __call__(self, volume: np.ndarray, blank: np.ndarray | None, out: np.ndarray) -> None:
        """Voxels of the box that are marked in `blank` count as 0."""
        cropped, along_z, along_y, along_x = self._stages
        cropped[:] = volume[self.box]
        if blank is not None:
            cropped[blank] = 0
        planes, smoothed = (a.reshape(len(a), -1) for a in (cropped, along_z))
        for rows, columns, block in self._bands[0]:
            np.matmul(block, planes[columns], out=smoothed[rows])
        for rows, columns, block in self._bands[1]:
            np.matmul(block, along_z[:, columns], out=along_y[:, rows])
        for rows, columns, block in self._bands[2]:
            np.matmul(along_y[..., columns], block, out=along_x[..., rows])
        along_x.take(self._keep, out=out, mode="clip")


def _support(matrix: np.ndarray) -> slice:
    used = np.flatnonzero(matrix.any(axis=0))
    return slice(used[0], used[-1] + 1)


def _bands(matrix: np.ndarray, size: int) -> list[tuple[slice, slice, np.ndarray]]:
    parts = [slice(start, start + size) for start in range(0, len(matrix), size)]
    return [(rows, s := _support(matrix[rows]), matrix[rows, s].copy()) for rows in parts]
