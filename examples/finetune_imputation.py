"""Imputation with Trainer: hide known values, and learn to put them back.

python examples/finetune_imputation.py ETTh1.csv --mask-ratio 0.375
"""

import argparse
from pathlib import Path

from transformers import Trainer, TrainingArguments

from symtime_hf import ImputationWindows, SymTimeForImputation, read_table
from symtime_hf.evaluation import metrics

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", default=Path(__file__).parent / "data" / "co2.csv")
parser.add_argument("--length", type=int, default=96, help="steps in a window")
parser.add_argument("--mask-ratio", type=float, default=0.25)
parser.add_argument("--head", default="quantile", help='"decomposition" is the paper\'s')
parser.add_argument("--model", default="symtime-base")
parser.add_argument("--steps", type=int, default=200)
parser.add_argument("--output", default="runs/imputation")
args = parser.parse_args()

# Single points are hidden, as in the paper; add longer runs to `gap_lengths` if your gaps are outages.
windows = ImputationWindows(
    read_table(args.file), args.length, mask_ratio=args.mask_ratio, gap_lengths=[1], by_channel=True
)
train, validation, test = windows.split(0.1, 0.2, stride=args.length // 2)

model = SymTimeForImputation.from_pretrained(args.model, head=args.head, context_length=args.length)


def compute_metrics(result):
    """The labels are NaN wherever nothing was hidden, so only the gaps are scored."""
    return {metric.__name__: metric(result.label_ids, result.predictions) for metric in (metrics.mse, metrics.mae)}


trainer = Trainer(
    model,
    TrainingArguments(
        args.output,
        max_steps=args.steps,
        learning_rate=1e-4,
        per_device_train_batch_size=32,
        eval_strategy="steps",
        eval_steps=0.2,  # a share of the run
        save_steps=0.2,
        save_total_limit=1,
        load_best_model_at_end=True,
    ),
    train_dataset=train,
    eval_dataset=validation,
    compute_metrics=compute_metrics,
)
before = trainer.predict(test).metrics
trainer.train()
after = trainer.predict(test).metrics
trainer.save_model()
for name in ("test_mse", "test_mae"):
    print(f"{name}: {before[name]:.4g} before, {after[name]:.4g} after")
