"""Starting jobs on this machine without loading the libraries anew, which outlasts most jobs.

On Linux, one process imports them and does nothing else, and each job is a fork of it.
"""

import atexit
import importlib.util
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from multiprocessing import connection, forkserver
from typing import Any
from unittest.mock import patch

from snakemake.exceptions import WorkflowError

from pipeline.workflow import job

LARGE_MB = 500

_context: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
_context.set_forkserver_preload(["pipeline.workflow.preload"])
_starting = threading.Lock()
atexit.register(forkserver._forkserver._stop)  # type: ignore[attr-defined]


def in_own_process(function: Callable[..., None], *arguments: Any) -> bool:
    """Whether the call went well."""
    process = _context.Process(target=function, args=arguments)
    # As if begun by `python -m snakemake`, so that the process does not import the main script.
    main = patch.object(
        sys.modules["__main__"], "__spec__", importlib.util.find_spec("snakemake.__main__")
    )
    with _starting, main, patch.dict(os.environ, job.ONE_THREAD, PYTHONSAFEPATH="1"):
        process.start()
    connection.wait([process.sentinel])
    with _starting:  # a start polls all processes, and would take this one's status from `join`
        process.join()
        return process.exitcode == 0


def instead_of_shell(rule: Any, function: str) -> Any:
    """What Snakemake calls for a rule's job on this machine: the same command, started warm."""
    shell = rule.run_func

    def run(*arguments: Any) -> None:
        _, output, _, _, threads, resources, log = arguments[:7]
        # A job that holds large images gains little, and has no room for libraries it does not use.
        if function.startswith("pipeline.glm.") and resources.get("mem_mb", 0) > LARGE_MB:
            shell(*arguments)
        elif not in_own_process(job.main, function, str(output.record), str(log), threads):
            raise WorkflowError(f"The job has failed; see {log}.")

    return shell if rule.benchmark or rule.conda_env or rule.container_img else run
