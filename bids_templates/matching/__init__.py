"""Concurrent schedules of reinforcement."""

FINDINGS = ("matching_law",)
