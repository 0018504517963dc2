#!/bin/sh
# One shard of the job array that `submit` starts. Options given to `submit` override these.
#SBATCH --job-name=gpugate
#SBATCH --gres=gpu:1
#SBATCH --time=60
# A shard that was killed leaves its report red, so running it again would be of no use.
#SBATCH --no-requeue
set -eu

archive=$1 lane=$2 shards=$3
export GPUGATE_OUTPUT="$4"
exec gpugate run --lane "$lane" -- --archive-file "$archive" --workspace-remap . \
    --partition "hash:$SLURM_ARRAY_TASK_ID/$shards" --no-fail-fast
