import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from symtime_hf.storage import atomic, atomic_files, check_destination, claim, take_turn
from tests.disks import files_in

HOLD = """
import sys
from pathlib import Path
from symtime_hf.storage import atomic_files

assert not {"pandas", "torch"} & set(sys.modules)
with atomic_files(Path(sys.argv[1])) as scratch:
    (scratch / "half").write_text("a file")
    print("writing", flush=True)
    input()
"""


def write(folder, **texts):
    for name, text in texts.items():
        (folder / name).write_text(text)


def test_a_file_keeps_its_permissions_and_the_links_to_it(tmp_path):
    write(tmp_path, real="old")
    (tmp_path / "real").chmod(0o600)
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with atomic(tmp_path / "link") as scratch:
        scratch.write_text("new")
    assert files_in(tmp_path) == {"real": b"new", "link": b"new"}
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_a_link_to_an_input_is_no_destination(tmp_path):
    write(tmp_path, given="y\n1\n")
    (tmp_path / "out").symlink_to(tmp_path / "given")
    with pytest.raises(ValueError, match="also an input"):
        check_destination(tmp_path / "out", [tmp_path / "given"])


@pytest.mark.parametrize("protected", ["a", "."])
def test_what_is_read_only_is_not_replaced(tmp_path, protected):
    write(tmp_path, a="old")
    (tmp_path / protected).chmod(0o555)
    with pytest.raises(PermissionError, match="is read-only"):
        check_destination(tmp_path / "a")
    for outdated, name in (((), "a"), (["a"], "b")):
        with pytest.raises(PermissionError, match="is read-only"), atomic_files(tmp_path, outdated) as scratch:
            write(scratch, **{name: "new"})
    assert files_in(tmp_path) == {"a": b"old"}


def test_a_set_of_files_replaces_the_outdated_ones_and_no_others(tmp_path):
    write(tmp_path, config="old", part1="old", part2="old", notes="mine")
    with atomic_files(tmp_path, ["part?"]) as scratch:
        write(scratch, config="new", part1="new")
    assert files_in(tmp_path) == {"config": b"new", "part1": b"new", "notes": b"mine"}


@pytest.mark.parametrize("failing", range(5))
def test_old_and_new_files_never_mix_and_an_interruption_restores_the_old(tmp_path, monkeypatch, failing):
    write(tmp_path, config="old", part1="old", part2="old")
    before, rename, seen = files_in(tmp_path), Path.replace, []

    def watched(source, target):
        seen.append({path.read_text() for path in tmp_path.glob("[!.]*")})
        if len(seen) == failing + 1:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", watched)
    with pytest.raises(KeyboardInterrupt), atomic_files(tmp_path, ["part?"]) as scratch:
        write(scratch, config="new", part1="new")
    assert files_in(tmp_path) == before
    assert max(map(len, seen)) == 1


def test_a_failure_leaves_no_new_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), claim(tmp_path / "new"), atomic_files(tmp_path / "new") as scratch:
        write(scratch, a="half")
        raise KeyboardInterrupt
    assert files_in(tmp_path) == {}


def test_a_folder_has_one_writer_and_a_killed_one_leaves_nothing_in_the_way(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], **pipes, text=True) as first:
        assert first.stdout.readline() == "writing\n"
        with pytest.raises(OSError, match="another run is writing"), claim(tmp_path):
            pass
        assert b"a file" in files_in(tmp_path).values()
        first.kill()
    with atomic_files(tmp_path) as scratch:
        write(scratch, whole="new")
    assert files_in(tmp_path) == {"whole": b"new"}


def test_writers_that_take_turns_lose_no_update(tmp_path):
    def add_one(_):
        with take_turn(tmp_path / "count"), atomic(tmp_path / "count") as scratch:
            scratch.write_text(str(int((tmp_path / "count").read_text()) + 1))

    write(tmp_path, count="0")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(40)))
    assert files_in(tmp_path) == {"count": b"40"}
