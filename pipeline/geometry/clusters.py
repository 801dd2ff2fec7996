"""Clusters and threshold-free cluster enhancement, from one sweep down the sorted voxels.

Voxels are added from the highest down, and joined to their neighbours (by faces) with union-find.
Each becomes a node that stands for its cluster between its own height and that of the next voxel
to join it. TFCE is then an exact integral along the path from a node to its root.
"""

import itertools

import numpy as np

from pipeline.geometry.base import Clusters
from regressors.compiled import equation, kernel


class Lattice:
    """Some voxels, placed in a padded box in which neighbours lie at fixed offsets."""

    def __init__(self, shape: tuple[int, ...], voxels: np.ndarray) -> None:
        indices = [i - i.min() + 1 for i in np.unravel_index(voxels, shape, order="F")]
        size = [int(i.max()) + 2 for i in indices]
        self._cells = np.ravel_multi_index(indices, size, order="F").astype(np.int32)
        self._offsets = np.array(
            [1, -1, size[0], -size[0], size[0] * size[1], -size[0] * size[1]], np.int32
        )
        self._nodes = np.full(np.prod(size), -1, np.int32)

    def tfce(self, t: np.ndarray) -> np.ndarray:
        """∫ extent^0.5 · height² d height (Smith and Nichols 2009), with the sign of t."""
        enhanced = np.zeros(len(t))
        for sign in (1, -1):
            order, heights = _descending(sign * t, 0.0)
            enhanced[order] = sign * _enhance(heights, *self._tree(order))
        return enhanced

    def largest_tfce(self, t: np.ndarray) -> float:
        sides = (_descending(sign * t, 0.0) for sign in (1, -1))
        return max(_enhance(heights, *self._tree(order)).max(initial=0) for order, heights in sides)

    def clusters(self, t: np.ndarray, threshold: float) -> Clusters:
        """For each sign: the voxels beyond the threshold, their clusters, and each cluster's mass.

        Voxels come from the highest down. Mass is the sum of |t| less the threshold.
        """
        sides = []
        for sign in (1, -1):
            order, heights = _descending(sign * t, threshold)
            labels = _roots(self._tree(order)[0])
            sides.append((order, labels, np.bincount(labels, heights - threshold)))
        return sides

    def largest_mass(self, t: np.ndarray, threshold: float) -> float:
        return max(masses.max(initial=0) for _, _, masses in self.clusters(t, threshold))

    def is_peak(self, t: np.ndarray) -> np.ndarray:
        """Whether none of a voxel's 26 neighbours has a larger |t|."""
        box = np.zeros(len(self._nodes), np.float32)
        box[self._cells] = np.abs(t)
        steps = np.array(list(itertools.product((-1, 0, 1), repeat=3))) @ self._offsets[::2]
        return np.all([box[self._cells + step] <= box[self._cells] for step in steps], axis=0)

    def _tree(self, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _merge_tree(self._cells[order], self._offsets, self._nodes)


def _descending(values: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """The positions and values above a threshold, from the highest down.

    Positive floats sort as their bits do, so one integer sort carries both, faster than argsort.
    """
    above = np.flatnonzero(values > threshold)
    keys = (
        values[above].astype(np.float32, copy=False).view(np.int32).astype(np.int64) << 32 | above
    )
    keys.sort()
    keys = keys[::-1]
    return keys & 0xFFFFFFFF, (keys >> 32).astype(np.int32).view(np.float32)


@equation
def _find(leader: np.ndarray, node: int) -> int:
    while leader[node] != node:
        leader[node] = leader[leader[node]]
        node = leader[node]
    return node


@kernel
def _merge_tree(
    cells: np.ndarray, offsets: np.ndarray, nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's parent (itself for a root) and its cluster's size. `nodes` is scratch, all -1."""
    n = len(cells)
    parent, size = np.arange(n).astype(np.int32), np.ones(n, np.int32)
    leader, newest = parent.copy(), parent.copy()  # a set's representative, and its latest node
    for node in range(n):
        mine = node
        for offset in offsets:
            neighbour = nodes[cells[node] + offset]
            if neighbour < 0 or leader[neighbour] == mine:
                continue
            theirs = _find(leader, neighbour)
            if theirs == mine:
                continue
            top = newest[theirs]
            parent[top] = node
            if size[top] >= size[node]:
                leader[mine], mine = theirs, theirs
            else:
                leader[theirs] = mine
            size[node] += size[top]
            newest[mine] = node
        nodes[cells[node]] = mine
    for cell in cells:
        nodes[cell] = -1
    return parent, size


@kernel
def _enhance(heights: np.ndarray, parent: np.ndarray, size: np.ndarray) -> np.ndarray:
    enhanced = np.empty(len(heights))
    for node in range(len(heights) - 1, -1, -1):
        above = parent[node]
        floor, below = (
            (0.0, 0.0) if above == node else (np.float64(heights[above]), enhanced[above])
        )
        enhanced[node] = (
            below + np.sqrt(size[node]) * (np.float64(heights[node]) ** 3 - floor**3) / 3
        )
    return enhanced


@kernel
def _roots(parent: np.ndarray) -> np.ndarray:
    for node in range(len(parent) - 1, -1, -1):
        parent[node] = parent[parent[node]]
    return parent
