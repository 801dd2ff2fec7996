# Bandits with any number of arms. See docs/templates/bandit.md.
task: bandit
model: rescorla-wagner
compare: [rescorla-wagner-asymmetric, rescorla-wagner-kernel, pearce-hall]

paradigm:
  families: [bandit]
  steps: [choice, outcome]
  actions: ["1", "2", "3"]
  options:
    drift: 0.08 # of each reward probability a trial, in simulations

glms:
  main:
    conditions:
      choice:
        where: {trial_type: choice, event_status: ok}
        impulses: true
        modulators: [q_chosen]
      outcome:
        where: {trial_type: outcome, event_status: ok}
        duration: 0
        modulators: [rpe]
        beyond: {rpe: reward}
        derivatives: [reward]
      missed:
        where: {event_status: missed}

rois:
  striatum_L: {center: [-14, 8, -8], radius: 6}
  striatum_R: {center: [14, 8, -8], radius: 6}
  vmPFC: {center: [4, 40, -6], radius: 8}

simulation:
  trials: 70
  parameters: {learning_rate: 0.35, inverse_temperature: 5}
  effects:
    - {column: rpe, rois: [striatum_L, striatum_R], size: 0.6}
    - {column: q_chosen, rois: [vmPFC], size: 0.6}

demo:
  group: {permutations: 255}
