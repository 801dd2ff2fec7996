"""Rows for the tables of clusters, peaks and small volumes."""

from typing import Any

import numpy as np
import pandas as pd

from pipeline.geometry.base import Clusters

MOST_PEAKS, PEAK_DISTANCE = 3, 8.0  # in a cluster; mm


def cluster_rows(
    table: pd.DataFrame, sides: Clusters, is_peak: np.ndarray, extent: float
) -> dict[str, list[dict]]:
    """`table` has a row for each location, and `extent` is the size of one."""
    places = table[["x", "y", "z"]].to_numpy()
    found = [
        (mass[c], members[labels == c])
        for members, labels, mass in sides
        for c in np.unique(labels)
    ]
    clusters, peaks = [], []
    for number, (mass, members) in enumerate(sorted(found, key=lambda item: -item[0]), 1):
        chosen = [members[0]]
        for voxel in members[is_peak[members]]:
            far = np.linalg.norm(places[chosen] - places[voxel], axis=1).min() >= PEAK_DISTANCE
            chosen += [voxel] * bool(far and len(chosen) < MOST_PEAKS)
        rows = [{"cluster": number, **table.iloc[voxel]} for voxel in chosen]
        size = {
            "n_voxels": len(members),
            "volume": len(members) * extent,
            "mass": mass,
        }
        clusters.append(rows[0] | size)
        peaks += rows
    return {"clusters": clusters, "peaks": peaks}


def small_volume_row(
    table: pd.DataFrame,
    statistic: np.ndarray,
    positions: np.ndarray,
    size: int,
    p: np.ndarray | None,
    least: float,
) -> dict[str, Any]:
    row: dict[str, Any] = {"n_voxels": len(positions), "coverage": len(positions) / size}
    if len(positions) < least * size:
        return row | {"note": "too little of the region has data from enough participants"}
    peak = positions[np.abs(statistic[positions]).argmax()]
    row |= table.iloc[peak].to_dict()
    if p is not None:
        row["p_fwe_svc"] = p[peak]
    return row
