"""EV files, confounds and set-up files for FEAT, and a script that runs and combines them."""

import math
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pipeline.bids.images import open_image
from pipeline.export import fsf
from pipeline.export.fsl_events import ev_rows
from pipeline.export.scripts import render
from pipeline.export.source import RunExport
from pipeline.files import outputs
from pipeline.files.names import camel_case
from pipeline.files.tables import Writer

PLAIN_PATH = re.compile(r"[A-Za-z0-9_./+-]+")
WORK = Path("@WORK@")  # stands for a folder that the script makes


def export_fsl(writer: Writer, label: str, runs: list[RunExport]) -> None:
    folder = outputs.export_folder("fsl", label)
    for run in runs:
        tables = ev_rows(run) | run.terms
        if run.scan:
            if "confounds" in tables:
                raise run.refuse("fsl", "a column is named like the file confounds.txt. Rename it.")
            if nuisance := [v for name, v in run.source.nuisance.items() if name != "constant"]:
                tables["confounds"] = np.column_stack(nuisance)
        for name, table in tables.items():
            np.savetxt(writer.path(folder / run.stem / f"{name}.txt"), table, "%.10g", "\t")
    if imaged := [run for run in runs if run.scan]:
        _write_designs(writer, label, imaged)


def _write_designs(writer: Writer, label: str, runs: list[RunExport]) -> None:
    folder, analysis = outputs.export_folder("fsl", label), runs[0].analysis
    root, combined = runs[0].source.config.output_dir / folder, f"sub-{label}_desc-{analysis}"
    # An EV keeps its number in every run, even in one that has no such event.
    evs = list(dict.fromkeys(n for run in runs for c in run.model.conditions for n in c.columns))
    images = [image for run in runs if run.scan for image in (run.scan.bold, str(run.scan.mask))]
    links = {f"{n}.nii{'.gz' * image.endswith('.gz')}": image for n, image in enumerate(images)}
    is_plain = all(PLAIN_PATH.fullmatch(str(path)) for path in (root, *images))
    versions: list[tuple[str, Path, Callable[[str], Path]]] = [("", root, Path)]
    if not is_plain:
        versions.append(
            (".in", WORK, {image: WORK / name for name, image in links.items()}.__getitem__)
        )

    copes: dict[str, dict[Path, int]] = {}
    counts: dict[str, int] = {}
    for run in runs:
        settings = _run_settings(run, evs)
        for ending, base, place in versions:
            located = settings | _paths(run, evs, base / run.stem, place)
            writer.text(folder / run.stem / f"design.fsf{ending}", fsf.text(located))
        for number, name in enumerate(run.model.contrasts, 1):
            cope = Path(run.stem, "result.feat", "stats", f"cope{number}.nii.gz")
            copes.setdefault(name, {})[cope], counts[name] = run.model.piece(name)

    # One second level for each contrast, because a run may lack one and then numbers them
    # otherwise.
    combinations = []
    for name, files in copes.items():
        if len(files) > 1 and len(set(files.values())) == counts[name]:
            combinations.append(f"{combined}/{camel_case(name)}.fsf")
            for ending, base, _ in versions:
                output = base / combined / camel_case(name)
                second = fsf.fixed_effects(
                    settings, {base / x: k for x, k in files.items()}, output
                )
                writer.text(folder / f"{combinations[-1]}{ending}", fsf.text(second))
    stems = [run.stem for run in runs]
    script = render(
        "run_feat.sh",
        analysis=analysis,
        folder=root,
        runs=stems,
        combinations=combinations,
        copied=stems + [combined] * bool(combinations),
        links={} if is_plain else links,
    )
    writer.text(folder / f"{combined}_feat.sh", script)


def _run_settings(run: RunExport, evs: list[str]) -> fsf.Settings:
    assert run.scan
    model = run.model
    settings = fsf.first_level(
        run.scan.bold, run.scan.tr, evs, list(run.terms), model.derivatives, model.contrasts
    )
    settings["fmri(smooth)"] = run.source.config.smoothing_fwhm
    settings["fmri(totalVoxels)"] = math.prod(open_image(Path(run.scan.bold), 4).shape)
    return settings


def _paths(
    run: RunExport, evs: list[str], folder: Path, place: Callable[[str], Path]
) -> fsf.Settings:
    assert run.scan
    present = {name for condition in run.model.conditions for name in condition.columns}
    settings: fsf.Settings = {
        "fmri(outputdir)": folder / "result",
        "feat_files(1)": place(run.scan.bold),
        "fmri(alternative_mask)": place(str(run.scan.mask)),
        "fmri(confoundevs)": int(len(run.source.nuisance) > 1),
        "confoundev_files(1)": folder / "confounds.txt",
    }
    for number, name in enumerate([*evs, *run.terms], 1):
        settings[f"fmri(custom{number})"] = folder / f"{name}.txt"
        if name not in present and name not in run.terms:
            settings |= fsf.empty_ev(number) | {f"fmri(custom{number})": '""'}
    return settings
