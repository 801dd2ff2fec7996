"""Foraging on a striped grid."""

FINDINGS = ("paths", "movement")
