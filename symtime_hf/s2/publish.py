"""Writing S² to a folder that `datasets.load_dataset` opens, and pushing that folder to the Hub."""

import json
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from importlib.resources import files
from pathlib import Path
from string import Template

import pyarrow.parquet as pq
from huggingface_hub import DatasetCardData, HfApi
from tqdm.auto import tqdm

from symtime_hf.checks import whole_number
from symtime_hf.hub.repositories import open_repository
from symtime_hf.s2.folder import MANIFEST, SHARDS, Manifest, S2Folder
from symtime_hf.s2.generator import S2Generator
from symtime_hf.s2.rows import FORMAT_VERSION, SCHEMA, SPLITS, fingerprint, rows_per_table, tables
from symtime_hf.storage import atomic, claim, contents

STEPS_PER_SHARD = 2**21  # about 90 MB
MAX_SHARDS = 99_999
CARD = "README.md"
SCRIPT = "scripts/builder.py"  # At the top, `load_dataset` would refuse a folder that has the script's name.


def write_folder(
    generator: S2Generator,
    path: str | Path,
    pairs: int,
    *,
    holdout_pairs: int = 0,
    pairs_per_shard: int | None = None,
    workers: int = 1,
    progress: bool = True,
) -> None:
    """Write Parquet shards, a dataset card and the builder script. The same call resumes an interrupted one.

    Args:
        generator: The source of the pairs.
        path: A new or empty folder, or one that the same call began. It is refused while another call writes to it.
        pairs: Rows in the train split.
        holdout_pairs: Rows in each of the validation and test splits.
        pairs_per_shard: By default, as many as make about 90 MB.
        workers: Processes to use. The files do not depend on it. Each imports the script that started it.
        progress: Show a progress bar on standard error.
    """
    folder, workers = Path(path), whole_number("workers", workers, 1, 1024)
    if pairs_per_shard is None:
        pairs_per_shard = max(1, STEPS_PER_SHARD // generator.length)
    pairs_per_shard = whole_number("pairs_per_shard", pairs_per_shard, 1, 2**40)
    sizes = dict.fromkeys(SPLITS, whole_number("holdout_pairs", holdout_pairs, 0, MAX_SHARDS * pairs_per_shard))
    sizes["train"] = whole_number("pairs", pairs, 1, MAX_SHARDS * pairs_per_shard)
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        settings=generator.settings,
        fingerprint=fingerprint(generator),
        pairs={split: size for split, size in sizes.items() if size},
        pairs_per_shard=pairs_per_shard,
        pairs_per_row_group=rows_per_table(generator.length),
    )
    shards = {folder / name: indices for split in manifest.pairs for name, indices in manifest.shards(split).items()}
    with claim(folder):
        missing = {shard: indices for shard, indices in shards.items() if not shard.exists()}
        _check_folder(folder, manifest, resuming=bool(missing))
        total = sum(manifest.pairs.values())
        done = total - sum(map(len, missing.values()))
        try:
            _write_description(folder, manifest, generator)
            with claim(folder / SHARDS), tqdm(total=total, initial=done, unit="pair", disable=not progress) as bar:
                for count in _write_shards(generator, missing, workers):
                    bar.update(count)
        except OSError as error:
            raise OSError(f"{error}: put that right, then repeat the command to resume") from error


def _check_folder(folder: Path, manifest: Manifest, resuming: bool) -> None:
    """Refuse to write among other files, or to mix the shards of two different datasets."""
    if not (folder / MANIFEST).exists():
        if contents(folder):
            raise ValueError(f"{folder} exists and is neither empty nor an S² dataset: choose a new folder")
        return
    found = Manifest.read(folder)
    old, new = ({**m.settings, "pairs": m.pairs, "pairs_per_shard": m.pairs_per_shard} for m in (found, manifest))
    for name, value in new.items():
        if old.get(name) != value:
            raise ValueError(
                f"{folder} holds a dataset with {name}={old.get(name)}, not {value}: "
                "repeat its settings to resume it, or choose a new folder"
            )
    if resuming and found != manifest:
        raise ValueError(f"{folder} was begun by another version of the generator: choose a new folder")


