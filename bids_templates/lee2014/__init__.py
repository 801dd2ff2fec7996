"""The two-stage task of Lee, Shimojo and O'Doherty (2014)."""

FINDINGS = (
    "performance",
    "performance_regression",
    "consistency_by_condition",
    "consistency_by_control",
    "likelihood_ratio",
    "arbitration",
    "arbitration_summary",
)
