"""A job's key: a digest of everything that its rule declares, and of the code that it runs.

Snakemake's own triggers miss edits to imported code and to a file whose time is kept, and forget
all once `.snakemake/` is gone. They also fire when nothing has changed, as when a dataset moves.
"""

import hashlib
import json
import os
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pipeline.config.schema import Config
from pipeline.config.subset import portable
from regressors.sources import source_digest

LIBRARIES = ("modelbold", "numpy", "scipy", "pandas", "numba", "nibabel", "matplotlib")
LARGEST_READ = 2**24  # bytes; of a larger image only the ends are read
END = 2**16


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


@cache
def versions() -> dict[str, str]:
    """Of the packages whose code makes the results."""
    return {name: version(name) for name in LIBRARIES}


class Fingerprints:
    """Digests of files and settings. Those of files are remembered in `memory` between runs."""

    def __init__(self, memory: Path) -> None:
        self._memory, self._has_news = memory, False
        self._known: dict[str, list] = json.loads(memory.read_bytes()) if memory.exists() else {}
        self._described: dict[int, tuple[Any, Any, str]] = {}
        self.file, self.code = cache(self._file), cache(self._code)

    def news(self) -> str | None:
        """What to save as the memory, if it has changed."""
        return json.dumps(self._known) if self._has_news else None

    def _code(self, *files: str) -> str:
        return source_digest(map(Path, files))

    def describe(self, value: Any) -> tuple[Any, str]:
        """A rule's parameter in a form that does not depend on where files lie, and its digest."""
        if id(value) not in self._described:
            plain = self._plain(value)
            self._described[id(value)] = value, plain, digest(plain)
        return self._described[id(value)][1:]

    def _plain(self, value: Any) -> Any:
        if isinstance(value, Config):
            return portable(value)
        if hasattr(value, "paths"):
            files = {path.rpartition("/")[2]: self.file(path) for path in value.paths}
            if len(files) < len(value.paths):  # one name in two folders
                files["all"] = digest([self.file(path) for path in value.paths])
            return {"Files": files, "Facts": value.facts}
        if isinstance(value, list):
            return [self.describe(item)[1] if hasattr(item, "paths") else item for item in value]
        return value.name if isinstance(value, Path) else value

    def is_whole(self, name: str, root: Path, files: dict[str, dict[str, int]]) -> bool:
        """Whether a job's files (folder → name → size) are all there.

        A participant has many, so theirs are looked at only when a folder has changed.
        """
        try:
            changed = [os.stat(f"{root}/{place}").st_ctime_ns for place in files]
            if "/sub-" in name and self._known.get(name) == (stamp := [digest(changed)]):
                return True
            for place, sizes in files.items():
                if any(os.path.getsize(f"{root}/{place}/{x}") != n for x, n in sizes.items()):
                    return False
        except OSError:
            return False
        if "/sub-" in name and time.time() - max(changed, default=0) / 1e9 > 2:
            self._known[name], self._has_news = stamp, True
        return True

    def _file(self, path: str) -> str | None:
        try:
            status = os.stat(path)
            # No edit can keep the ctime.
            stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
            if (known := self._known.get(path)) and known[1:] == stamp:
                return known[0]
            found = _contents(path, status)
        except OSError:  # the checks say what is wrong with it
            return None
        if time.time() - status.st_ctime > 2:  # a later edit then has another ctime
            self._known[path], self._has_news = [found, *stamp], True
        return found


def _contents(path: str, status: os.stat_result) -> str:
    with open(path, "rb") as file:
        if status.st_size <= LARGEST_READ or not path.endswith((".nii", ".gz")):
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
        start = file.read(END)
        file.seek(-END, os.SEEK_END)
        ends = hashlib.sha256(start + file.read()).hexdigest()
    # A compressed image ends with a checksum of all of it. Another is known by its time as well.
    return digest(ends, status.st_size, None if path.endswith(".gz") else status.st_mtime_ns)
