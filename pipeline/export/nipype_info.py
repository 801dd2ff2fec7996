"""A participant's analysis in the form that nipype's model interfaces take."""

import os
from pathlib import Path
from typing import Any

from pipeline.bids.inventory import (
    read_participant,
    with_scans,
)
from pipeline.bids.scan import Dataset
from pipeline.config.load import load_config
from pipeline.design.analyses import load_analyses
from pipeline.design.matrix import confound_columns, frame_times, task_columns
from pipeline.export.source import runs_to_export
from pipeline.files.results import Results
from regressors.errors import InputError


def subject_info(output_dir: str | Path, participant: str, analysis: str = "main") -> list[Any]:
    """One ``Bunch`` for each imaged run, for ``SpecifyModel`` or ``SpecifySPMModel``.

    nipype ignores ``orth``, drops ``pmod`` on the way to FSL and moves negative onsets to 0. So
    every task column is given as a regressor, already convolved and sampled at the run's own
    times; neither nipype nor the package can then alter it.

    Parameters
    ----------
    output_dir
        A modelbold output folder in which the `regressors` target, and for a PPI `first_level`,
        has run.
    participant
        Such as ``"02"``.
    analysis
        The name of a GLM or PPI.

    Returns
    -------
    list of nipype.interfaces.base.Bunch
        In order of time. Besides ``regressor_names`` and ``regressors`` (task columns, then
        confounds, with no drift), each has the run's image in ``bold``.
    """
    os.environ["NIPYPE_NO_ET"] = "1"  # or it goes online to look for updates
    from nipype.interfaces.base import Bunch

    config = load_config([Path(output_dir, "code", "config.yaml")], {"output_dir": output_dir})
    dataset, label = Dataset(config), participant.removeprefix("sub-")
    if analysis not in (*config.glms, *config.ppis):
        raise InputError(f"There is no analysis '{analysis}' in {output_dir}.")
    entry = with_scans(
        config, dataset.scans(label), read_participant(config, dataset.events(label))[0]
    )
    root, bunches = config.output_dir, []
    own = Results(
        root, (str(path.relative_to(root)) for path in root.glob(f"sub-{label}/**/*.tsv"))
    )
    known = entry.imaged and own.within(Path(f"sub-{label}"))
    for run in runs_to_export(load_analyses(config, own, entry) if known else [], analysis, own):
        if run.scan:
            task = task_columns(run.model, frame_times(run.scan))
            columns = run.terms | task | confound_columns(run.scan, config)
            regressors = [values.tolist() for values in columns.values()]
            empty: dict[str, list] = {"conditions": [], "onsets": [], "durations": []}
            bunches.append(
                Bunch(
                    **empty,
                    regressor_names=list(columns),
                    regressors=regressors,
                    bold=run.scan.bold,
                )
            )
    if not bunches:
        raise InputError(f"{output_dir} has no imaged run of sub-{label} for '{analysis}'.")
    return bunches