def _write_description(folder: Path, manifest: Manifest, generator: S2Generator) -> None:
    """These come before the shards: the card's row counts make `load_dataset` refuse an unfinished folder."""
    preset, package = manifest.settings["preset"], files(__package__)
    data_files = [{"split": split, "path": manifest.shard_name(split, "*")} for split in manifest.pairs]
    sample = next(tables(generator, range(6)))  # `datasets` wants a size in bytes, but checks only the rows.
    splits = [
        {"name": split, "num_bytes": size * sample.nbytes // len(sample), "num_examples": size}
        for split, size in manifest.pairs.items()
    ]
    metadata = DatasetCardData(
        pretty_name=f"S² series-symbol pairs ({preset})",
        task_categories=["time-series-forecasting"],
        tags=["synthetic", "time-series", "symbolic-regression", "symtime"],
        configs=[{"config_name": preset, "default": True, "data_files": data_files}],
        dataset_info={"config_name": preset, "splits": splits},
    )
    card = Template((package / "dataset_card.md").read_text("utf-8")).substitute(
        metadata=metadata.to_yaml(),
        sizes=", ".join(f"{size:,} in `{split}`" for split, size in manifest.pairs.items()),
        settings=json.dumps(manifest.settings),
        **{name: manifest.settings[name] for name in ("preset", "length")},
    )
    script = (package / "builder.py").read_text("utf-8")
    for name, text in {MANIFEST: json.dumps(asdict(manifest), indent=2), CARD: card, SCRIPT: script}.items():
        if not (folder / name).exists():  # The user may have added to the card.
            with claim((folder / name).parent), atomic(folder / name) as scratch:
                scratch.write_bytes(text.encode())


def _write_shard(generator: S2Generator, path: Path, indices: range) -> int:
    # The series are noise to a compressor, so only the other columns are worth its time.
    columns = [f"{field.name}.list.element" if field.type.num_fields else field.name for field in SCHEMA]
    compression = {column: "none" if column.startswith(("x.", "y.")) else "zstd" for column in columns}
    options = {"use_dictionary": False, "write_statistics": ["index"], "write_page_checksum": True}
    with atomic(path) as scratch, pq.ParquetWriter(scratch, SCHEMA, compression=compression, **options) as writer:
        for table in tables(generator, indices):
            writer.write_table(table)
    return len(indices)


def _write_shards(generator: S2Generator, shards: dict[Path, range], workers: int) -> Iterator[int]:
    """Yield each shard's number of pairs once it is written."""
    write, workers = partial(_write_shard, generator), min(workers, len(shards))
    if workers <= 1:
        yield from map(write, shards, shards.values())
        return
    with ProcessPoolExecutor(workers, initializer=_tie_to_parent) as pool:
        try:
            yield from pool.map(write, shards, shards.values())
        except BrokenProcessPool as error:
            causes = 'it ran out of memory, or the script does its work outside `if __name__ == "__main__":`'
            raise OSError(f"a worker ended early; {causes}") from error


def _tie_to_parent() -> None:
    """End this worker on Ctrl-C or when its parent is killed, rather than let it write on beside a resumed run."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=wait, daemon=True).start()


def push_folder(path: str | Path, repo_id: str, *, private: bool | None = None, token: str | None = None) -> str:
    """Publish a finished folder as the dataset `repo_id`, and return its address. Other files in it stay behind."""
    manifest = Manifest.read(Path(path))
    for split in manifest.pairs:
        S2Folder(path, split)  # raises if a shard is missing
    own_files = [MANIFEST, CARD, SCRIPT, *(manifest.shard_name(split, "*") for split in manifest.pairs)]
    api = HfApi(token=token)
    try:
        url = open_repository(api, repo_id, private, "dataset")
        api.upload_folder(repo_id=url.repo_id, repo_type="dataset", folder_path=path, allow_patterns=own_files)
    except Exception as error:  # The client raises its own errors, its transport's and plain RuntimeErrors.
        cause = " ".join(str(error).split())
        raise OSError(
            f"cannot push to {repo_id} ({cause}): check the name, the connection and `hf auth login`, "
            f"then repeat the command; {path} is complete"
        ) from error
    return str(url)
