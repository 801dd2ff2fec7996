# A Snakemake profile for SLURM: snakemake --profile slurm
# Each job's threads, memory and run time come from the study's own sizes.
executor: slurm
jobs: 100 # at a time
max-threads: 8
latency-wait: 60
# default-resources:
#   slurm_partition: normal
#   slurm_account: mylab

# For a cluster without accounting (its MinJobAge must be 120 s or more):
# slurm-status-command: squeue
# slurm-no-account: true
