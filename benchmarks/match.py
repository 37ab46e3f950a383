"""How often `match` puts the true formula first among 100, on fresh pairs of one input.

python benchmarks/match.py symtime-base symtime-small > benchmarks/results/match.csv
"""

import argparse
import time

import numpy as np

from symtime_hf import SymTimePipeline, __version__
from symtime_hf.s2 import Pair, S2Generator

CANDIDATES = 100


def groups(preset: str, length: int, seed: int, count: int) -> list[list[Pair]]:
    """Pairs with different formulas. Each is a case, and the others' formulas are its rivals."""
    pairs: dict[str, Pair] = {}
    stream = iter(S2Generator(preset, length, seed, num_inputs=1, num_outputs=1))
    while len(pairs) < count * CANDIDATES:
        pair = next(stream)
        pairs.setdefault(str(pair.formulas[0]), pair)
    return [list(pairs.values())[first::count] for first in range(count)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--seed", type=int, default=2025, help="one that pre-training did not use")
    parser.add_argument("--groups", type=int, default=5, help="of 100 cases each")
    parser.add_argument("--length", type=int, default=256)
    parser.add_argument("--noise", type=float, nargs="+", default=[0, 0.1, 0.3], help="over y's standard deviation")
    args = parser.parse_args()
    print("model,preset,noise,cases,first,top_5,ms_per_case,length,seed,version")
    for name in args.models:
        pipe = SymTimePipeline.from_pretrained(name)
        for preset in ("paper", "world"):
            for noise in args.noise:
                rng, ranks, started = np.random.default_rng(args.seed), [], time.process_time()
                for group in groups(preset, args.length, args.seed, args.groups):
                    formulas = [pair.formulas[0] for pair in group]
                    for true, pair in enumerate(group):
                        y = pair.y + noise * pair.y.std() * rng.standard_normal(pair.y.shape)
                        scores = pipe.match(pair.x, y, formulas)
                        ranks.append(np.sum(scores >= scores[true]))  # a tie counts against us
                cost = 1000 * (time.process_time() - started) / len(ranks)
                shares = ",".join(f"{np.mean(np.array(ranks) <= rank):.3f}" for rank in (1, 5))
                print(
                    name, preset, noise, len(ranks), shares, f"{cost:.0f}", args.length, args.seed, __version__, sep=","
                )


if __name__ == "__main__":
    main()
