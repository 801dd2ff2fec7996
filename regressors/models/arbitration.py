"""Reliability-based arbitration (Lee, Shimojo and O'Doherty 2014), and its simpler rivals.

The equations are in docs/models.md.
"""

import math

import numpy as np
import pandas as pd

from regressors.compiled import equation, kernel
from regressors.history import NONE
from regressors.model import UNIT, Model, Parameter
from regressors.models.parts import (
    Record,
    advantage,
    expected_value,
    largest,
    layered_task,
    move_toward,
    softmax,
)

MEMORY = 10  # prediction errors that a Bayesian reliability looks back on
NEGATIVE, ZERO, POSITIVE = range(3)  # their classes
FLEXIBLE = 0  # the goal under which every outcome pays
DYNAMIC, RELIABILITY, MEAN, FIXED, CUE = range(5)  # how p_mb is set


@equation
def plan(
    q_mb: np.ndarray,
    value: np.ndarray,
    transitions: np.ndarray,
    layers: np.ndarray,
    worth: np.ndarray,
    step: int,
    state: int,
) -> None:
    """Q_MB(s,a) = Σ T(s,a,s')·V(s'), working back from the outcomes to `state`."""
    for s in range(layers[-2], layers[-1]):
        value[s] = worth[s]
    for layer in range(len(layers) - 3, step - 1, -1):
        first, stop = (state, state + 1) if layer == step else (layers[layer], layers[layer + 1])
        following = value[layers[layer + 1] : layers[layer + 2]]
        for s in range(first, stop):
            for a in range(q_mb.shape[1]):
                total = 0.0
                for k in range(len(following)):
                    total += transitions[s, a, k] * following[k]
                q_mb[s, a] = total
            value[s] = largest(q_mb[s])


@equation
def uniform_transitions(layers: np.ndarray, n_actions: int) -> np.ndarray:
    """T[s, a, k], where k counts through the states of the layer after s."""
    sizes = layers[1:] - layers[:-1]
    transitions = np.zeros((layers[-2], n_actions, sizes.max()))
    for layer in range(len(sizes) - 1):
        transitions[layers[layer] : layers[layer + 1], :, : sizes[layer + 1]] = 1 / sizes[layer + 1]
    return transitions


@equation
def remember(dirichlet: np.ndarray, recent: np.ndarray, n: int, error: float, bar: float) -> None:
    """Count the class of the n-th error, and forget the one that is MEMORY errors old."""
    if n >= MEMORY:
        dirichlet[recent[n % MEMORY]] -= 1
    recent[n % MEMORY] = ZERO + (error > bar) - (error < -bar)
    dirichlet[recent[n % MEMORY]] += 1


@equation
def class_mean(dirichlet: np.ndarray, kind: int) -> float:
    return dirichlet[kind] / (dirichlet[NEGATIVE] + dirichlet[ZERO] + dirichlet[POSITIVE])


@equation
def class_variance(dirichlet: np.ndarray, kind: int) -> float:
    mean = class_mean(dirichlet, kind)
    return mean * (1 - mean) / (dirichlet[NEGATIVE] + dirichlet[ZERO] + dirichlet[POSITIVE] + 1)


@equation
def bayesian_reliability(dirichlet: np.ndarray) -> float:
    """χ_zero / Σχ, with χ = mean / variance. That is proportional to 1 / (the other counts)."""
    chi_negative = 1 / (dirichlet[ZERO] + dirichlet[POSITIVE])
    chi_zero = 1 / (dirichlet[NEGATIVE] + dirichlet[POSITIVE])
    chi_positive = 1 / (dirichlet[NEGATIVE] + dirichlet[ZERO])
    return chi_zero / (chi_negative + chi_zero + chi_positive)


@equation
def switching_rate(ceiling: float, floor: float, reliability: float) -> float:
    """A / (1 + (A/floor − 1)^reliability): the rate of leaving a learner, `floor` at its best."""
    return ceiling / (1 + math.exp(math.log(ceiling / floor - 1) * reliability))


@equation
def relax(p: Record, p_mb: float, rel_mb: float, rel_mf: float) -> float:
    """One step of the two-state dynamics toward their fixed point."""
    beta = switching_rate(p.mb_to_mf_rate, 0.1, rel_mb)
    gamma = switching_rate(p.mf_to_mb_rate, 0.01, rel_mf)
    p_infinity = gamma / (gamma + beta)
    return p_infinity + (p_mb - p_infinity) * math.exp(-0.1 * (gamma + beta))


