import errno
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import datasets
import numpy as np
import pytest
from datasets.distributed import split_dataset_by_node

from symtime_hf.s2 import (
    S2Builder,
    S2Folder,
    S2Generator,
    evaluator,
    load_s2,
    pair_from_row,
    publish,
    register_process,
    write_folder,
)
from tests.hub.server import Hub

GENERATE = ("-c", "import sys; from symtime_hf.cli import main; sys.exit(main())", "generate", "--length", "16")
SMALL = S2Generator(length=16)


def assert_same_pair(stored, made):
    np.testing.assert_array_equal(stored.x, made.x)
    np.testing.assert_array_equal(stored.y, made.y.astype(np.float32))
    assert (stored.formulas, stored.kinds, stored.time_step) == (made.formulas, made.kinds, made.time_step)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    write_folder(SMALL, tmp_path / "builder", 25, holdout_pairs=3, pairs_per_shard=10)
    return tmp_path / "builder"


@pytest.mark.parametrize("preset", ["paper", "world", "dynamics"])
def test_rows_hold_the_generators_pairs(preset, tmp_path):
    dataset = load_s2(preset, "validation", 3, length=32, seed=7, cache_dir=tmp_path)
    assert isinstance(dataset, datasets.Dataset)
    assert len(dataset) == 3
    for row in dataset:
        assert (row["preset"], row["seed"], row["format_version"]) == (preset, 7, 1)
        assert_same_pair(pair_from_row(row), S2Generator(preset, 32, 7).pair(row["index"]))


def test_builder_splits_are_disjoint(tmp_path):
    pairs = {"train": 130, "validation": 5, "test": 5}
    builder = S2Builder(cache_dir=tmp_path, config_name="paper", pairs=pairs, settings={"length": 16})
    builder.download_and_prepare(num_proc=2)
    splits = builder.as_dataset()
    assert splits.num_rows == pairs
    assert list(splits["train"]["index"]) == list(range(130))
    assert len({tuple(x) for split in splits.values() for x in split["x"]}) == 140


def test_the_cache_serves_no_stale_rows(tmp_path):
    def first_value(sign):
        register_process("ramp", lambda rng, length: sign * np.arange(length))
        return load_s2(pairs=1, length=8, processes=["ramp"], cache_dir=tmp_path)[0]["x"][0]

    assert first_value(1) == -first_value(-1) != 0


def test_a_stream_divides_among_ranks_and_workers(tmp_path):
    from torch.utils.data import DataLoader

    stream = load_s2(streaming=True, length=1024, cache_dir=tmp_path).select_columns("index")
    assert isinstance(stream, datasets.IterableDataset)
    assert [row["index"] for row in stream.take(70)] == list(range(70))
    seen = []
    for rank in range(3):
        loader = DataLoader(split_dataset_by_node(stream, rank, 3), batch_size=None, num_workers=2)
        seen += [row["index"] for row, _ in zip(loader, range(8), strict=False)]
    assert len(set(seen)) == 24
    assert sum(index - 1 not in seen for index in seen) == 6  # Each worker makes its own run, and skips nothing.


def test_load_dataset_and_s2folder_read_a_written_folder(folder, tmp_path):
    splits = datasets.load_dataset(str(folder), cache_dir=tmp_path / "cache")
    assert splits.num_rows == {"train": 25, "validation": 3, "test": 3}
    assert "class S2Builder" in (folder / "scripts/builder.py").read_text()
    for name, split in splits.items():
        for row, stored in zip(split, S2Folder(folder, name), strict=True):
            assert_same_pair(pair_from_row(row), SMALL.pair(row["index"]))
            assert_same_pair(stored, SMALL.pair(row["index"]))


def test_s2folder_reads_across_row_groups_in_any_order(tmp_path):
    generator = S2Generator(length=20_000, num_inputs=1, num_outputs=1)
    write_folder(generator, tmp_path, 12, pairs_per_shard=8)
    stored = S2Folder(tmp_path)
    assert (len(stored), stored.length) == (12, 20_000)
    for index in (11, 0, 3, 2, 8, 7):
        assert_same_pair(stored.pair(index), generator.pair(index))
    with pytest.raises(ValueError, match="`index` must be from 0 to 11"):
        stored.pair(12)


def test_a_full_disk_leaves_no_half_shard_and_the_run_resumes(folder, tmp_path, monkeypatch):
    def tables_until_full(generator, indices, tables=publish.tables):
        yield from tables(generator, indices)
        if 10 in indices:
            raise OSError(errno.ENOSPC, "No space left on device")

    target = tmp_path / "full"
    with monkeypatch.context() as patch, pytest.raises(OSError, match=r"No space left.*resume"):
        patch.setattr(publish, "tables", tables_until_full)
        write_folder(SMALL, target, 25, holdout_pairs=3, pairs_per_shard=10)
    [first] = (target / "data").iterdir()
    written = first.stat().st_mtime_ns
    with pytest.raises(ValueError, match="lacks 2 shard"):
        S2Folder(target)

    write_folder(SMALL, target, 25, holdout_pairs=3, pairs_per_shard=10, workers=2)
    assert contents(target) == contents(folder)
    assert first.stat().st_mtime_ns == written


