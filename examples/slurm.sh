#!/usr/bin/env bash
# A Ray cluster for one command: sbatch slurm.sh. This example has not been run.
# Submit it from an environment that has psiforge, in a folder that all nodes mount.
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=32
#SBATCH --time=2:00:00
#SBATCH --requeue
set -euo pipefail

RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_TOKEN RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
export PSIFORGE_HOME="$PWD/psiforge-runs"
head="$(hostname):6379"

ray start --head --port 6379 --num-cpus "$SLURM_CPUS_PER_TASK"
# Some versions of srun do not inherit --cpus-per-task, and would give each node's Ray one core.
srun --nodes $((SLURM_NNODES - 1)) --ntasks $((SLURM_NNODES - 1)) --exclude "$(hostname -s)" \
    --cpus-per-task "$SLURM_CPUS_PER_TASK" \
    ray start --address "$head" --num-cpus "$SLURM_CPUS_PER_TASK" --block &

# Work spreads to the other nodes as they join. After a time limit, the same command continues.
RAY_ADDRESS="$head" psiforge run --preset paper
