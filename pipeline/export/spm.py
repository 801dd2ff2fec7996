"""Conditions, regressors and a batch for SPM."""

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from scipy.io import savemat

from pipeline.bids.confounds import brings_own_drift
from pipeline.bids.images import read_volume
from pipeline.design import hrf
from pipeline.design.matrix import Columns, confound_columns, frame_times, task_columns
from pipeline.design.model import Condition
from pipeline.design.ppi import SEED
from pipeline.export.scripts import render
from pipeline.export.source import RunExport
from pipeline.files import outputs
from pipeline.files.tables import Writer

FMRI_T = 16  # microtime bins in a TR
EARLIEST_BIN = -32  # SPM drops what comes before it


def export_spm(writer: Writer, label: str, runs: list[RunExport]) -> None:
    folder = outputs.export_folder("spm", label)
    imaged = [(run, run.scan) for run in runs if run.scan]
    t0 = min(round(FMRI_T * imaged[0][1].start_time / imaged[0][1].tr) + 1, FMRI_T) if imaged else 0
    for run, scan in imaged:
        if not np.isclose(scan.tr, imaged[0][1].tr):
            raise run.refuse(
                "spm",
                f"its TR is {scan.tr:g} s, another run's {imaged[0][1].tr:g} s, and a batch has "
                "only one.",
            )
    for run in runs:
        # SPM samples every run at bin t0. The onsets take up whatever a run's own time differs by.
        shift = (t0 - 1) * run.scan.tr / FMRI_T - run.scan.start_time if run.scan else 0.0
        for condition in run.model.conditions:
            _check(run, condition, shift)
        _save(writer.path(folder / f"{run.stem}_conditions.mat"), _conditions(run, shift))
    if imaged:
        _write_batch(writer, label, [run for run, _ in imaged], t0)


def _check(run: RunExport, condition: Condition, shift: float) -> None:
    if 0 < np.count_nonzero(condition.durations) < len(condition.durations):
        raise run.refuse(
            "spm",
            f"{condition.name} mixes impulses with boxcars, and SPM gives an impulse unit area "
            "only if all durations are 0. Split the condition, or give it one `duration`.",
        )
    earliest = EARLIEST_BIN * run.scan.tr / FMRI_T if run.scan else -np.inf
    lost = (condition.onsets + shift < earliest) & (
        condition.onsets + condition.durations > -hrf.LENGTH
    )
    if lost.any():
        raise run.refuse(
            "spm",
            f"{condition.name} has an onset at {condition.onsets[lost][0]:g} s, and SPM drops what "
            "comes more than two TRs before the first volume.",
        )


def _conditions(run: RunExport, shift: float) -> dict[str, np.ndarray]:
    conditions = run.model.conditions
    pmod = np.empty((1, len(conditions)), [(field, object) for field in ("name", "param", "poly")])
    for index, c in enumerate(conditions):
        heights = [values[:, None] for values in c.modulators.values()]
        pmod[0, index] = _cell(list(c.modulators)), _cell(heights), _cell([1.0] * len(heights))
    return {
        "names": _cell([c.name for c in conditions]),
        "onsets": _cell([(c.onsets + shift)[:, None] for c in conditions]),
        "durations": _cell([c.durations[:, None] for c in conditions]),
        "pmod": pmod,
        # The heights are centred already, and orthogonalised if that was asked for.
        "orth": _cell([0.0] * len(conditions)),
    }


def _write_batch(writer: Writer, label: str, runs: list[RunExport], t0: int) -> None:
    config, analysis = runs[0].source.config, runs[0].analysis
    folder, sessions = outputs.export_folder("spm", label), []
    columns: list[tuple[int, str]] = []  # of SPM's design, but for the constants at its end
    for index, run in enumerate(runs):
        assert run.scan
        kind = "ppi" if analysis in config.ppis else "derivatives"
        files = {kind: run.terms, "nuisance": confound_columns(run.scan, config)}
        files = {f"{run.stem}_{kind}.mat": content for kind, content in files.items() if content}
        for name, content in files.items():
            _save(writer.path(folder / name), _regressors(content))
        for part in (task_columns(run.model, frame_times(run.scan)), *files.values()):
            columns += [(index, name) for name in part]
        sessions.append({"stem": run.stem, "scan": run.scan, "regressors": list(files)})

    contrasts, precisions = {}, [_precisions(run) for run in runs]
    for name in dict.fromkeys(name for run in runs for name in run.model.contrasts):
        shares = np.array([precision.get(name, 0.0) for precision in precisions])
        pieces = np.array([run.model.piece(name)[0] for run in runs])
        totals = np.bincount(pieces, shares, max(run.model.piece(name)[1] for run in runs))
        if not totals.all():  # it spans runs, and those of one piece have no image
            continue
        shares /= totals[pieces]
        weights = [run.model.contrasts.get(name, {}) for run in runs]
        contrasts[name] = [
            round(weights[k].get(column, 0.0) * shares[k], 10) for k, column in columns
        ]

    mask = f"sub-{label}_mask.nii"
    if not writer.path(folder / mask).exists():
        # SPM fits all runs at once, so it can use only the voxels that they share.
        masks = [read_volume(Path(run.scan.mask)) for run in runs if run.scan and run.scan.mask]
        volume, grid = np.all([inside > 0 for inside, _ in masks], axis=0).astype("u1"), masks[0][1]
        nib.save(
            nib.Nifti1Image(volume, grid.affine, grid.header(np.uint8)), writer.path(folder / mask)
        )
    batch = render(
        "batch.m",
        folder=config.output_dir / folder,
        analysis=analysis,
        sessions=sessions,
        mask=mask,
        fwhm=config.smoothing_fwhm,
        fmri_t=FMRI_T,
        fmri_t0=t0,
        high_pass="Inf" if brings_own_drift(config.confounds) else config.high_pass,
        derivatives=int(runs[0].model.derivatives),
        contrasts=contrasts,
    )
    writer.text(folder / f"sub-{label}_desc-{analysis}_batch.m", batch)


def _precisions(run: RunExport) -> dict[str, float]:
    """How well the run's design estimates each contrast.

    A modulator can vary far less in one run than in another. Weighting the runs by this, and not
    equally, keeps that run from drowning the rest, and is close to our own fixed effects.
    """
    design = run.source.design(run.analysis, run.terms.get(SEED))
    variances = ((design.weights @ np.linalg.pinv(design.matrix)) ** 2).sum(axis=1)
    return dict(zip(design.contrasts, 1 / variances, strict=True))


def _regressors(columns: Columns) -> dict[str, np.ndarray]:
    return {"R": np.column_stack(list(columns.values())), "names": _cell(list(columns))}


def _cell(items: list[Any]) -> np.ndarray:
    """A 1×n cell array. A plain list would be saved as a matrix."""
    cell = np.empty((1, len(items)), object)
    for index, item in enumerate(items):
        cell[0, index] = item
    return cell


def _save(path: Path, variables: dict[str, np.ndarray]) -> None:
    with path.open("wb") as file:
        savemat(file, variables)
        file.seek(0)  # over the date, so that equal contents give equal files
        file.write(b"MATLAB 5.0 MAT-file, written by modelbold".ljust(116))
