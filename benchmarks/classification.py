"""Accuracy and time of classifiers on UCR and UEA sets, recorded in results/classification.csv.

    python benchmarks/classification.py DATA symtime-base multirocket-hydra
    python benchmarks/classification.py DATA runs/checkpoint --encoder-alone

A model is a checkpoint, "untrained", or a peer from aeon (pip install aeon). With --encoder-alone, the figure is the
leave-one-out accuracy on the training parts of a ridge fit to the frozen encoder's features; it is only printed.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import cases
import contenders
import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from symtime_hf import LabelledSeries, SymTimeClassifier
from symtime_hf.evaluation import metrics
from symtime_hf.inference.embed import map_channels
from symtime_hf.models.features.outline import OUTLINE_DEPTH, outline
from symtime_hf.models.layers.ridge import leave_one_out

RESULTS = Path(__file__).parent / "results" / "classification.csv"
PEERS = {"multirocket-hydra": "MultiRocketHydraClassifier", "minirocket": "MiniRocketClassifier"}


def classifier(name: str) -> Callable:
    """Training series, their labels and test series to predicted labels."""
    if name not in PEERS:
        model = contenders.symtime(name).model
        return lambda train, labels, test: SymTimeClassifier(model).fit(train, labels).predict(test)
    from aeon.classification import convolution_based

    def classify(train: list[np.ndarray], labels: np.ndarray, test: list[np.ndarray]) -> np.ndarray:
        steps = np.arange(max(map(len, train + test)))  # a short series repeats its last value
        cube = np.stack([x.reshape(len(x), -1)[np.minimum(steps, len(x) - 1)].T for x in train + test])
        peer = getattr(convolution_based, PEERS[name])(random_state=0, n_jobs=torch.get_num_threads())
        return peer.fit(cube[: len(train)], labels).predict(cube[len(train) :])

    return classify


def score(name: str, tasks: list[tuple]) -> pd.DataFrame:
    classify, rng, rows = classifier(name), np.random.default_rng(0), []
    for channels in (1, 2):  # the peers compile their code on first use, which is not timed
        noise = list(rng.normal(size=(8, 32, channels)))
        classify(noise, np.arange(8) % 2, noise)
    for dataset, train, (series, labels) in tasks:
        started = time.process_time()
        accuracy = metrics.accuracy(labels, classify(*train, series))
        rows.append((name, dataset, round(accuracy, 4), round(time.process_time() - started, 2)))
    return pd.DataFrame(rows, columns=["model", "dataset", "accuracy", "cpu_seconds"])


def encoder_alone(name: str, tasks: list[tuple], depth: int) -> float:
    backbone, accuracies = contenders.symtime(name).model.base_model, []
    for _, (series, labels), _ in tasks:
        series, codes = [x.reshape(len(x), -1) for x in series], torch.tensor(LabelledSeries(series, labels).labels)
        length = 128 if series[0].shape[1] == 1 else 64
        outlines = map_channels(lambda rows, n=length: outline(backbone, rows, n, depth)[0], series, backbone.device)
        features = torch.tensor(outlines).flatten(1)
        spread = features.std(0) + 0.05 * features.std(0).mean()
        standard = (features - features.mean(0)) / spread / features.shape[1] ** 0.5
        accuracies.append(metrics.accuracy(codes, leave_one_out(standard, F.one_hot(codes).float()).held_out.argmax(1)))
    return float(np.mean(accuracies))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--encoder-alone", action="store_true")
    parser.add_argument("--depth", type=int, default=OUTLINE_DEPTH, help="layers that --encoder-alone reads")
    args = parser.parse_args()
    tasks = list(cases.classes(args.data))
    for name in args.models:
        if args.encoder_alone:
            print(f"{name}: {encoder_alone(name, tasks, args.depth):.4f}", flush=True)
            continue
        table = score(name, tasks)
        print(f"{name}: accuracy {table.accuracy.mean():.4f} in {table.cpu_seconds.sum():.0f} s", flush=True)
        if RESULTS.exists():
            table = pd.concat([pd.read_csv(RESULTS), table]).drop_duplicates(["model", "dataset"], keep="last")
        table.sort_values(["model", "dataset"]).to_csv(RESULTS, index=False)


if __name__ == "__main__":
    main()
