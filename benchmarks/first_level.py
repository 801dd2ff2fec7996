"""The `first_level` target beside careful nilearn code, and beside merely inflating the images.

python -m benchmarks.first_level [--voxel 2] [--volumes 300] [--runs 2] [--no-peer]
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.timing import SNAKEMAKE, measure, redo, show
from pipeline.bids.images import Grid, nifti_writer, open_image
from pipeline.config.load import load_config
from pipeline.simulate.study import simulate_study

SECONDS_A_TRIAL, TR = 11.3, 2.78
REPEATS = 5  # of the job and of inflating, in turn; the medians are compared
INFLATE = """
import sys
from isal import igzip
for path in sys.argv[1:]:
    with igzip.open(path) as file:
        while file.read(2**20):
            pass
"""


def stored_as(voxel: float) -> str:
    return "float32" if voxel < 3 else "int16"


def make_study(folder: Path, voxel: float, volumes: int, runs: int, participants: int = 1) -> None:
    sizes = {
        "participants": participants,
        "runs": runs,
        "trials": round((volumes - 8) * TR / SECONDS_A_TRIAL),
    }
    simulate_study(
        load_config(overrides={"simulation": sizes | {"voxel_size": voxel}}), folder / "bids"
    )
    (folder / "config.yaml").write_text("bids_dir: bids\ncompare: []\nfit: {method: individual}\n")
    for path in (folder / "bids").rglob("*bold.nii.gz"):
        _fill_field_of_view(path, stored_as(voxel))


def _fill_field_of_view(path: Path, dtype: str) -> None:
    """A real image has noise wherever the scanner looked, which makes it slow to inflate."""
    from isal import igzip

    image, rng = open_image(path, 4), np.random.default_rng(0)
    header = Grid.of(image).header(dtype, image.shape[3])
    header.set_zooms(image.header.get_zooms())
    size = int(np.prod(image.shape[:3]))
    seen = slice(size // 8, size * 7 // 8)  # a slab of three quarters of the slices
    with igzip.open(path) as source, nifti_writer(path.with_suffix(".new"), header) as target:
        source.read(image.dataobj.offset)
        for _ in range(image.shape[3]):
            volume = np.frombuffer(source.read(2 * size), "i2").astype("f4")
            volume[seen] += 60 * rng.random(seen.stop - seen.start, "f4")
            target.write(volume.astype(dtype).data)
    path.with_suffix(".new").replace(path)


def careful_nilearn(folder: Path) -> None:
    """Load and smooth each run once, fit our designs with `run_glm`, and write the same maps."""
    import nibabel as nib
    import pandas as pd
    from nilearn.glm import compute_contrast
    from nilearn.glm.first_level import mean_scaling, run_glm
    from nilearn.masking import apply_mask, intersect_masks, unmask

    mask = intersect_masks(
        sorted(folder.glob("bids/**/*mask.nii.gz")), threshold=1, connected=False
    )
    sums: dict[str, np.ndarray] = {}
    for bold in sorted(folder.glob("bids/**/*bold.nii.gz")):
        series, _ = mean_scaling(apply_mask(bold, mask, dtype=np.float32, smoothing_fwhm=6))
        for path in folder.glob(f"results/sub-01/func/{bold.name.split('_space')[0]}_*design.tsv"):
            design = pd.read_csv(path, sep="\t")
            labels, fits = run_glm(series, design.to_numpy())
            for name in json.loads(path.with_suffix(".json").read_text())["Contrasts"]:
                contrast = compute_contrast(labels, fits, 1.0 * (design.columns == name))
                key, variance = (
                    f"{path.name.split('desc-')[1][:-11]}_{name}",
                    contrast.effect_variance(),
                )
                sums[key] = sums.get(key, 0) + np.array(
                    [contrast.effect_size() / variance, 1 / variance]
                )
            del fits
    for key, (weighted, precision) in sums.items():
        for stat, values in {
            "e": weighted / precision,
            "v": 1 / precision,
            "t": weighted / precision**0.5,
        }.items():
            nib.save(unmask(values.astype("f4"), mask), folder / f"peer_{key}_{stat}.nii.gz")


def compare(voxel: float, volumes: int, runs: int, peer: bool) -> dict:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_study(folder, voxel, volumes, runs)
        images = list(folder.glob("bids/**/*bold.nii.gz"))
        measure([*SNAKEMAKE, "--cores", 1, "regressors"], folder)
        ours = measure([*SNAKEMAKE, "--cores", 1, "first_level"], folder)
        jobs, inflations = [], []
        for _ in range(REPEATS):
            jobs.append(redo(folder / "results", "fit_images/sub-01"))
            inflations.append(measure([sys.executable, "-c", INFLATE, *images]))
        job, inflate = (sorted(costs)[REPEATS // 2] for costs in (jobs, inflations))
        row = {
            "mm": voxel,
            "type": stored_as(voxel),
            "runs": runs,
            "volumes": volumes,
            "target_s": ours.cpu,
            "job_s": job.cpu,
        }
        row |= {
            "MiB": job.peak_mib,
            "target/inflate": ours.cpu / inflate.cpu,
            "job/inflate": job.cpu / inflate.cpu,
        }
        if peer:
            theirs = measure(
                [sys.executable, "-m", __spec__.name, "--peer-in", folder],
                Path(__file__).parents[1],
            )
            row |= {"nilearn_s": theirs.cpu, "nilearn_MiB": theirs.peak_mib}
            row |= {"nilearn/target": theirs.cpu / ours.cpu, "nilearn/job": theirs.cpu / job.cpu}
        return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--voxel", type=float, nargs="+", default=[2, 3])
    parser.add_argument("--volumes", type=int, default=300)
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--no-peer", action="store_true")
    parser.add_argument("--peer-in", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer_in:
        careful_nilearn(options.peer_in)
    else:
        show(
            [
                compare(mm, options.volumes, options.runs, not options.no_peer)
                for mm in options.voxel
            ]
        )
