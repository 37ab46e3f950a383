"""Do the encoders learn the operators (section 4.5)? A linear probe's accuracy, and t-SNE before and after.

python benchmarks/operators.py symtime-base --plot docs/images/operators.png > benchmarks/results/operators.csv
"""

import argparse
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoTokenizer

from symtime_hf import SymTimeForPreTraining, __version__
from symtime_hf.models.configuration import locate
from symtime_hf.s2 import PAPER_OPERATORS, S2Generator
from symtime_hf.s2.operators import INV
from symtime_hf.training.pretraining.batches import PairCollator

EACH = 160  # pairs for each operator; half fit the probe and half score it
LABELS = np.repeat(PAPER_OPERATORS, EACH)
FIRST_SEED = 1000  # past those of pre-training


def pairs_with_one_operator(length: int, seed: int, in_order_of_x: bool) -> list:
    pairs = []
    for number, operator in enumerate(PAPER_OPERATORS):
        stream = S2Generator("paper", length, FIRST_SEED * (seed + 1) + number, 1, 1, operators=[operator])
        pairs += islice((pair for pair in stream if (pair.formulas[0].codes >= INV).sum() == 1), EACH)
    orders = [pair.x[:, 0].argsort() if in_order_of_x else slice(None) for pair in pairs]
    return [replace(pair, x=pair.x[order], y=pair.y[order]) for pair, order in zip(pairs, orders, strict=True)]


@torch.inference_mode()
def summaries(model: SymTimeForPreTraining, tokenizer, pairs: list) -> dict[str, np.ndarray]:
    """Each encoder's [CLS] states."""
    collate, series, symbols = PairCollator(model.config, tokenizer), [], []
    for first in range(0, len(pairs), 128):
        batch = collate(pairs[first : first + 128], unmasked=128)
        series.append(model.model.summarise_pairs(batch["past_values"], batch["channel_ids"]))
        symbols.append(model.symbols(batch["input_ids"], batch["attention_mask"])[1])
    return {"series": torch.cat(series).float().numpy(), "symbols": torch.cat(symbols).float().numpy()}


def probe(states: np.ndarray) -> float:
    regression = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=500))
    return regression.fit(states[::2], LABELS[::2]).score(states[1::2], LABELS[1::2])


def draw(path: str, states: dict[tuple[str, str], np.ndarray]) -> None:
    figure = Figure(figsize=(9, 8), layout="constrained")
    for axes, (encoder, stage) in zip(figure.subplots(2, 2).flat, sorted(states, key=lambda k: k[0]), strict=True):
        points = TSNE(random_state=0, max_iter=500).fit_transform(states[encoder, stage])
        axes.set_prop_cycle(color=[*TABLEAU_COLORS, "black"])
        for operator in PAPER_OPERATORS:
            axes.scatter(*points[operator == LABELS].T, s=5, label=operator)
        axes.set(title=f"{encoder} encoder, {stage} pre-training", xticks=[], yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=6, markerscale=3)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--plot", help="for the first seed")
    args = parser.parse_args()
    trained = SymTimeForPreTraining.from_pretrained(args.model)
    tokenizer = AutoTokenizer.from_pretrained(locate(args.model))
    print("model,encoder,stage,accuracy,seed,version")
    for seed in range(3):
        torch.manual_seed(seed)
        pairs, states = pairs_with_one_operator(80, seed, in_order_of_x=True), {}
        for stage, model in {"before": SymTimeForPreTraining(trained.config).eval(), "after": trained}.items():
            for encoder, values in summaries(model, tokenizer, pairs).items():
                states[encoder, stage] = values
                print(args.model, encoder, stage, f"{probe(values):.3f}", seed, __version__, sep=",", flush=True)
        if args.plot and seed == 0:
            draw(args.plot, states)


if __name__ == "__main__":
    main()
