"""The one place that names output files, and the way that they are written."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pipeline.bids.names import camel_case, stem
from pipeline.bids.sidecar_text import COLUMNS

Entities = Mapping[str, str]
REGION_COLUMNS = ("roi", "seed", "target")


def func_folder(run: Entities) -> Path:
    return Path(*(f"{key}-{run[key]}" for key in ("sub", "ses") if key in run), "func")


def run_file(run: Entities, description: str | None, suffix: str) -> Path:
    """Such as sub-02/func/sub-02_task-x_run-1_desc-main_design.tsv."""
    return func_folder(run) / f"{stem(run)}{f'_desc-{description}' if description else ''}_{suffix}"


def participant_file(label: str, task: str, description: str, suffix: str) -> Path:
    return run_file({"sub": label, "task": task}, description, suffix)


def participant_mask(label: str, task: str, space: str) -> Path:
    return run_file({"sub": label, "task": task, "space": space}, "analysis", "mask.nii.gz")


class MapName(NamedTuple):
    """The name of one contrast's maps, but for what depends on the geometry."""

    folder: Path
    entities: dict[str, str]
    analysis: str
    contrast: str

    def image(self, space: str, stat: str) -> Path:
        ending = f"stat-{camel_case(stat)}_statmap.nii.gz"
        return self._path({"space": space}, ending)

    def table(self) -> Path:
        return self._path({}, "statmap.tsv")

    def _path(self, space: Entities, ending: str) -> Path:
        own = {"desc": self.analysis, "contrast": camel_case(self.contrast)}
        return self.folder / f"{stem({**self.entities, **space, **own})}_{ending}"


def participant_maps(label: str, task: str, analysis: str, contrast: str) -> MapName:
    entities = {"sub": label, "task": task}
    return MapName(func_folder(entities), entities, analysis, contrast)


def group_table(name: str) -> Path:
    return Path("group", f"{name}.tsv")


def group_maps(task: str, design: str, analysis: str, contrast: str) -> MapName:
    return MapName(Path("group", "maps", design), {"task": task}, analysis, contrast)


def group_figure(name: str) -> Path:
    return Path("group", "figures", f"{name}.png")


def export_folder(package: str, label: str) -> Path:
    return Path("export", package, f"sub-{label}")


def stats_model(analysis: str) -> Path:
    return Path("models", f"model-{analysis}_smdl.json")


def internal(*parts: str) -> Path:
    """A file that one job leaves for another."""
    return Path(".work", *parts)


class Writer:
    """Writes a job's files into a staging folder, from which they move when the job has ended."""

    def __init__(self, staging: Path) -> None:
        self.staging = staging
        self._digits = lru_cache(512)(lambda raw: list(map(repr, np.frombuffer(raw).tolist())))

    def path(self, relative: Path) -> Path:
        path = self.staging / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def text(self, relative: Path, text: str) -> None:
        self.path(relative).write_text(text, encoding="utf-8")

    def json(self, relative: Path, content: Any) -> None:
        self.text(relative, json.dumps(content, indent=2, ensure_ascii=False) + "\n")

    def matrix(
        self, relative: Path, columns: Mapping[str, np.ndarray], description: str, **metadata: Any
    ) -> None:
        """A table of finite floats. Columns that designs share are formatted once."""
        rows = zip(
            *(self._digits(v.astype(float).tobytes()) for v in columns.values()), strict=True
        )
        self.text(
            relative, "".join("\t".join(row) + "\n" for row in (map(_as_text, columns), *rows))
        )
        self.json(relative.with_suffix(".json"), {"Description": description, **metadata})

    def table(
        self,
        relative: Path,
        table: pd.DataFrame,
        description: str,
        columns: Mapping[str, str] | None = None,
        **metadata: Any,
    ) -> None:
        """A TSV file and its sidecar. Floats keep every digit."""
        about = {**COLUMNS, **(columns or {})}
        sidecar = {name: {"Description": about[name]} for name in table if name in about}
        text = [name for name in table if table[name].dtype.kind not in "fiub"]
        table = table.assign(
            **{name: table[name].map(_as_text, na_action="ignore") for name in text}
        )
        table.rename(columns=_as_text).to_csv(
            self.path(relative), sep="\t", index=False, na_rep="n/a"
        )
        self.json(
            relative.with_suffix(".json"), {"Description": description, **metadata, **sidecar}
        )


def read_output(path: Path, text: tuple[str, ...] = ()) -> pd.DataFrame:
    """A table that `Writer.table` wrote. The columns named in `text` are never read as numbers."""
    labels = ("participant_id", "analysis", "design", "run", *REGION_COLUMNS, *text)
    table = pd.read_csv(
        path,
        sep="\t",
        na_values=["n/a"],
        keep_default_na=False,
        dtype=dict.fromkeys(labels, object),
    )
    named = [name for name in REGION_COLUMNS if name in table]
    return table.assign(**without_guards(table[named])) if named else table


def read_matrix(path: Path) -> dict[str, np.ndarray]:
    """The columns that `Writer.matrix` wrote."""
    table = pd.read_csv(path, sep="\t", dtype=float)
    return {name: column.to_numpy() for name, column in table.items()}


def stacked(paths: Iterable[Path], columns: list[str]) -> pd.DataFrame:
    """The rows of those tables that exist."""
    parts = [part for path in paths if path.exists() and len(part := read_output(path))]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)


def _as_text(cell: Any) -> Any:
    """Keep a spreadsheet from running a user's text as a formula."""
    if not isinstance(cell, str) or len(cell) < 2 or cell[0] not in "=+-@":
        return cell
    return cell if pd.notna(pd.to_numeric(cell.replace(",", "."), errors="coerce")) else f"'{cell}"


def without_guards(table: pd.DataFrame) -> pd.DataFrame:
    """Take off the apostrophes that `Writer.table` put before formula-like text."""
    return table.replace(r"^'(?=[=+\-@])", "", regex=True)
