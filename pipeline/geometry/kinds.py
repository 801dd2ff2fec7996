"""The geometry that some scans share."""

from collections.abc import Sequence

from pipeline.bids.bold import Scan
from pipeline.bids.images import Grid
from pipeline.geometry.base import Geometry
from pipeline.geometry.regions import Regions
from pipeline.geometry.volume import Volume


def geometry_of(scans: Sequence[Scan]) -> Geometry:
    """The checks have seen to it that the scans are of one kind, and images on one grid."""
    if scans[0].grid:
        return Volume(Grid.loads(scans[0].grid), scans[0].space)
    return Regions(list(dict.fromkeys(name for scan in scans for name in scan.regions)))
