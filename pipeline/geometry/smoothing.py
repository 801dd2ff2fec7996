"""Gaussian smoothing of just the voxels that are needed, as three matrix products."""

from itertools import pairwise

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
    """Smooths volumes, given as [z, y, x], and keeps the numbered voxels, which are sorted."""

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
        self._cropped = np.empty((z_in, y_in, x_in), np.float32)
        shapes = (y_in, x_in), (y, x_in), (y, x)
        self._stages = [np.empty((BANDS[0], *shape), np.float32) for shape in shapes]
        keep = np.ravel_multi_index([index - index.min() for index in indices], (z, y, x))
        starts = [rows.start * y * x for rows, _, _ in self._bands[0]]
        edges = pairwise(np.searchsorted(keep, [*starts, z * y * x]))
        self._keep = [
            (slice(*edge), keep[slice(*edge)] - start)
            for edge, start in zip(edges, starts, strict=True)
        ]

    def __call__(self, volume: np.ndarray, blank: np.ndarray | None, out: np.ndarray) -> None:
        """Voxels of the box that are marked in `blank` count as 0."""
        self._cropped[:] = volume[self.box]
        if blank is not None:
            self._cropped[blank] = 0
        planes = self._cropped.reshape(len(self._cropped), -1)
        # A few planes at a time go through all three products, so that they stay in the cache.
        for (_, near, weights), (positions, keep) in zip(self._bands[0], self._keep, strict=True):
            along_z, along_y, along_x = (stage[: len(weights)] for stage in self._stages)
            np.matmul(weights, planes[near], out=along_z.reshape(len(weights), -1))
            for rows, columns, block in self._bands[1]:
                np.matmul(block, along_z[:, columns], out=along_y[:, rows])
            lines, smoothed = (a.reshape(-1, a.shape[2]) for a in (along_y, along_x))
            for rows, columns, block in self._bands[2]:
                np.matmul(lines[:, columns], block, out=smoothed[:, rows])
            along_x.take(keep, out=out[positions], mode="clip")


def _support(matrix: np.ndarray) -> slice:
    used = np.flatnonzero(matrix.any(axis=0))
    return slice(used[0], used[-1] + 1)


def _bands(matrix: np.ndarray, size: int) -> list[tuple[slice, slice, np.ndarray]]:
    parts = [slice(start, start + size) for start in range(0, len(matrix), size)]
    return [(rows, s := _support(matrix[rows]), matrix[rows, s].copy()) for rows in parts]
