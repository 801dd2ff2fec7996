"""The kinds of job, in the order of the data's flow."""

from typing import NamedTuple

MANY = 32  # Snakemake lowers this to --cores


class Stage(NamedTuple):
    function: str
    """Under `pipeline`. It is called with the study, a writer and the job's name, if it has one."""
    code: tuple[str, ...]
    """Source whose change must redo the job, besides that of the jobs before it."""
    threads: int = 1
    named: bool = False
    """Whether there is one for each participant, model or analysis, rather than one in all."""


_FITS = (
    "regressors",
    "pipeline/bids",
    "pipeline/config",
    "pipeline/behaviour/models.py",
    "pipeline/behaviour/signals.py",
)
_FIRST_LEVEL = ("pipeline/design", "pipeline/geometry", "pipeline/glm")
_COMPARISON = (*_FITS, "pipeline/behaviour")

STAGES = {
    "fit_cohort": Stage("behaviour.signals:fit_cohort", _FITS, threads=4),
    "signals": Stage("behaviour.signals:write_signals", _FITS, named=True),
    "gather_fits": Stage("behaviour.signals:gather_fits", ()),
    "score_model": Stage("behaviour.comparison:score_model", _COMPARISON, MANY, named=True),
    "compare_models": Stage("behaviour.comparison:compare_models", ()),
    "analyse_behaviour": Stage(
        "behaviour.analyses:analyse_behaviour", (*_COMPARISON, "pipeline/report/plots.py")
    ),
    "recover_model": Stage("behaviour.recovery:recover_model", _COMPARISON, MANY, named=True),
    "gather_recovery": Stage("behaviour.recovery:gather_recovery", ()),
    "fit_images": Stage("glm.first_level:first_level", _FIRST_LEVEL, named=True),
    "find_peaks": Stage("glm.peaks:find_peaks", ()),
    "fit_moved_seeds": Stage("glm.first_level:moved_seeds", (), named=True),
    "export_participant": Stage(
        "export.job:export_participant", ("pipeline/design", "pipeline/export"), named=True
    ),
    "export_models": Stage(
        "export.stats_model:export_models", ("pipeline/design", "pipeline/export")
    ),
    "group_tables": Stage("group.tables:write_tables", ("pipeline/group",), threads=4),
    "group_maps": Stage("group.maps:write_maps", ("pipeline/group",), named=True),
    "gather_maps": Stage("group.maps:gather_maps", ()),
    "write_report": Stage("report.page:write_report", ("pipeline/report",)),
}
