"""The two-step task of Daw et al. (2011)."""

FINDINGS = ("stay_probability", "stay_regression")
