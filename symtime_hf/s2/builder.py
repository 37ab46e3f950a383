"""S² as a `datasets` builder.

Current releases of `datasets` do not run dataset scripts, so `load_dataset` cannot open this file. Call
`load_s2`, or use `S2Builder` directly; both need the `symtime-hf` package.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import datasets
import pyarrow as pa
from datasets.builder import Key

from symtime_hf.checks import choice, whole_number
from symtime_hf.s2.generator import PRESETS, S2Generator
from symtime_hf.s2.rows import FORMAT_VERSION, SCHEMA, SPLITS, chunks, fingerprint, tables

DEFAULT_PAIRS = {"train": 10_000, "validation": 1_000, "test": 1_000}

# `datasets` gives each rank its own shards only if their number divides evenly. This is 2**6 * 3 * 5 * 7.
MAX_SHARDS = 6720


@dataclass
class S2Config(datasets.BuilderConfig):
    """`name` is the preset, `pairs` the size of each split, and `settings` the other arguments of `S2Generator`."""

    pairs: dict[str, int] = field(default_factory=DEFAULT_PAIRS.copy)
    settings: dict[str, Any] = field(default_factory=dict)

    def create_config_id(self, config_kwargs: dict[str, Any], custom_features: Any = None) -> str:
        # The cache key would otherwise stay the same when the generator changes, and serve stale rows.
        generator = S2Generator(self.name, **self.settings)
        key = {"pairs": self.pairs, "settings": generator.settings, "fingerprint": fingerprint(generator)}
        return super().create_config_id(key, custom_features)


class S2Builder(datasets.ArrowBasedBuilder):
    """Series-symbol pairs, with one configuration for each preset and disjoint train, validation and test splits."""

    BUILDER_CONFIG_CLASS = S2Config
    BUILDER_CONFIGS: ClassVar = [S2Config(name=preset, version=f"{FORMAT_VERSION}.0.0") for preset in PRESETS]
    DEFAULT_CONFIG_NAME = "paper"

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(
            description="Synthetic time series paired with the formulas that made them.",
            features=datasets.Features.from_arrow_schema(SCHEMA),
        )

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        splits = []
        for split, pairs in self.config.pairs.items():
            indices = SPLITS[choice("split", split, SPLITS)]
            indices = indices[: whole_number("pairs", pairs, 1, len(indices))]
            shards = list(chunks(indices, max(64, -(-len(indices) // MAX_SHARDS))))
            splits.append(datasets.SplitGenerator(split, gen_kwargs={"shards": shards}))
        return splits

    def _generate_tables(self, shards: list[range]) -> Iterator[tuple[Key, pa.Table]]:
        generator = S2Generator(self.config.name, **self.config.settings)
        for shard, indices in enumerate(shards):
            for number, table in enumerate(tables(generator, indices)):
                yield Key(shard, number), table


def load_s2(
    preset: str = "paper",
    split: str = "train",
    pairs: int | None = None,
    *,
    streaming: bool = False,
    num_proc: int | None = None,
    cache_dir: str | Path | None = None,
    **settings: Any,
) -> datasets.Dataset | datasets.IterableDataset:
    """One split of S² as a Hugging Face dataset.

    Args:
        preset: `paper`, `world` or `dynamics`.
        split: `train`, `validation` or `test`.
        pairs: The number of rows. By default a stream is endless, and a `Dataset` has 10,000 for training
            and 1,000 otherwise.
        streaming: Return an `IterableDataset` that makes rows as they are read. It divides itself among a
            `DataLoader`'s workers, and among ranks with `split_dataset_by_node`.
        num_proc: Processes that make a `Dataset`. The rows do not depend on it.
        cache_dir: Where a `Dataset` is kept; by default the cache of `datasets`.
        settings: Further arguments of `S2Generator`, such as `length` and `seed`.
    """
    choice("split", split, SPLITS)
    if pairs is None:
        pairs = len(SPLITS[split]) if streaming else DEFAULT_PAIRS[split]
    settings = S2Generator(preset, **settings).settings
    builder = S2Builder(
        cache_dir=cache_dir, config_name=settings.pop("preset"), pairs={split: pairs}, settings=settings
    )
    if streaming:
        return builder.as_streaming_dataset(split)
    builder.download_and_prepare(num_proc=num_proc)
    return builder.as_dataset(split)
