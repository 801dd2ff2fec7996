"""The log-likelihood of one participant's choices, at many parameter values."""

import math

import numpy as np

from regressors.compiled import kernel
from regressors.history import History
from regressors.model import SMALLEST_PROBABILITY, Model

NEAR = 0.1  # of the way from one bound to the other
AS_WELL = 0.5  # in log-likelihood: within one standard error


class Likelihood:
    """Scores the choices marked in `scored` (by default all), while learning from every event."""

    def __init__(self, model: Model, history: History, scored: np.ndarray | None = None) -> None:
        self.model = model
        rows = np.flatnonzero(history.events.scored if scored is None else scored)
        self.n_choices = len(rows)
        signals, probability = model.buffers(history)
        self._arguments = (history.events, signals, probability, *model.inputs(history))
        self._probability = probability
        self._chosen = rows * probability.shape[1] + history.events.action[rows]

    def load(self) -> None:
        """Load the compiled kernel now, so that forked workers do not each load it anew."""
        self(self.model.midpoint[None])

    def of(self, parameters: np.record) -> float:
        """At one record from `Model.pack`."""
        self.model.kernel(parameters, *self._arguments)
        return _log_product(self._probability, self._chosen)

    def on_bound(self, values: np.ndarray) -> np.ndarray:
        """For each parameter, whether its value is near a bound that fits the choices as well.

        A posterior median never reaches its bound, however hard the choices push toward it.
        """
        found = np.zeros(len(values), bool)
        for index, parameter in enumerate(self.model.parameters.values()):
            if not parameter.at(NEAR) < values[index] < parameter.at(1 - NEAR):
                moved = values.copy()
                moved[index] = parameter.at(float(values[index] > parameter.at(0.5)))
                here, there = self(np.array([values, moved]))
                found[index] = there > here - AS_WELL
        return found

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """At each row of free-parameter values."""
        return np.array([self.of(parameters) for parameters in self.model.pack(values)])


@kernel
def _log_product(probability: np.ndarray, chosen: np.ndarray) -> float:
    """Σ log p, taking a logarithm only when the running product nears underflow."""
    total, product, flat = 0.0, 1.0, probability.reshape(-1)
    for index in chosen:
        if math.isnan(flat[index]):
            return -math.inf
        product *= max(flat[index], SMALLEST_PROBABILITY)
        if product < 1e-200:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)
