"""Long-term forecasting with Trainer: a long context, a long horizon, MSE and MAE.

python examples/finetune_long_term.py ETTh1.csv --horizon 96
"""

import argparse
from pathlib import Path

from transformers import EarlyStoppingCallback, Trainer, TrainingArguments

from symtime_hf import ForecastWindows, SymTimeForForecasting, read_table
from symtime_hf.evaluation import metrics

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", default=Path(__file__).parent / "data" / "co2.csv")
parser.add_argument("--horizon", type=int, default=48)
parser.add_argument("--context-length", type=int, default=512)
parser.add_argument("--head", default="quantile", help='"decomposition" is the paper\'s')
parser.add_argument("--model", default="symtime-base")
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--output", default="runs/long-term")
args = parser.parse_args()

# The parts follow each other in time. Each channel is an example of its own, so a wide table costs no more memory.
windows = ForecastWindows(read_table(args.file), args.context_length, args.horizon, by_channel=True)
train, validation, test = windows.split(0.1, 0.2, stride=args.horizon // 4 + 1)

model = SymTimeForForecasting.from_pretrained(
    args.model, prediction_length=args.horizon, context_length=args.context_length, head=args.head
)


def compute_metrics(result):
    """In the file's units. Missing targets are NaN, and count in neither."""
    return {metric.__name__: metric(result.label_ids, result.predictions) for metric in (metrics.mse, metrics.mae)}


trainer = Trainer(
    model,
    TrainingArguments(
        args.output,
        max_steps=args.steps,
        learning_rate=1e-4,
        per_device_train_batch_size=16,
        eval_strategy="steps",
        eval_steps=0.2,  # a share of the run
        save_steps=0.2,
        save_total_limit=1,
        load_best_model_at_end=True,
    ),
    train_dataset=train,
    eval_dataset=validation,
    compute_metrics=compute_metrics,
    callbacks=[EarlyStoppingCallback(early_stopping_patience=2)],
)
before = trainer.predict(test).metrics
trainer.train()
after = trainer.predict(test).metrics
trainer.save_model()
for name in ("test_mse", "test_mae"):
    print(f"{name}: {before[name]:.4g} before, {after[name]:.4g} after")
