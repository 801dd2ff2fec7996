"""What a stage may read of the jobs before it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def listed_files(record: dict[str, Any]) -> list[str]:
    """A record keeps its files by folder, so that one listing checks all of a folder's."""
    return [
        name if folder == "." else f"{folder}/{name}"
        for folder, names in record["Files"].items()
        for name in names
    ]


class Results:
    """Some files of an output folder, by their paths within it."""

    def __init__(self, root: Path, files: Iterable[str]) -> None:
        self._root, self._files = root, dict.fromkeys(files)

    @classmethod
    def of(cls, root: Path, records: Iterable[Path | str]) -> "Results":
        """The files that some jobs' records list."""
        contents = (json.loads(Path(path).read_bytes()) for path in records)
        return cls(root, (file for record in contents for file in listed_files(record)))

    def has(self, relative: Path) -> bool:
        return str(relative) in self._files

    def path(self, relative: Path) -> Path:
        if not self.has(relative):
            raise LookupError(f"{relative} is not among the results that this rule declares.")
        return self._root / relative

    def existing(self, relatives: Iterable[Path]) -> list[Path]:
        return [self.path(relative) for relative in relatives if self.has(relative)]

    def within(self, folder: Path) -> list[Path]:
        """In the order of the records."""
        return [self._root / file for file in self._files if file.startswith(f"{folder}/")]
