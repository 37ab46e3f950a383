"""Pre-training on several GPUs. Each process draws its own pairs, and the contrast sees those of all.

    accelerate launch --config_file examples/accelerate_multi_gpu.yaml examples/pretrain_multi_gpu.py \
        --recipe base --minutes 600 --workers 8

Run as a plain script, it trains the tiny recipe for two minutes on whatever device there is. Repeat a command that was
interrupted, and it resumes. `accelerate launch -m symtime_hf pretrain` does the same without a script.
"""

import argparse

from symtime_hf.training.pretrain import Budget, pretrain
from symtime_hf.training.recipe import RECIPES

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="?", help="a folder from `symtime generate`; by default fresh pairs at every step")
parser.add_argument("--recipe", default="tiny", choices=RECIPES)
parser.add_argument("--minutes", type=float, default=2)
parser.add_argument("--steps", type=int)
parser.add_argument("--workers", type=int, default=0, help="processes that make batches for each GPU")
parser.add_argument("--output", default="runs/pretraining")

if __name__ == "__main__":  # the workers may import this file
    args = parser.parse_args()
    # A recipe's batch sizes are for each process, so eight GPUs train on batches eight times as large.
    recipe = RECIPES[args.recipe].updated(**{"data": args.data} if args.data else {})
    progress = pretrain(recipe, args.output, Budget(minutes=args.minutes, steps=args.steps), workers=args.workers)
    print(f"{progress.patches:,} patches in {progress.steps:,} steps; the weights are in {args.output}/model")
