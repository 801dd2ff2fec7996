"""What every exporter starts from: one analysis of one run."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.bids.bold import Scan
from pipeline.design.analyses import RunAnalyses
from pipeline.design.matrix import Columns, frame_times, single_derivatives, task_columns
from pipeline.design.model import RunModel
from pipeline.files import outputs
from pipeline.files.results import Results
from pipeline.files.tables import read_matrix
from regressors.errors import InputError


@dataclass(frozen=True)
class RunExport:
    source: RunAnalyses
    analysis: str
    scan: Scan | None
    terms: Columns
    """One value a volume: a PPI's own series, or a GLM's single derivatives."""

    @property
    def model(self) -> RunModel:
        return self.source.model(self.analysis)

    @property
    def stem(self) -> str:
        return f"{self.source.run.name}_desc-{self.analysis}"

    def refuse(self, package: str, reason: str) -> InputError:
        return InputError(
            f"{package.upper()} would misread '{self.analysis}' of {self.source.run.name}: "
            f"{reason} To go on without it, leave {package} out of `export` in the config."
        )


def runs_to_export(runs: list[RunAnalyses], analysis: str, images: Results) -> list[RunExport]:
    """Every run of a GLM, with or without an image; of a PPI, those that were fitted."""
    exports = []
    for run in runs:
        scan = run.run.scan if run.run.scan and run.run.scan.grid else None  # a table is no image
        if analysis in run.glms:
            if scan:
                run.design(analysis)  # refuses a singular one
            terms = single_derivatives(run.glms[analysis], frame_times(scan)) if scan else {}
            exports.append(RunExport(run, analysis, scan, terms))
            continue
        path = outputs.run_file(run.run.entities, analysis, "design.tsv")
        if scan and images.has(path):
            known = {*task_columns(run.model(analysis), frame_times(scan)), *run.nuisance}
            terms = {k: v for k, v in read_matrix(images.path(path)).items() if k not in known}
            exports.append(RunExport(run, analysis, scan, terms))
    return [export for export in exports if export.model.conditions]


def plain(path: Path | str) -> str:
    """A path that can stand on one line of a script."""
    if not str(path).isprintable():
        raise InputError(
            f"{str(path)!r} has a control character, which no script can hold. Rename it."
        )
    return str(path)
