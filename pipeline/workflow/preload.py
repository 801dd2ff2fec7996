"""What the process that jobs are forked from holds. See warm.py."""

import gc

gc.disable()

from numba.core.registry import cpu_target  # noqa: E402

import pipeline.checks.study  # noqa: E402, F401

cpu_target.target_context.refresh()
gc.freeze()
gc.enable()
