"""The pieces that the report's sections are made of."""

import base64
import io
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pipeline.bids.inventory import (
    saved_entries,
)
from pipeline.bids.tables import read_json
from pipeline.config.schema import Config
from pipeline.files import outputs
from pipeline.files.results import Results
from pipeline.files.tables import read_output, without_guards
from pipeline.glm.saved import FirstLevels
from pipeline.plots import save

MOST_ROWS = 1500
DPI = 130


@dataclass
class Section:
    """A title, then blocks. All their text is escaped when the page is rendered."""

    title: str
    blocks: list[dict[str, Any]] = field(default_factory=list)

    @property
    def anchor(self) -> str:
        return self.title.lower().replace(" ", "-")

    def heading(self, text: str) -> None:
        self.blocks.append({"kind": "heading", "text": text})

    def text(self, text: str) -> None:
        self.blocks.append({"kind": "text", "text": text})

    def items(self, texts: list[str], folded: str = "") -> None:
        if texts:
            self.blocks.append({"kind": "items", "texts": texts[:MOST_ROWS], "folded": folded})

    def figure(self, figure: Figure | bytes, caption: str, folded: str = "") -> None:
        if isinstance(figure, Figure):
            save(figure, buffer := io.BytesIO(), DPI)
            figure = buffer.getvalue()
        width = int.from_bytes(figure[16:20]) * 100 // DPI  # from the PNG header
        data = base64.b64encode(figure).decode()
        self.blocks.append(
            {"kind": "figure", "data": data, "width": width, "caption": caption, "folded": folded}
        )

    def table(self, table: pd.DataFrame, folded: str = "", strong: str | None = None) -> None:
        """With `strong`, rows in which that p-value is at most 0.05 stand out."""
        if table.empty:
            return
        table = table.dropna(axis=1, how="all")
        shown = table.head(MOST_ROWS)
        self.blocks.append(
            {
                "kind": "table",
                "columns": [(name, table[name].dtype.kind in "fi") for name in table],
                "rows": [[cell(value) for value in row] for row in shown.itertuples(index=False)],
                "strong": list(shown[strong] <= 0.05) if strong in shown else [False] * len(shown),
                "more": len(table) - len(shown),
                "folded": folded,
            }
        )


def cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, float | np.floating):
        return str(value)
    value = float(value)
    if value.is_integer():
        return f"{value:,.0f}"
    if abs(value) >= 100:
        return f"{value:,.1f}"
    return f"{value:.1e}" if abs(value) < 1e-3 else f"{value:.3g}"


def some(names: Any, most: int = 6) -> str:
    """A list that stays short however many there are."""
    names = list(dict.fromkeys(names))
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


class Findings:
    """The finished results, and what in them needs the reader's attention."""

    def __init__(self, config: Config, files: Results, is_simulated: bool) -> None:
        self.config, self.files, self.is_simulated = config, files, is_simulated
        self.entries = {x: e for x, e in saved_entries(files, "events").items() if not e.excluded}
        self.levels = FirstLevels(files, config.task)
        self.attention: list[str] = []
        self.table = cache(self._table)

    def _table(self, name: str) -> pd.DataFrame:
        paths = self.files.existing([outputs.group_table(name)])
        return without_guards(read_output(paths[0], ("reason",))) if paths else pd.DataFrame()

    def sidecar(self, name: str) -> dict[str, Any]:
        return read_json(self.files.path(outputs.group_table(name).with_suffix(".json")))
