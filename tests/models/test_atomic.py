import os
import stat
import subprocess
import sys

import pytest

from models import atomic
from models.atomic import write_files


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444, 0o755])
def test_a_file_keeps_its_mode_and_its_draft_is_no_more_open(tmp_path, monkeypatch, mode):
    path, seen = tmp_path / "a", []
    path.write_text("old")
    path.chmod(mode)
    monkeypatch.setattr(os, "fsync", lambda handle: seen.append(os.fstat(handle).st_mode & 0o077))
    write_files({path: b"new"})
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode), seen) == ("new", mode, [0])


def test_a_new_file_gets_the_usual_mode(tmp_path):
    (tmp_path / "usual").touch()
    write_files({tmp_path / "new": b""})
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


def test_a_link_stays_a_link(tmp_path):
    link, target = tmp_path / "latest", tmp_path / "store" / "a"
    link.symlink_to("store/a")
    for data in (b"first", b"second"):
        write_files({link: data})
        assert (link.is_symlink(), target.read_bytes()) == (True, data)


def test_only_plain_files_are_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match="not a plain file"):
        write_files({tmp_path / "a": b"", tmp_path / "pipe": b""})
    assert [(path.name, path.is_fifo()) for path in tmp_path.iterdir()] == [("pipe", True)]


def test_the_next_write_removes_what_a_kill_left(tmp_path):
    killed = (
        "import os, pathlib, runpy, sys; os.fsync = lambda _: os.kill(os.getpid(), 9); "
        "runpy.run_path(sys.argv[1])['write_files']({pathlib.Path('a'): b'lost'})"
    )
    subprocess.run([sys.executable, "-c", killed, atomic.__file__], cwd=tmp_path, check=False)
    assert [path.suffix for path in tmp_path.iterdir()] == [".part"]
    (tmp_path / ".download.part").touch()
    write_files({tmp_path / "b": b""})
    assert sorted(path.name for path in tmp_path.iterdir()) == [".download.part", "b"]


def test_a_live_writers_draft_is_left_alone(tmp_path, monkeypatch):
    def write_another(_):
        monkeypatch.undo()
        write_files({tmp_path / "b": b"b"})

    monkeypatch.setattr(os, "fsync", write_another)
    write_files({tmp_path / "a": b"a"})
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "a", "b": "b"}
