"""Choosing where each participant's seed lies, from the first level's maps."""

import numpy as np
import pandas as pd

from pipeline.bids import outputs
from pipeline.bids.outputs import Writer
from pipeline.geometry.kinds import geometry_of
from pipeline.study import Study
from regressors.errors import InputError

FEWEST_OTHERS = 3


def find_peaks(study: Study, writer: Writer) -> None:
    config, rows = study.config, []
    for name, ppi in config.ppis.items():
        if not ppi.peak:
            continue
        own, maps, places = ppi.peak.of == "participant", {}, {}
        for label in study.imaged:
            file = outputs.participant_maps(label, config.task, ppi.glm, ppi.peak.contrast)
            geometry = geometry_of([scan for _, scan in study.entry(label).imaged])
            if study.path(file.image(study.scans[0].space, "t")).exists():
                region = geometry.regions({ppi.seed: config.rois[ppi.seed]})[ppi.seed]
                values = geometry.load(config.output_dir, file, "t" if own else "effect")
                maps[label], places[label] = values[region], geometry.places(region).to_numpy()
        if len(maps) < (1 if own else FEWEST_OTHERS + 1):
            raise InputError(
                f"`ppis.{name}.peak` needs the contrast {ppi.peak.contrast} of '{ppi.glm}' in "
                f"{1 if own else FEWEST_OTHERS + 1} or more participants; {len(maps)} have it."
            )
        for label, values in maps.items():
            t = values if own else _t_of_others(maps, label)
            t = np.where(np.isfinite(values), t, np.nan)  # the participant must have data there
            peak = (
                (*places[label][np.nanargmax(t)], np.nanmax(t))
                if np.isfinite(t).any()
                else (np.nan,) * 4
            )
            rows.append((f"sub-{label}", name, *peak))
    table = pd.DataFrame(rows, columns=["participant_id", "analysis", "x", "y", "z", "t"])
    writer.table(outputs.group_table("seed_peaks"), table, "The centre of each moved seed")


def _t_of_others(maps: dict[str, np.ndarray], label: str) -> np.ndarray:
    others = pd.DataFrame([values for other, values in maps.items() if other != label])
    return (others.mean() / others.sem()).where(others.count() >= FEWEST_OTHERS).to_numpy(float)
