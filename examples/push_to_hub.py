"""Fine-tune a forecaster, push it with its card, and load it back by its id.

    hf auth login
    python examples/push_to_hub.py demand.csv --horizon 48 --repo my-account/demand

Without --repo nothing is uploaded: the folder shows what would be.
"""

import argparse
from pathlib import Path

from symtime_hf import SymTimePipeline, read_table

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).parent / "data" / "co2.csv")
parser.add_argument("--horizon", type=int, default=12)
parser.add_argument("--repo", help="such as my-account/demand; a new repository is private")
parser.add_argument("--model", default="symtime-base")
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--output", default="runs/to-push")
args = parser.parse_args()

table = read_table(args.file)
pipe = SymTimePipeline.from_pretrained(args.model)
tuned = pipe.finetune(table, args.horizon, steps=args.steps, dataset=args.file.stem)

# The card gets the base model, the settings and the validation results. No row of the data is in it.
tuned.save_pretrained(args.output)
if args.repo:
    print(tuned.push_to_hub(args.repo, private=True).repo_url)

# The horizon travels with the weights.
print(SymTimePipeline.from_pretrained(args.repo or args.output).forecast(table))
