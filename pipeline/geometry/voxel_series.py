"""Reading a run once: inflate, smooth, mask, and hold the result within a memory budget."""

import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from isal import igzip

from pipeline.bids.images import Grid, open_image, reading
from pipeline.geometry.smoothing import Smoother
from regressors.errors import InputError

MOST_BYTES_HELD = 300 * 2**20  # a longer run goes to a scratch file
CHUNK_BYTES = 2**20


class Store:
    """Where one run after another is held. Memory that is used again need not be cleared again."""

    def __init__(self) -> None:
        self._memory = np.empty(0, np.float32)

    def rows(self, shape: tuple[int, int]) -> np.ndarray:
        if math.prod(shape) > len(self._memory):
            del self._memory
            self._memory = np.empty(math.prod(shape), np.float32)
        return self._memory[: math.prod(shape)].reshape(shape)


class RunSeries:
    """The smoothed series of some voxels, as percent signal change. Use it in a `with` block."""

    def __init__(
        self, path: Path, voxels: np.ndarray, fwhm: float, store: Store, scratch: Path
    ) -> None:
        self._path, self._image, self.locations = path, open_image(path, 4), voxels
        self.shape = self._image.shape[3], len(voxels)
        spills = 4 * math.prod(self.shape) > MOST_BYTES_HELD
        self._file = tempfile.TemporaryFile(dir=scratch) if spills else None  # noqa: SIM115
        self._held = store.rows((1 if spills else self.shape[0], len(voxels)))
        grid = Grid.of(self._image)
        smoother = Smoother(grid, voxels, fwhm)
        blank = np.zeros(grid.shape[::-1], bool)
        if self._read(smoother, blank[smoother.box]):
            self._read(smoother, blank[smoother.box])
        self.usable = ~blank.ravel()[voxels] & self._varies & (self._mean > 0)
        """Voxels that are finite throughout, vary, and have a positive mean."""
        self._scale = np.where(self.usable, 100 / np.where(self.usable, self._mean, 1), 0).astype(
            "f4"
        )
        self._centre = self._mean.astype(np.float32)
        if (self._mean < 0).mean() > 0.2 or not self.usable.any():
            self.__exit__()
            raise InputError(
                f"{path} has no positive baseline that varies over time, so percent signal change "
                "is undefined. Use the image as fMRIPrep wrote it, not a denoised one."
            )

    def __enter__(self) -> "RunSeries":
        return self

    def __exit__(self, *_: object) -> None:
        del self._held
        if self._file:
            self._file.close()

    def chunks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """All the series (volume × voxel), some hundred voxels at a time, in one buffer."""
        width = min(max(CHUNK_BYTES // (4 * self.shape[0]), 512), self.shape[1])
        buffer = np.empty((self.shape[0], width), np.float32)
        for start in range(0, self.shape[1], width):
            part = slice(start, min(start + width, self.shape[1]))
            chunk = buffer[:, : part.stop - start]
            if self._file is None:
                yield part, self._percent(self._held[:, part], part, chunk)
            else:
                for volume, row in enumerate(chunk):
                    self._fetch(volume, start, row)
                yield part, self._percent(chunk, part, chunk)

    def take(self, positions: np.ndarray) -> np.ndarray:
        """The series at some sorted positions among the voxels."""
        if self._file is None:
            raw = self._held[:, positions]
        else:
            span, within = self._held[0, : np.ptp(positions) + 1], positions - positions[0]
            rows = (self._fetch(volume, positions[0], span) for volume in range(self.shape[0]))
            raw = np.array([row[within] for row in rows])
        return self._percent(raw, positions, raw)

    def _percent(self, raw: np.ndarray, which: slice | np.ndarray, out: np.ndarray) -> np.ndarray:
        # Subtracting the baseline first is what keeps float32 accurate.
        np.subtract(raw, self._centre[which], out=out)
        return np.multiply(out, self._scale[which], out=out)

    def _fetch(self, volume: int, start: int, row: np.ndarray) -> np.ndarray:
        """Fill `row` from the scratch file."""
        assert self._file
        os.preadv(self._file.fileno(), [row.data], 4 * (volume * self.shape[1] + int(start)))
        return row

    def _read(self, smoother: Smoother, blank: np.ndarray) -> bool:
        """Read the run with the `blank` voxels at 0, adding to them any that is not finite.

        Returns whether one turned up after the first volume. The run must then be read again, or
        the step from its values to 0 would spread to its neighbours.
        """
        slope, intercept = float(self._image.dataobj.slope), float(self._image.dataobj.inter)
        total, found_late, any_blank = np.zeros(self.shape[1]), False, bool(blank.any())
        self._varies, recent = np.zeros(self.shape[1], bool), np.zeros(self.shape[1], "f4")
        if self._file:
            self._file.seek(0)
        for index, volume in enumerate(self._volumes()):
            row = self._held[0 if self._file else index]
            with np.errstate(invalid="ignore"):
                smoother(volume, blank if any_blank else None, row)
            if volume.dtype.kind == "f" and not np.isfinite(row).all():
                blank |= ~np.isfinite(volume[smoother.box].astype("f4"))
                found_late, any_blank = found_late or index > 0, True
                smoother(volume, blank, row)
            if (slope, intercept) != (1, 0):
                row *= slope
                row += intercept
            if index == 0:
                first = row.copy()
            recent += row
            if index % 32 == 31:  # float32 adds fast, and is exact enough for a few
                total += recent
                recent[:] = 0
            if not self._varies.all():
                self._varies |= row != first
            if self._file:
                self._file.write(row.data)
        if self._file:
            self._file.flush()
        self._mean = (total + recent) / self.shape[0]
        return found_late

    def _volumes(self) -> Iterator[np.ndarray]:
        """Each volume as stored, [z, y, x]."""
        shape, dtype = self._image.shape[2::-1], self._image.get_data_dtype()
        size = math.prod(shape) * dtype.itemsize
        opener = igzip.open if self._path.suffix == ".gz" else open
        with reading(self._path), opener(self._path, "rb") as file:
            file.read(self._image.dataobj.offset)
            for _ in range(self.shape[0]):
                if len(volume := file.read(size)) != size:
                    raise EOFError("it ends before its last volume")
                yield np.frombuffer(volume, dtype).reshape(shape)
            file.read(1)  # reaching the end verifies the checksum
