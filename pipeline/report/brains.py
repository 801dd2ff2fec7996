"""The report's section of whole-brain maps."""

from typing import Any

import matplotlib
import nibabel as nib
import numpy as np
import pandas as pd

from pipeline.bids.images import read_volume
from pipeline.files import outputs
from pipeline.plots import panels
from pipeline.report.html import Findings, Section, some

FADED = 0.25  # opacity of a cluster that does not survive correction
MOST_CLUSTERS = 5  # listed for each map, besides those that survive


def maps(results: Findings) -> Section:
    section, table = Section("Maps"), results.table("maps")
    if table.empty or results.config.timeseries_dir:  # the ROI tables show every region
        return section
    section.text(
        "Projections of t beyond the cluster-forming threshold, from the left, from behind and "
        "from above; the brain's left is on the left. Clusters that survive family-wise "
        "correction of their mass at 0.05 are solid, the others faint. Red is positive, blue "
        "negative."
    )
    if len(refused := table["note"].dropna()):
        results.attention.append(f"{len(refused)} group maps were not made: {some(refused, 2)}.")
    if (table["n_voxels_lacking"] > 0.25 * table["n_voxels"]).any():
        results.attention.append(
            "Over a fifth of the brain is missing from some group maps, because too few "
            "participants have it."
        )
    for (design, analysis), rows in table[table["note"].isna()].groupby(
        ["design", "analysis"], sort=False
    ):
        section.heading(f"{analysis}: {design}")
        figure, axes = panels(len(rows), 2, (4.8, 1.95))
        for axis, row in zip(axes, rows.itertuples(), strict=True):
            _draw(axis, results, row)
        section.figure(figure, f"n = {rows['n'].max()}; |t| > {rows['cluster_t'].max():.2f}.")
        clusters, volumes = (
            _of(results.table(name), design, analysis) for name in ("clusters", "small_volumes")
        )
        if len(clusters):
            listed = (clusters["cluster"] <= MOST_CLUSTERS) | (clusters["p_fwe_cluster"] <= 0.05)
            section.table(
                clusters[listed].drop(columns=["n_voxels", "p"]),
                "Largest clusters",
                "p_fwe_cluster",
            )
        section.table(volumes, "Small-volume correction", "p_fwe_svc")
    return section


def _of(table: pd.DataFrame, design: str, analysis: str) -> pd.DataFrame:
    return table[(table["design"] == design) & (table["analysis"] == analysis)].drop(
        columns=["design", "analysis"]
    )


def _draw(axis: Any, results: Findings, row: Any) -> None:
    def load(stat: str) -> tuple[np.ndarray, np.ndarray]:
        name = outputs.group_maps(results.config.task, row.design, row.analysis, row.contrast)
        volume, grid = read_volume(
            results.files.path(name.image(results.levels.scans[0].space, stat))
        )
        image: Any = nib.as_closest_canonical(nib.Nifti1Image(volume, grid.affine))
        return np.asarray(image.dataobj), np.array(image.header.get_zooms())

    t, sizes = load("t")
    inside = np.isfinite(t)
    box = tuple(slice(index.min(), index.max() + 1) for index in np.nonzero(inside))
    beyond = np.where(np.abs(t) > row.cluster_t, t, 0)[box]
    survives = (
        (load("pFweCluster")[0][box] <= 0.05) if row.permutations else np.zeros(beyond.shape, bool)
    )
    top, left = max(np.abs(beyond).max(), 1), 0.0
    for dimension in range(3):
        depth = inside[box].sum(axis=dimension)
        picture = np.repeat((1 - 0.16 * np.sqrt(depth / depth.max()))[..., None], 3, axis=2)
        for values, opacity in ((beyond, FADED), (beyond * survives, 1.0)):
            peak = np.take_along_axis(
                values, np.abs(values).argmax(dimension, keepdims=True), dimension
            ).squeeze(dimension)
            colour = matplotlib.colormaps["RdBu_r"](
                0.5 + np.sign(peak) * (0.2 + 0.3 * np.abs(peak) / top)
            )[..., :3]
            picture += opacity * (peak != 0)[..., None] * (colour - picture)
        width, height = np.delete(sizes * beyond.shape, dimension)
        picture = (
            picture[::-1] if dimension == 0 else picture
        )  # seen from the left, the front is on the left
        axis.imshow(
            picture.swapaxes(0, 1),
            origin="lower",
            extent=(left, left + width, -height / 2, height / 2),
            interpolation="nearest",
        )
        left += width + 8
    tallest = (sizes * beyond.shape)[1:].max() / 2
    axis.set(
        xlim=(0, left),
        ylim=(-tallest, tallest),
        title=f"{row.contrast}  (largest t {row.largest_t:.1f})",
    )
    axis.set_axis_off()
