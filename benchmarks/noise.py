"""False positives and precision of the first level, for made-up designs on real noise.

python -m benchmarks.noise [--rest FOLDER TR]... [--haxby FOLDER] [--designs 100]

A `--rest` folder holds tables of region series. `--haxby` holds run-*/bold_1slice.nii.gz and
bold_moest.txt. The peer is nilearn's AR(1) model, with the same designs.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import nibabel as nib
import numpy as np
from scipy import signal, stats
from threadpoolctl import threadpool_limits

from benchmarks.timing import show
from pipeline.bids.timeseries import read_series
from pipeline.design import hrf
from pipeline.design.matrix import Design, cosine_drift
from pipeline.glm.solver import FixedEffects, fit_series
from regressors.parallel import generator

KINDS = ("modulator", "slow modulator", "blocks")


class Noise(NamedTuple):
    series: np.ndarray
    tr: float
    confounds: np.ndarray | None = None


def made_up_design(kind: str, noise: Noise, rng: np.random.Generator) -> Design:
    """Events 3 to 9 s apart with a modulator, white or AR(1) at 0.9; or blocks of 12 to 30 s."""
    times = np.arange(len(noise.series)) * noise.tr
    if kind == "blocks":
        length = rng.uniform(12, 30)
        onsets = np.arange(rng.uniform(0, 2 * length), times[-1], 2 * length)
        durations, heights = np.full(len(onsets), length), np.ones((len(onsets), 1))
    else:
        onsets = rng.uniform(3, 9, int(times[-1] / 3)).cumsum()
        onsets = onsets[onsets < times[-1] - 6]
        memory = 0.9 if kind == "slow modulator" else 0.0
        values = signal.lfilter([1], [1, -memory], rng.normal(size=len(onsets)))
        durations, heights = 0 * onsets, np.c_[stats.zscore(values), np.ones(len(onsets))]
    task = hrf.convolve(onsets, durations, heights, times)
    others = [*task.T[1:], *(() if noise.confounds is None else noise.confounds.T)]
    columns = {"tested": task[:, 0]} | {f"other_{k}": x for k, x in enumerate(others)}
    return Design(columns | cosine_drift(len(times), noise.tr, 128), {"tested": {"tested": 1}})


def null_rates(
    people: Sequence[Sequence[Noise]], kind: str, designs: int, peer: bool = False
) -> dict[str, float]:
    """Each person's runs are combined, under `designs` made-up designs."""
    rng, ours, theirs = generator(0, "noise", kind), [], []
    for runs in [runs for runs in people for _ in range(designs)]:
        combined, sums = FixedEffects(1, runs[0].series.shape[1]), 0.0
        for noise in runs:
            design = made_up_design(kind, noise, rng)
            combined.add(fit_series(design, noise.series), [0])
            sums += _nilearn(design, noise.series) if peer else 0.0
        effect, variance, df = combined.result(0)
        scale = np.sqrt(np.mean([noise.series.var(axis=0) for noise in runs], axis=0))
        ours.append([2 * stats.t.sf(np.abs(effect) / variance**0.5, np.median(df)), effect / scale])
        if peer:
            weighted, precision, dof = sums
            p = 2 * stats.t.sf(np.abs(weighted) / precision**0.5, dof)
            theirs.append([p, weighted / precision / scale])
    p, effects = np.hstack(ours)
    row = {"p<0.05": (p < 0.05).mean(), "p<0.001": (p < 0.001).mean()}
    if peer:
        p, others = np.hstack(theirs)
        row |= {"AR(1) p<0.05": (p < 0.05).mean(), "AR(1) p<0.001": (p < 0.001).mean()}
        row["error/AR(1)'s"] = np.sqrt((effects**2).mean() / (others**2).mean())
    return row


def _nilearn(design: Design, series: np.ndarray) -> np.ndarray:
    from nilearn.glm import compute_contrast
    from nilearn.glm.first_level import run_glm

    contrast = compute_contrast(*run_glm(series, design.matrix), design.weights[0])
    precision = 1 / contrast.effect_variance()
    return np.array([contrast.effect_size() * precision, precision, 0 * precision + contrast.dof])


def rest(folder: Path, tr: float) -> list[list[Noise]]:
    paths = sorted(folder.rglob("*.?sv"))
    return [[Noise(read_series(path).table.to_numpy(), tr)] for path in paths]


def haxby(folder: Path) -> Iterator[Noise]:
    inside = None
    for run in sorted(folder.glob("run-*")):
        data = nib.load(run / "bold_1slice.nii.gz").get_fdata()
        inside = data.mean(axis=3) > 300 if inside is None else inside
        percent = 100 * (data[inside].T / data[inside].mean(axis=1) - 1)
        yield Noise(percent, 2.5, np.loadtxt(run / "bold_moest.txt"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rest", nargs=2, action="append", default=[], metavar=("FOLDER", "TR"))
    parser.add_argument("--haxby", type=Path)
    parser.add_argument("--designs", type=int, default=600, help="In all, for each row")
    options = parser.parse_args()
    cases = [(Path(name).name, rest(Path(name), float(tr)), KINDS) for name, tr in options.rest]
    if options.haxby:  # made-up blocks would coincide with its real ones
        runs = list(haxby(options.haxby))
        cases += [("haxby, single runs", [[run] for run in runs], KINDS[:2])]
        cases += [("haxby, 12 runs", [runs], KINDS[:2])]
    with threadpool_limits(1):
        show(
            [
                {"noise": name, "design": kind}
                | null_rates(people, kind, -(-options.designs // sum(map(len, people))), peer=True)
                for name, people, kinds in cases
                for kind in kinds
            ]
        )