@equation
def weight_at_cue(p: Record, goal: int) -> float:
    if p.control == CUE:
        return p.weight_flexible if goal == FLEXIBLE else p.weight_specific
    return 0.1 if goal == FLEXIBLE else 0.9


@kernel
def arbitrate(
    p: Record,
    events: np.recarray,
    signals: np.recarray,
    probability: np.ndarray,
    layers: np.ndarray,
    worth: np.ndarray,
) -> None:
    n_goals, n_states = worth.shape
    n_actions, largest_worth = probability.shape[1], largest(np.abs(worth[FLEXIBLE]))
    transitions = uniform_transitions(layers, n_actions)
    q_mb, q_mf = np.zeros((n_states, n_actions)), np.zeros((n_states, n_actions))
    value, habit = np.zeros(n_states), np.zeros((n_goals, n_states, n_actions))
    spe_counts, recent_spes = np.ones(3), np.zeros(MEMORY, np.int64)
    rpe_counts, recent_rpes = np.ones(3), np.zeros(MEMORY, np.int64)
    n_errors, omega, goal = 0, 0.0, NONE
    rel_mb = bayesian_reliability(spe_counts)
    rel_mf = bayesian_reliability(rpe_counts) if p.dual_bayes else 1.0
    p_mb = p.weight if p.control == FIXED else 0.5
    arbitrates = p.control != FIXED and p.control != CUE

    for i in range(len(events)):
        now, out = events[i], signals[i]
        if now.step == 0:
            if p.cued and n_goals > 1 and not now.training and now.goal != goal:
                p_mb, goal = weight_at_cue(p, now.goal), now.goal
        else:
            s, a, arrival = events[i - 1].state, events[i - 1].action, now.state - layers[now.step]
            out.spe = 1 - transitions[s, a, arrival]
            move_toward(transitions[s, a], arrival, p.learning_rate)
            if now.is_outcome:
                out.rpe = now.reward - q_mf[s, a]
            else:
                out.rpe = expected_value(q_mf[now.state], p.inverse_temperature) - q_mf[s, a]
            q_mf[s, a] += p.learning_rate * out.rpe

            if arbitrates and not now.training:
                remember(spe_counts, recent_spes, n_errors, out.spe, p.spe_threshold)
                rel_mb = bayesian_reliability(spe_counts)
                omega += p.abs_rpe_rate * (abs(out.rpe) - omega)
                rel_mf = 1 - omega / largest_worth
                if p.dual_bayes:
                    remember(rpe_counts, recent_rpes, n_errors, out.rpe, p.rpe_threshold)
                    rel_mf = bayesian_reliability(rpe_counts)
                n_errors += 1
                if p.control == DYNAMIC:
                    p_mb = relax(p, p_mb, rel_mb, rel_mf)
                elif p.control == RELIABILITY:
                    p_mb = rel_mb / (rel_mb + rel_mf)
                else:
                    mean_mb = class_mean(spe_counts, ZERO)
                    mean_mf = class_mean(rpe_counts, ZERO) if p.dual_bayes else rel_mf
                    p_mb = mean_mb / (mean_mb + mean_mf)

        out.rel_mb, out.rel_mf, out.p_mb, out.abs_rpe_estimate = rel_mb, rel_mf, p_mb, omega
        out.spe_uncertainty = class_variance(spe_counts, ZERO)
        if not now.is_choice:
            continue

        s, q = now.state, probability[i]
        plan(q_mb, value, transitions, layers, worth[now.goal], now.step, s)
        for a in range(n_actions):
            q[a] = p_mb * q_mb[s, a] + (1 - p_mb) * q_mf[s, a]
        if now.action != NONE:
            out.q_mb, out.q_mf = q_mb[s, now.action], q_mf[s, now.action]
            out.q_diff = advantage(q, now.action)
        for a in range(n_actions):
            q[a] = p.inverse_temperature * q[a] + p.habit_weight * habit[now.goal, s, a]
        softmax(q)
        if now.own and p.habit_weight != 0:
            move_toward(habit[now.goal, s], now.action, p.habit_rate)


def compare_reliabilities(signals: pd.DataFrame) -> pd.DataFrame:
    """Add the maximum and the difference, on a common scale: raw, rel_mf nearly always wins."""

    def rescaled(reliability: pd.Series) -> pd.Series:
        spread = reliability.max() - reliability.min()
        return (reliability - reliability.mean()) * (1 / spread if spread > 1e-12 else 0.0)

    mb, mf = rescaled(signals["rel_mb"]), rescaled(signals["rel_mf"])
    return signals.assign(rel_max=np.maximum(mb, mf), rel_diff=mb - mf)


