"""Rescorla–Wagner and Pearce–Hall learners, for any number of arms."""

from dataclasses import replace

import numpy as np

from regressors.compiled import kernel
from regressors.history import NONE
from regressors.model import POSITIVE, UNIT, Model, Parameter
from regressors.models.parts import Record, advantage, move_toward, softmax


@kernel
def learn_arms(
    p: Record, events: np.recarray, signals: np.recarray, probability: np.ndarray
) -> None:
    n_arms = probability.shape[1]
    value, habit, associability = (
        np.full(n_arms, p.initial_value),
        np.zeros(n_arms),
        np.ones(n_arms),
    )
    scale = abs(p.initial_value)  # the largest reward so far, which frees the surprise of its unit

    for i in range(len(events)):
        now, out = events[i], signals[i]
        if now.is_choice:
            for arm in range(n_arms):
                probability[i, arm] = (
                    p.inverse_temperature * value[arm] + p.kernel_weight * habit[arm]
                )
            softmax(probability[i])
            if now.action != NONE:
                out.q_chosen, out.q_diff = value[now.action], advantage(value, now.action)
                out.choice_probability = probability[i, now.action]
            if now.own:
                move_toward(habit, now.action, p.kernel_rate)
        else:
            arm = events[i - 1].action
            out.rpe, out.associability = now.reward - value[arm], associability[arm]
            rate = p.loss_rate if p.asymmetric and out.rpe < 0 else p.learning_rate
            value[arm] += rate * associability[arm] * out.rpe
            scale = max(scale, abs(now.reward))
            surprise = min(abs(out.rpe) / scale, 1.0) if scale > 0 else 0.0
            associability[arm] += p.associability_rate * (surprise - associability[arm])


FAMILY = Model(
    learn_arms,
    parameters={
        "learning_rate": Parameter(0.01, 1, domain=UNIT),
        "inverse_temperature": Parameter(0.005, 30, log=True, domain=POSITIVE, reward_power=-1),
        "loss_rate": Parameter(0.01, 1, domain=UNIT),
        "kernel_weight": Parameter(-3, 5),
        "kernel_rate": Parameter(0.02, 1, domain=UNIT),
        "associability_rate": Parameter(0.01, 0.99, domain=UNIT),
    },
    held={"initial_value": 0.0},
    signals={
        "rpe": "Reward less the chosen arm's value",
        "q_chosen": "Value of the chosen arm",
        "q_diff": "Value of the chosen arm less the mean of the others",
        "choice_probability": "Probability that the model gave the choice",
        "associability": "The chosen arm's associability, which scales this trial's learning",
    },
    internal={"asymmetric": False},
    reference="Rescorla and Wagner 1972. In Classical Conditioning II, p. 64",
)

_LEARNING = ["learning_rate", "inverse_temperature"]


def _rescorla_wagner(asymmetric: bool, with_kernel: bool) -> Model:
    return FAMILY.member(
        "rescorla-wagner" + "-asymmetric" * asymmetric + "-kernel" * with_kernel,
        _LEARNING + ["loss_rate"] * asymmetric + ["kernel_weight", "kernel_rate"] * with_kernel,
        [name for name in FAMILY.signals if name != "associability"],
        asymmetric=asymmetric,
        associability_rate=0,
        **({} if with_kernel else {"kernel_weight": 0}),
    )


MODELS = [
    *(_rescorla_wagner(asymmetric, k) for k in (False, True) for asymmetric in (False, True)),
    replace(
        FAMILY.member(
            "pearce-hall", [*_LEARNING, "associability_rate"], list(FAMILY.signals), kernel_weight=0
        ),
        reference="Pearce and Hall 1980. Psychological Review 87:532",
    ),
]
