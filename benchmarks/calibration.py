"""False-positive rates of the PPI and of family-wise correction, in simulated null studies.

python -m benchmarks.calibration LEE2014_BIDS_DIR [--studies 500]

The amplitudes below were fixed before any result was seen.
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage, stats
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from benchmarks.timing import show
from pipeline import api
from pipeline.bids.bold import Scan
from pipeline.config.schema import Config
from pipeline.design.conditions import RunEvents, describe
from pipeline.design.matrix import Design, drift_columns, frame_times, residuals, task_columns
from pipeline.design.ppi import describe_ppi, ppi_columns
from pipeline.geometry.clusters import Lattice
from pipeline.glm.solver import fit_series
from pipeline.group.model import GroupModel
from pipeline.group.permutation import PermutationTest, corrected_p
from pipeline.simulate import activity
from regressors.history import History
from regressors.parallel import generator, parallel_map

TR = 2.78
# An ROI's noise has an SD of 1: half of its variance is neural fluctuation, half is AR(1) from the
# scanner. A level is the SD of the task response, in that unit.
LEVELS = (0.25, 0.5, 1.0, 2.0)
STEADY_COUPLING = 0.4
DRIVEN_BY_P_MB = 0.5  # the target's response to the held signal, as a share of the level
LATE = 1.0  # seconds
TRUE_CHANGE = -0.04  # of the coupling per SD of p_mb, for the power
PARAMETERS = {
    "learning_rate": 0.1,
    "inverse_temperature": 0.2,
    "spe_threshold": 0.5,
    "abs_rpe_rate": 0.15,
}
PARAMETERS |= {"mb_to_mf_rate": 0.5, "mf_to_mb_rate": 2.0}


def ppi_rates(
    bids_dir: Path,
    n_studies: int,
    n_participants: int = 22,
    n_runs: int = 5,
    levels: Sequence[float] = LEVELS,
    workers: int = 1,
    change: float = TRUE_CHANGE,
) -> dict[tuple[float, str, str], float]:
    """The share of studies with p < 0.05, by level, truth (null or coupled) and model."""
    config = api.configure(bids_dir=bids_dir, exclude={"participants": ["01", "20"]})
    histories = list(api.load_events(config).items())[:n_participants]
    effects = parallel_map(
        lambda item: _participant(config, *item, n_studies, n_runs, levels, change),
        histories,
        workers,
        "participants",
    )
    return {
        key: float((stats.ttest_1samp([e[key] for e in effects], 0).pvalue < 0.05).mean())
        for key in effects[0]
    }


def _participant(
    config: Config,
    label: str,
    history: History,
    n_studies: int,
    n_runs: int,
    levels: Sequence[float],
    change: float,
) -> dict:
    rng, ppi = generator(0, "calibration", label), config.ppis["ppiIlpfcL"]
    tables = [table for _, table in api.signals(config, history, PARAMETERS).groupby("run_number")][
        :n_runs
    ]
    scans = [
        Scan("", "", None, "", int(table["onset"].max() / TR) + 6, TR, TR / 2) for table in tables
    ]
    runs = [
        RunEvents(label, table, scan.n_volumes * TR)
        for table, scan in zip(tables, scans, strict=True)
    ]
    sums: dict[tuple, np.ndarray] = defaultdict(lambda: np.zeros((2, n_studies)))
    models = zip(
        scans,
        describe("main", config.glms["main"], runs),
        describe_ppi(ppi, config.glms["main"], runs),
        strict=True,
    )
    for scan, main, model in models:
        times, drift = frame_times(scan), drift_columns(scan, config)
        fine, task = activity.fine_times(times), task_columns(model.task, times)
        held = model.variables["p_mb"].binned(fine, activity.STEP)

        def unit(neural: np.ndarray, times: np.ndarray = times) -> np.ndarray:
            bold = activity.to_bold(neural, times, LATE)
            return (bold - bold.mean()) / bold.std()

        # Both regions respond to choices and transitions, and to choices more under high p_mb.
        drives = [
            activity.task_drive(main, column, fine) for column in ("choice", "transition", "p_mb")
        ]
        shared, driven = unit(drives[0] + drives[1] + 0.5 * drives[2]), unit(held)
        for study in range(n_studies):
            source, own = activity.spontaneous((2, len(fine)), rng) * np.sqrt(0.5)
            source, own, interaction = activity.to_bold(
                np.array([source, own, source * held]), times, LATE
            )
            scanner = lfilter(
                [np.sqrt(0.5 * (1 - 0.3**2))], [1, -0.3], rng.normal(size=(2, len(times)))
            )
            for level in levels:
                seed = residuals(source + scanner[0] + level * shared, drift)
                null = (
                    own
                    + scanner[1]
                    + STEADY_COUPLING * source
                    + level * (shared + DRIVEN_BY_P_MB * driven)
                )
                targets = np.column_stack([null, null + change * interaction]).astype("f4")
                terms = ppi_columns(ppi, model, seed, times, config.high_pass)
                full = Design(terms | task | drift, model.task.contrasts, Design(task | drift, {}))
                three = Design(
                    {k: terms[k] for k in ("ppi", "seed", "psychological")} | drift, full.contrasts
                )
                for name, design in (("ours", full), ("three columns", three)):
                    effect, variance, _ = fit_series(design, targets)
                    for index, truth in enumerate(("null", "coupled")):
                        sums[level, truth, name][:, study] += (
                            np.array([effect[0, index], 1]) / variance[0, index]
                        )
    return {key: weighted / precision for key, (weighted, precision) in sums.items()}


def family_wise_error(
    n_studies: int, permutations: int = 499, shape: tuple = (20, 20, 20), workers: int = 1
) -> dict[tuple[str, str], float]:
    """The share of null studies (22 smooth maps of unequal variance) with a corrected p ≤ 0.05."""
    lattice, n = Lattice(shape, np.arange(np.prod(shape))), 22

    def study(number: int) -> dict[tuple[str, str], bool]:
        rng, found = generator(0, "family-wise", number), {}
        noise = ndimage.gaussian_filter(rng.normal(size=(n, *shape)), (0, 1.3, 1.3, 1.3)).reshape(
            n, -1
        )
        age, score = rng.normal(size=(2, n))
        data = (noise / noise.std() * rng.lognormal(0, 0.3, (n, 1))).astype("f4")
        designs = {
            "mean": (data.copy(), GroupModel({"(mean)": np.ones(n)})),
            "covariate": (
                data + (1 + age[:, None]).astype("f4"),
                GroupModel({"s": score + age, "(mean)": np.ones(n), "age": age}),
            ),
        }
        for name, (values, model) in designs.items():
            test = PermutationTest(values, model)
            threshold = test.threshold(0.01)
            null = test.null(test.flips(permutations, rng), lattice, threshold, tfce=True)
            observed = {
                "voxel": np.abs(test.statistic).max(),
                "mass": lattice.largest_mass(test.statistic, threshold),
                "tfce": lattice.largest_tfce(test.statistic),
            }
            found |= {
                (name, kind): corrected_p(value, getattr(null, kind)) <= 0.05
                for kind, value in observed.items()
            }
        return found

    results = parallel_map(study, range(n_studies), workers, "studies")
    return {key: float(np.mean([result[key] for result in results])) for key in results[0]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bids_dir", type=Path)
    parser.add_argument("--studies", type=int, default=500)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--levels", type=float, nargs="+", default=LEVELS)
    parser.add_argument("--ppi-only", action="store_true")
    options = parser.parse_args()
    print(
        "99% interval of a true 0.05:",
        np.divide(stats.binom.interval(0.99, options.studies, 0.05), options.studies),
    )
    with threadpool_limits(1):
        rates = ppi_rates(
            options.bids_dir, options.studies, levels=options.levels, workers=options.workers
        )
        show(
            [
                {"level": x}
                | {f"{truth}, {name}": r for (at, truth, name), r in rates.items() if at == x}
                for x in options.levels
            ]
        )
        if options.ppi_only:
            parser.exit()
        errors = family_wise_error(options.studies, workers=options.workers)
        show(
            [
                {"design": design, "statistic": kind, "error": rate}
                for (design, kind), rate in errors.items()
            ]
        )