FAMILY = Model(
    arbitrate,
    parameters={
        "learning_rate": Parameter(0.01, 0.2, domain=UNIT),
        "inverse_temperature": Parameter(0.01, 0.5, domain=(0, math.inf), reward_power=-1),
        "spe_threshold": Parameter(0.3, 0.8, domain=UNIT),
        "abs_rpe_rate": Parameter(0.01, 0.35, domain=UNIT),
        "rpe_threshold": Parameter(2, 20, domain=(0, math.inf), reward_power=1),
        "mb_to_mf_rate": Parameter(0.11, 10, log=True, domain=(0.1001, math.inf)),
        "mf_to_mb_rate": Parameter(0.1, 10, log=True, domain=(0.0101, math.inf)),
        "habit_weight": Parameter(0.01, 6),
        "habit_rate": Parameter(0.02, 0.9, domain=UNIT),
        "weight": Parameter(0, 1, domain=UNIT),
        "weight_specific": Parameter(0, 1, domain=UNIT),
        "weight_flexible": Parameter(0, 1, domain=UNIT),
    },
    signals={
        "spe": "State prediction error: 1 − T(s,a,s')",
        "rpe": "Reward prediction error of the model-free learner",
        "rel_mb": "Reliability of the model-based learner",
        "rel_mf": "Reliability of the model-free learner",
        "rel_max": "The larger reliability, after each is centred and divided by its range",
        "rel_diff": "rel_mb − rel_mf, after each is centred and divided by its range",
        "q_mb": "Model-based value of the chosen action",
        "q_mf": "Model-free value of the chosen action",
        "q_diff": "Arbitrated value of the chosen action less that of the unchosen",
        "p_mb": "Weight of the model-based learner",
        "spe_uncertainty": "Posterior variance of the probability of a zero SPE",
        "abs_rpe_estimate": "Running mean of the absolute RPE",
    },
    internal={"control": DYNAMIC, "dual_bayes": False, "cued": True},
    inputs=layered_task,
    derive=compare_reliabilities,
    reward_range=40,
    reference="Lee, Shimojo and O'Doherty 2014. Neuron 81:687",
)

LEARNING = ["learning_rate", "inverse_temperature"]
LEARNER_SIGNALS = ["spe", "rpe", "q_mb", "q_mf", "q_diff"]


def _arbitrator(name: str, control: int, dual_bayes: bool = False, cued: bool = True) -> Model:
    has_habit = name.endswith("-habit")
    return FAMILY.member(
        name,
        [*LEARNING, "spe_threshold", "rpe_threshold" if dual_bayes else "abs_rpe_rate"]
        + ["mb_to_mf_rate", "mf_to_mb_rate"] * (control == DYNAMIC)
        + ["habit_weight", "habit_rate"] * has_habit,
        [signal for signal in FAMILY.signals if not (dual_bayes and signal == "abs_rpe_estimate")],
        control=control,
        dual_bayes=dual_bayes,
        cued=cued,
        **({} if has_habit else {"habit_weight": 0}),
    )


def _mixture(name: str, weights: list[str], signals: list[str], **switches: float) -> Model:
    switches = {"control": FIXED, "cued": False, "habit_weight": 0, **switches}
    return FAMILY.member(name, LEARNING + weights, signals, **switches)


MODELS = [
    *(
        _arbitrator(f"{kind}-{rule}", control, dual_bayes=kind == "dualBayesArb")
        for kind in ("mixedArb", "dualBayesArb")
        for rule, control in (("dynamic", DYNAMIC), ("reliability", RELIABILITY), ("mean", MEAN))
    ),
    _arbitrator("mixedArb-dynamic-nocue", DYNAMIC, cued=False),
    _arbitrator("mixedArb-dynamic-habit", DYNAMIC),
    _mixture("mb", [], ["spe", "q_mb", "q_diff"], weight=1),
    _mixture("mf", [], ["rpe", "q_mf", "q_diff"], weight=0),
    _mixture("fixed-weight", ["weight"], LEARNER_SIGNALS),
    _mixture(
        "cue-weight",
        ["weight_specific", "weight_flexible"],
        [*LEARNER_SIGNALS, "p_mb"],
        control=CUE,
        cued=True,
    ),
]
