#!/bin/bash
#SBATCH --job-name=train
#SBATCH --gres=gpu:1
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --comment="gpufleet: class=checkpointable checkpoint=/mnt/checkpoints/train signal=USR1"

# Submit this from the folder that holds train.py. The signal goes to job steps, so it is started with srun.
srun python3 train.py /mnt/checkpoints/train
