"""Classification with Trainer. Without a file, it tells three noisy waveforms apart.

python examples/finetune_classification.py Epilepsy_TRAIN.ts --test Epilepsy_TEST.ts
"""

import argparse

import numpy as np
from transformers import Trainer, TrainingArguments

from symtime_hf import LabelledSeries, SymTimeForClassification, WindowCollator, read_table
from symtime_hf.evaluation import metrics

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?", help="a .ts or UCR file, or a table with a column of labels")
parser.add_argument("--test", help="another such file; by default a share of the first")
parser.add_argument("--model", default="symtime-base")
parser.add_argument("--steps", type=int, default=50)
parser.add_argument("--output", default="runs/classification")
args = parser.parse_args()

if args.file:
    cases = LabelledSeries(read_table(args.file, cases=True))
else:
    rng = np.random.default_rng(0)
    shapes = {"sine": np.sin, "square": lambda t: np.sign(np.sin(t)), "sawtooth": lambda t: t / np.pi % 2 - 1}
    names = list(shapes) * 60
    phases = [np.arange(rng.integers(80, 128)) / rng.uniform(2, 5) + rng.uniform(0, 7) for _ in names]
    cases = LabelledSeries(
        [shapes[n](t) + rng.normal(0, 0.2, len(t)) for n, t in zip(names, phases, strict=True)], names
    )

# The checkpoint is chosen on series cut from the training set, never on the test set.
if args.test:
    test = LabelledSeries(read_table(args.test, cases=True), classes=cases.classes)
else:
    cases, test = cases.split(0.2)
train, validation = cases.split(0.2)

# `fit` sets the head in closed form, with the label names and the channels. Tuning starts from that result.
model = SymTimeForClassification.from_pretrained(args.model).fit(train)

trainer = Trainer(
    model,
    TrainingArguments(
        args.output,
        max_steps=args.steps,
        learning_rate=1e-4,
        warmup_steps=0.1,
        per_device_train_batch_size=16,
        eval_strategy="steps",
        eval_steps=0.2,  # a share of the run
        save_steps=0.2,
        save_total_limit=1,
        load_best_model_at_end=True,
    ),
    train_dataset=train,
    eval_dataset=validation,
    data_collator=WindowCollator(),  # pads a batch only to its longest series
    compute_metrics=lambda result: {"accuracy": metrics.accuracy(result.label_ids, result.predictions.argmax(-1))},
)
trainer.train()
trainer.save_model()
print(f"test_accuracy: {trainer.predict(test).metrics['test_accuracy']:.4g}")
