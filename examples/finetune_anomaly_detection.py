"""Anomaly detection with Trainer: learn what is normal and, from any labels, what is not; then flag the rest.

    python examples/finetune_anomaly_detection.py pump.csv --label-column anomaly

Labels are optional. Without a file, three faults are put into the end of the carbon dioxide series.
"""

import argparse
from pathlib import Path

from transformers import Trainer, TrainingArguments

from symtime_hf import AnomalyWindows, SymTimeForAnomalyDetection, read_table
from symtime_hf.evaluation import metrics

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?")
parser.add_argument("--label-column", help="1 at known anomalies, and 0 at normal steps")
parser.add_argument("--length", type=int, default=128, help="steps in a window")
parser.add_argument("--head", default="quantile", help='"decomposition" is the paper\'s')
parser.add_argument("--model", default="symtime-base")
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--output", default="runs/anomaly-detection")
args = parser.parse_args()

table = read_table(args.file or Path(__file__).parent / "data" / "co2.csv")
if not args.file:
    args.label_column, table["fault"] = "fault", table.index.isin([430, 470, 500])
    table["co2_ppm"] += 4 * table["fault"]

# The held-out windows do not overlap, so each step is scored once.
windows = AnomalyWindows(table, args.length, label_column=args.label_column)
train, validation, test = windows.split(0.2, 0.25, stride=args.length)

model = SymTimeForAnomalyDetection.from_pretrained(args.model, head=args.head, context_length=args.length)

trainer = Trainer(
    model,
    TrainingArguments(
        args.output,
        max_steps=args.steps,
        learning_rate=1e-4,
        eval_strategy="steps",
        eval_steps=0.2,  # a share of the run
        save_steps=0.2,
        save_total_limit=1,
        load_best_model_at_end=True,
    ),
    train_dataset=train,
    eval_dataset=validation,
)
trainer.train()
trainer.save_model()

scores, labels, _ = trainer.predict(test)
print(f"test_flags: {(scores > 1).sum()} steps score above 1")
if args.label_column:
    print(f"test_f1: {metrics.f1(labels, scores > 1):.4g}")
    print(f"test_average_precision: {metrics.average_precision(labels, scores):.4g}")
