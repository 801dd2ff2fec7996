"""The metadata of a file, by BIDS inheritance."""

from pathlib import Path
from typing import Any

from pipeline.bids.inputs import File
from pipeline.bids.tables import read_json
from pipeline.files.names import applies_to


def inherited(
    files: list[File], entities: dict[str, str], suffix: str, extension: str
) -> list[File]:
    """The files that apply to these entities, from the most general to the most specific."""
    found = [f for f in files if f.is_a(suffix, extension) and applies_to(f.entities, entities)]
    return sorted(found, key=lambda file: (file.path.count("/"), len(file.entities)))


def metadata(files: list[File], entities: dict[str, str], suffix: str) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for file in inherited(files, entities, suffix, ".json"):
        merged |= read_json(Path(file.path))
    return merged
