"""Short-term forecasting with Trainer, as in the M4 competition: series of any lengths, SMAPE, MASE and OWA.

python examples/finetune_short_term.py monthly-sales.csv --horizon 18 --season 12
"""

import argparse
from pathlib import Path

from transformers import Trainer, TrainingArguments

from symtime_hf import ForecastWindows, SymTimeForForecasting, WindowCollator, read_table
from symtime_hf.evaluation import metrics

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", default=Path(__file__).parent / "data" / "co2.csv")
parser.add_argument("--horizon", type=int, default=18)
parser.add_argument("--season", type=int, default=12, help="steps in a season, for MASE and OWA")
parser.add_argument("--model", default="symtime-base")
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--output", default="runs/short-term")
args = parser.parse_args()

# Each series' last horizon is the test, and the one before it chooses the checkpoint.
windows = ForecastWindows(read_table(args.file), 1024, args.horizon, by_channel=True)
train, validation, test = windows.split(args.horizon, args.horizon)

# The model reads the last 256 steps of a window; the scale of MASE comes from all of it.
model = SymTimeForForecasting.from_pretrained(
    args.model, prediction_length=args.horizon, context_length=256, loss="smape"
)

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
    data_collator=WindowCollator(),  # pads a batch only to its longest series
)
trainer.train()
trainer.save_model()

forecast, actual, _ = trainer.predict(test)
history = [window["past_values"] for window in test]
print(f"test_smape: {metrics.smape(actual, forecast):.4g}")
print(f"test_mase: {metrics.mase(actual, forecast, history, args.season):.4g}")
print(f"test_owa: {metrics.owa(actual, forecast, history, args.season):.4g} (Naive2 scores 1)")
