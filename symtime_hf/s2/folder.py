"""A folder of Parquet shards: its layout, and reading pairs back from it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from symtime_hf.checks import choice, whole_number
from symtime_hf.s2.generator import Pair
from symtime_hf.s2.rows import SPLITS, check_format, chunks, pair_from_row

MANIFEST = "s2.json"
SHARDS = "data"


@dataclass(frozen=True)
class Manifest:
    """What a folder holds once it is complete."""

    format_version: int
    settings: dict[str, Any]
    fingerprint: str
    pairs: dict[str, int]
    pairs_per_shard: int
    pairs_per_row_group: int

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if not path.is_file():
            raise FileNotFoundError(f"{folder} has no {MANIFEST}: give a folder written by `symtime generate`")
        try:
            fields = json.loads(path.read_bytes())
            check_format(fields["format_version"], str(folder))
            return cls(**fields)
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged ({error}): generate the dataset again in a new folder") from None

    def shard_name(self, split: str, number: str) -> str:
        # The total in the name keeps the shards of a dataset of another size, in the same repository, apart.
        return f"{SHARDS}/{split}-{number}-of-{-(-self.pairs[split] // self.pairs_per_shard):05}.parquet"

    def shards(self, split: str) -> dict[str, range]:
        """Each shard's path inside the folder, and the indices of its pairs."""
        runs = chunks(SPLITS[split][: self.pairs[split]], self.pairs_per_shard)
        return {self.shard_name(split, f"{number:05}"): indices for number, indices in enumerate(runs)}


class S2Folder:
    """One split of a folder written by `symtime generate`, read as pairs.

    It holds one row group of a few megabytes at a time, so consecutive indices are the quick way through.
    """

    def __init__(self, path: str | Path, split: str = "train") -> None:
        self.path = Path(path)
        self._manifest = manifest = Manifest.read(self.path)
        self._size = manifest.pairs[choice("split", split, manifest.pairs)]
        self._shards = [self.path / name for name in manifest.shards(split)]
        if missing := sum(not shard.is_file() for shard in self._shards):
            raise ValueError(f"{path} lacks {missing} shard(s): run the same `symtime generate` command to finish it")
        self.settings = manifest.settings
        self.length: int = manifest.settings["length"]
        self._held: tuple[tuple[int, int], pa.Table] | None = None

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Pair]:
        return map(self.pair, range(len(self)))

    def pair(self, index: int) -> Pair:
        """Row `index` of the split."""
        shard, offset = divmod(whole_number("index", index, 0, len(self) - 1), self._manifest.pairs_per_shard)
        group, offset = divmod(offset, self._manifest.pairs_per_row_group)
        held = self._held
        if held is None or held[0] != (shard, group):
            held = self._held = (shard, group), self._read(self._shards[shard], group)
        row = {name: held[1][name][offset] for name in held[1].column_names}
        return pair_from_row({k: v.values.to_numpy() if k in ("x", "y") else v.as_py() for k, v in row.items()})

    @staticmethod
    def _read(shard: Path, group: int) -> pa.Table:
        try:
            with pq.ParquetFile(shard, page_checksum_verification=True) as file:
                return file.read_row_group(group, use_threads=False)
        except (pa.ArrowException, OSError) as error:
            cause = str(error).splitlines()[0]
            raise OSError(f"cannot read {shard} ({cause}): delete it and run `symtime generate` again") from error
