# The two-step task of Daw et al. (2011). See docs/templates/two_step.md.
task: twostep
model: hybrid
compare: [mb, mf, mixedArb-dynamic]

paradigm:
  families: [two_step, arbitration]
  steps: [choice1, choice2, outcome]
  actions: [a, b]
  layers: [[s1], [s2, s3], [win, loss]]
  worth: {win: 1, loss: 0}
  successors:
    s1: {a: [s2, s3], b: [s3, s2]}
  skip_incomplete_trials: true
  options:
    common: 0.7 # probability of the first successor
    drift: 0.025 # of each reward probability a trial, in simulations

fit:
  bounds:
    learning_rate: [0, 1] # for the arbitration models too

glms:
  main:
    conditions:
      transition:
        where: {trial_type: [choice2, outcome], event_status: ok}
        duration: 0
        kinds: trial_type
        modulators: [rpe, rpe_difference]
        beyond: {rpe: reward}
        derivatives: [reward]
      choice:
        where: {trial_type: [choice1, choice2], event_status: ok}
        kinds: trial_type
        impulses: true
        modulators: [q_diff]
      missed:
        where: {event_status: missed}

rois:
  striatum_L: {center: [-14, 8, -8], radius: 6}
  striatum_R: {center: [14, 8, -8], radius: 6}
  vmPFC: {center: [4, 40, -6], radius: 8}

simulation:
  trials: 60
  parameters: {inverse_temperature: 5, learning_rate: 0.5, eligibility: 0.6, stickiness: 0.15}
  effects:
    - {column: rpe, rois: [striatum_L, striatum_R], size: 0.6}
    - {column: rpe_difference, rois: [striatum_L, striatum_R], size: 0.3}
    - {column: q_diff, rois: [vmPFC], size: 0.6}

demo:
  fit: {bounds: {stickiness: [-0.3, 0.6]}}
  group: {permutations: 255}
