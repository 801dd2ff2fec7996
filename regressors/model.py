"""The interface that every model has."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from regressors.errors import InputError
from regressors.history import History

LOG_LIKELIHOOD = "log_likelihood"
SMALLEST_PROBABILITY = 1e-100
"""Floor that keeps the likelihood finite where a softmax underflows."""

UNIT = (0.0, 1.0)
POSITIVE = (0.0, math.inf)


@dataclass(frozen=True)
class Parameter:
    """A free parameter's bounds. With `log`, it is searched and pooled on a log scale.

    Users may set other bounds or values, but only within `domain`, where the equations hold.
    Its unit is the reward's to the `reward_power`: −1 for an inverse temperature.
    """

    low: float
    high: float
    log: bool = False
    domain: tuple[float, float] = (-math.inf, math.inf)
    reward_power: int = 0

    def at(self, position: Any) -> Any:
        """The value at a position from 0 (the lower bound) to 1 (the upper)."""
        if self.log:
            return self.low * (self.high / self.low) ** position
        return self.low + (self.high - self.low) * position

    def position(self, value: float) -> float:
        scale = math.log if self.log else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))


@dataclass(frozen=True, eq=False)
class Model:
    """A learner, and usually a choice rule.

    Parameters
    ----------
    kernel
        ``kernel(p, events, signals, probability, *inputs)``, compiled or plain Python. It walks
        through `events` (see `regressors.history.EVENT`) with the parameters ``p.<name>``, sets
        ``signals[i].<name>`` where a signal exists, and at each choice fills ``probability[i]``
        with the probability of every action. Nothing at event i may depend on a later event,
        nor ``probability[i]`` on the action of event i.
    parameters
        The free parameters.
    signals
        Name → description of the signals on offer.
    held
        Parameters with a set value, which users may change under `fit.parameters`.
    internal
        Values that the kernel reads from `p` and users cannot change: a family's switches, and
        parameters that this member ignores.
    scratch
        Signals that the kernel writes but this member does not offer.
    chooses
        Whether there is a choice rule, and with it a likelihood and simulated choices.
    inputs
        Makes further arguments for the kernel, once per participant.
    reference
        "Authors year. Source", for the report's methods.
    derive
        Adds signals that need the whole of a participant's scored runs.
    reward_range
        The range of the rewards for which the parameters' bounds are written.
    """

    kernel: Callable[..., None]
    parameters: Mapping[str, Parameter]
    signals: Mapping[str, str]
    name: str = "model"
    held: Mapping[str, float] = field(default_factory=dict)
    internal: Mapping[str, float] = field(default_factory=dict)
    scratch: tuple[str, ...] = ()
    chooses: bool = True
    inputs: Callable[[History], tuple] = lambda history: ()
    reference: str = ""
    derive: Callable[[pd.DataFrame], pd.DataFrame] = lambda signals: signals
    reward_range: float = 1.0

    def __post_init__(self) -> None:
        for name in (*self.parameters, *self.held, *self.signals):
            if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
                raise InputError(f"{self.name}: name '{name}' must be lower_case_with_underscores.")
        for name, bounds in self.parameters.items():
            if not bounds.low < bounds.high or (bounds.log and bounds.low <= 0):
                raise InputError(
                    f"{self.name}: the bounds of {name}, {bounds.low} and {bounds.high}, must "
                    f"increase{' and be above 0' if bounds.log else ''}."
                )

    def member(
        self, name: str, parameters: list[str], signals: list[str], **internal: float
    ) -> "Model":
        """A member of this family, with some of its parameters and signals, and its switches."""
        ignored = {k: v.at(0.5) for k, v in self.parameters.items() if k not in parameters}
        return replace(
            self,
            name=name,
            parameters={key: self.parameters[key] for key in parameters},
            signals={key: self.signals[key] for key in signals},
            scratch=tuple(key for key in self.signals if key not in signals),
            internal={**self.internal, **ignored, **internal},
        )

    def for_rewards(self, reward_range: float) -> "Model":
        """This model with the bounds that mean the same for rewards of another range."""
        parameters = {}
        for name, p in self.parameters.items():
            factor = (reward_range / self.reward_range) ** p.reward_power
            parameters[name] = replace(p, low=p.low * factor, high=p.high * factor)
        return replace(self, parameters=parameters, reward_range=reward_range)

    def adjusted(
        self, held: Mapping[str, float], bounds: Mapping[str, tuple[float, float]]
    ) -> "Model":
        """This model with those of its parameters that are named held, or given new bounds."""
        for name, parameter in self.parameters.items():
            low, high = parameter.domain
            for value in (*bounds.get(name, ()), held.get(name, parameter.low)):
                if not low <= value <= high:
                    raise InputError(f"{name} must lie from {low:g} to {high:g}, not at {value:g}.")
        free = {
            name: replace(
                old, low=bounds[name][0], high=bounds[name][1], log=old.log and bounds[name][0] > 0
            )
            if name in bounds
            else old
            for name, old in self.parameters.items()
            if name not in held
        }
        known = {name: value for name, value in held.items() if name in self.settable}
        return replace(self, parameters=free, held={**self.held, **known})

    @property
    def settable(self) -> list[str]:
        return [*self.parameters, *self.held]

    @cached_property
    def _parameter_type(self) -> np.dtype:
        return _record([*self.settable, *self.internal])

    def pack(self, values: np.ndarray) -> np.recarray:
        """Rows of free-parameter values, as the records that the kernel takes."""
        names = self._parameter_type.names or ()
        full = np.empty((len(values), len(names)))
        for name, value in {**self.held, **self.internal}.items():
            full[:, names.index(name)] = value
        full[:, [names.index(name) for name in self.parameters]] = values
        return full.view(self._parameter_type)[:, 0]  # type: ignore[return-value]

    def at(self, positions: np.ndarray) -> np.ndarray:
        """Parameter values at positions within the bounds; the last axis runs over parameters."""
        values = np.empty_like(positions, dtype=float)
        for index, parameter in enumerate(self.parameters.values()):
            values[..., index] = parameter.at(positions[..., index])
        return values

    @property
    def midpoint(self) -> np.ndarray:
        """The free parameters' values in the middle of their bounds."""
        return self.at(np.full(len(self.parameters), 0.5))

    def vector(self, values: Mapping[str, float]) -> np.ndarray:
        if missing := [name for name in self.parameters if name not in values]:
            raise InputError(f"{self.name} needs a value for {', '.join(missing)}.")
        return np.array([values[name] for name in self.parameters], float)

    def buffers(self, history: History) -> tuple[np.recarray, np.ndarray]:
        """Empty `signals` and `probability` for the kernel to fill."""
        kind = _record([*self.signals, *self.scratch])
        n_events = len(history.events)
        signals = np.full((n_events, len(kind.names or ())), np.nan).view(kind)[:, 0]
        probability = np.full((n_events, len(history.paradigm.actions)), np.nan)
        return signals.view(np.recarray), probability

    def run(self, history: History, values: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        """The signals of every event (none in training), and each action's probability."""
        raw, probability = self.buffers(history)
        events = history.events
        self.kernel(self.pack(values[None])[0], events, raw, probability, *self.inputs(history))
        signals = pd.DataFrame(np.asarray(raw))
        signals.loc[events.training] = np.nan
        signals = self.derive(signals)[list(self.signals)]
        if self.chooses:
            chosen = probability[np.arange(len(events)), events.action]
            chosen = np.where(events.scored, np.maximum(chosen, SMALLEST_PROBABILITY), np.nan)
            signals[LOG_LIKELIHOOD] = np.log(chosen)
        return signals, probability

    def check(self, history: History, values: np.ndarray) -> pd.DataFrame:
        """The signals, if the kernel keeps to the interface."""
        if self.chooses and not history.paradigm.actions:
            raise InputError(f"{self.name} models choices, so it needs `paradigm.actions`.")
        signals, probability = self.run(history, values)
        offered = probability[history.events.scored]
        if self.chooses and not (np.allclose(offered.sum(axis=1), 1) and (offered >= 0).all()):
            raise InputError(
                f"{self.name}: at every choice the kernel must fill `probability[i]` with numbers "
                "that add up to 1. Check the kernel, and the values under `fit.parameters`."
            )
        return signals


def _record(names: list[str]) -> np.dtype:
    # Sorted, so that all members of a family share one compiled kernel.
    return np.dtype((np.record, [(name, "f8") for name in sorted(names) or ["_"]]))
