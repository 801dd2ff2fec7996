"""One folder for each task: its `config.yaml`, its `events.json` and its own code in `task.py`.

docs/architecture.md lists the functions that a `task.py` may define.
"""

import importlib
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from regressors.errors import InputError

ROOT = Path(__file__).parent
NAMES = sorted(path.parent.name for path in ROOT.glob("*/config.yaml"))


def events_sidecar(name: str) -> str:
    """The JSON text that describes the columns of the template's events."""
    return (ROOT / name / "events.json").read_text("utf-8")


def task_module(name: str) -> ModuleType:
    return importlib.import_module(f"{__name__}.{name}.task")


def analyses(name: str) -> Callable[..., Iterable[Any]]:
    """The template's behavioural analyses: sessions → findings."""
    if not (ROOT / name / "analyses.py").exists():
        return lambda sessions: []
    return importlib.import_module(f"{__name__}.{name}.analyses").analyse


def findings(name: str) -> list[str]:
    """The names of all the behavioural analyses that a study of this template can have."""
    return [
        "choice_probability",
        *getattr(importlib.import_module(f"{__name__}.{name}"), "FINDINGS", ()),
    ]


def log_importer(name: str) -> Callable[..., Iterable[Any]]:
    if not (ROOT / name / "logs.py").exists():
        raise InputError(f"The {name} template has no importer of logs.")
    return importlib.import_module(f"{__name__}.{name}.logs").read_logs
