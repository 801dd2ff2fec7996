"""How the covariance of a PPI's seed with a target changes with the psychological variables.

A slope is a covariance over the seed's variance, so it also changes when only that variance does.
The covariance is the target's product with each interaction, with the task removed and the seed
left in. That is linear in the target, so one filter serves all locations.
"""

import numpy as np
from scipy.fft import idct

from pipeline.design.analyses import RunAnalyses
from pipeline.design.matrix import Design, frame_times
from pipeline.design.ppi import SEED, interactions
from pipeline.glm.noise import to_cosines
from pipeline.glm.solver import Solver
from regressors.parallel import generator

STAND_INS = 12


def covariance_filters(run: RunAnalyses, name: str, design: Design, solver: Solver) -> np.ndarray:
    """Contrast × cosine. Where the seed's variance is steady, they give the change of slope.

    Stand-ins for the seed have its spectrum, but random signs and so no relation to the task. They
    set the scale, and show how much of a steady coupling the task's removal turns into a change.
    """
    seed = to_cosines(design.columns[SEED])
    signs = generator(0, "stand-ins").choice([-1, 1], (STAND_INS, len(seed)))
    seeds = np.vstack([seed, signs * seed])
    variables = {x: v for x, v in run.ppis[name].variables.items() if x in design.columns}
    terms = interactions(
        run.config.ppis[name],
        variables,
        idct(seeds, norm="ortho"),
        frame_times(run.scan),
        run.config.high_pass,
    )
    columns = [to_cosines(each) for each in np.stack(list(terms.values()), axis=-1)]
    own, *others = [solver.matched(each).T for each in columns]
    scale = np.mean([f @ x for f, x in zip(others, columns[1:], strict=True)], axis=0)
    steady = np.mean([f @ x for f, x in zip(others, seeds[1:], strict=True)], axis=0)
    slope = solver.matched(seed[:, None])[:, 0]
    filters = np.linalg.solve(scale, own - np.outer(steady, slope / (slope @ seed)))
    weights = [[w.get(column, 0.0) for column in terms] for w in design.contrasts.values()]
    return np.array(weights) @ filters