def test_load_dataset_refuses_an_unfinished_folder(folder, tmp_path):
    (folder / "data/train-00001-of-00003.parquet").unlink()
    with pytest.raises(datasets.exceptions.NonMatchingSplitsSizesError):
        datasets.load_dataset(str(folder), cache_dir=tmp_path / "cache")


def test_a_killed_command_resumes_to_the_same_files(tmp_path):
    killed = tmp_path / "killed"
    options = ["--pairs", "3000", "--pairs-per-shard", "100", "--workers", "2", "--output", killed]
    with subprocess.Popen([sys.executable, *GENERATE, *options], stderr=subprocess.PIPE) as process:
        while process.poll() is None and not any(killed.glob("data/*.parquet")):
            time.sleep(0.002)
        process.kill()
        process.communicate(timeout=60)  # The pipe closes only when the workers have gone too.
    assert 0 < len(list(killed.glob("data/*.parquet"))) < 30
    for name in ("killed", "whole"):
        write_folder(SMALL, tmp_path / name, 3000, pairs_per_shard=100)
    assert contents(killed) == contents(tmp_path / "whole")


def test_other_files_and_other_datasets_are_never_overwritten(folder):
    before = contents(folder.parent)
    with pytest.raises(ValueError, match="seed=0, not 1"):
        write_folder(S2Generator(length=16, seed=1), folder, 25, holdout_pairs=3, pairs_per_shard=10)
    for occupied, cause in {folder.parent: "neither empty nor", folder / "README.md": "not a folder"}.items():
        with pytest.raises(ValueError, match=cause):
            write_folder(SMALL, occupied, 25)
    assert contents(folder.parent) == before


def test_a_second_run_into_a_folder_is_refused_until_the_first_ends(tmp_path, monkeypatch):
    def tables_and_a_rival(generator, indices, tables=publish.tables):
        rival = pool.submit(write_folder, S2Generator(length=16, seed=1), tmp_path, 25)
        with pytest.raises(OSError, match="another run is writing"):
            rival.result()
        return tables(generator, indices)

    monkeypatch.setattr(publish, "tables", tables_and_a_rival)
    with ThreadPoolExecutor(1) as pool:
        write_folder(SMALL, tmp_path, 25)
    assert_same_pair(S2Folder(tmp_path).pair(24), SMALL.pair(24))


def test_a_kernel_runs_where_numba_can_keep_no_cache(monkeypatch):
    def refuse(_):
        raise PermissionError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    assert evaluator.kernel(lambda x: 1 / x)(0.0) == np.inf


def test_damage_and_newer_formats_are_named(folder):
    shard = folder / "data/train-00000-of-00003.parquet"
    data = shard.read_bytes()
    shard.write_bytes(data[:500] + b"flipped!" + data[508:])
    with pytest.raises(OSError, match=r"cannot read .*train-00000"):
        S2Folder(folder).pair(0)
    (folder / "s2.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ValueError, match="upgrade symtime-hf"):
        S2Folder(folder)
    with pytest.raises(OSError, match="written by `symtime generate`"):
        S2Folder(folder.parent)


def test_a_push_fails_clearly_then_succeeds_and_reloads(folder, tmp_path):
    (folder / "notes.txt").write_text("not for the public")
    sizes = ("--pairs", 25, "--holdout-pairs", 3, "--pairs-per-shard", 10)
    push = (*GENERATE, *sizes, "--output", folder, "--push-to-hub", "tester/s2", "--private")
    with Hub(tmp_path) as hub:
        hub.break_uploads = True
        for result, cause in ((hub.run(*push, token="hf_wrong"), "401"), (hub.run(*push), "uploading")):
            assert result.returncode == 2
            assert "Traceback" not in result.stderr
            assert re.search(f"cannot push to tester/s2 .*{cause}.* is complete", result.stderr)
        assert hub.repos == {("dataset", "tester/s2"): {}}

        hub.break_uploads = False
        assert hub.run(*push).stdout == f"{hub.url}/datasets/tester/s2\n"
        assert hub.repos["dataset", "tester/s2"] | {"notes.txt": b"not for the public"} == contents(folder)
        assert "notes.txt" not in hub.repos["dataset", "tester/s2"]
        assert hub.private == {("dataset", "tester/s2")}
        result = hub.run("-c", "import datasets; print(datasets.load_dataset('tester/s2')['train'][24]['formulas'])")
        assert result.stdout == f"{[str(f) for f in SMALL.pair(24).formulas]}\n", result.stderr
