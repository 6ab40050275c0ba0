import contextlib
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import zstandard
from msgspec.structs import replace

from dgsim_shared.errors import InputError
from dgsim_shared.records.versions import Options, RunRecord
from dgsim_stdb.runfile.compression import Packer
from dgsim_stdb.runfile.file import RunFile
from stdb.fake_run import FakeRun, altered, faults_in
from surroundings import TESTS

RECORD = RunRecord("new", "0-0", Options(1))
WRITER = """
import pathlib, sys
from stdb.fake_run import FakeRun
path = pathlib.Path(sys.argv[1])
print(flush=True)
while True:
    run = FakeRun(path, keep_every=2, animals=300, chunk_size=100, resume=path.exists())
    for _ in range(3):
        print(run.advance().archiver.sweep(), flush=True)
    run.finish()
"""


def python(code, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(TESTS)}
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.fixture
def path(tmp_path):
    return FakeRun(tmp_path / "a b?#%20'é.dgsim").advance(3).finish()


def test_a_closed_file_stands_alone_and_reading_leaves_it_so(path):
    before = path.read_bytes()
    assert faults_in(path) == []
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before
    assert before[18:20] == b"\1\1"  # not marked as having a write-ahead log


def test_nothing_is_overwritten_without_force(path):
    before = path.read_bytes()
    with pytest.raises(InputError, match=r"already exists.*--force"):
        RunFile.create(path, RECORD, force=False)
    assert path.read_bytes() == before
    with RunFile.create(path, RECORD, force=True) as file:
        assert (replace(file.record(), started=None), file.head()) == (RECORD, None)
        with pytest.raises(InputError, match="holds no interval"):
            file.spec()


@pytest.mark.parametrize("force", [False, True])
def test_the_log_of_an_earlier_file_is_not_replayed_into_a_new_one(tmp_path, force):
    run = FakeRun(tmp_path / "old.dgsim").advance(3)
    run.archiver.sweep()
    for suffix in ("-wal", "-shm", *([""] if force else [])):
        shutil.copy(tmp_path / f"old.dgsim{suffix}", tmp_path / f"a.dgsim{suffix}")
    run.finish()
    with RunFile.create(tmp_path / "a.dgsim", RECORD, force) as file:
        assert (replace(file.record(), started=None), file.head()) == (RECORD, None)


@pytest.mark.parametrize(
    ("name", "cause"),
    [(".", "is a folder"), ("no/a.dgsim", "there is no folder"), ("a" * 300, "too long"), (os.devnull, "a device")],
)
def test_a_path_that_can_not_be_written_is_explained(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        RunFile.create(tmp_path / name, RECORD, force=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("writable", [False, True])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "There is no file"),
        (lambda path: (path.unlink(), path.mkdir()), "is a folder"),
        (lambda path: path.write_bytes(b""), "is not a run file"),
        (lambda path: path.write_text("id,x\n" * 500), "is not a run file"),
        (lambda path: altered(path, "PRAGMA application_id = 1196444487"), "is not a run file"),
        (lambda path: altered(path, "PRAGMA user_version = 3"), "format 3.*Upgrade"),
        (lambda path: altered(path, "DROP TABLE run; CREATE VIEW run AS SELECT 1 record"), "is not a run file"),
        (lambda path: altered(path, "DROP TABLE run"), "damaged"),
        (lambda path: altered(path, "UPDATE run SET record = 5"), "does not match its checksum"),
        (lambda path: os.truncate(path, 200), "cut short"),
        (lambda path: os.truncate(path, 65536 * 3), "cut short"),
        (lambda path: os.truncate(path, path.stat().st_size - 1), "cut short"),
    ],
)
def test_what_is_no_run_file_is_refused_and_left_alone(path, spoil, cause, writable):
    spoil(path)
    before = {found: found.is_file() and found.read_bytes() for found in path.parent.iterdir()}
    with pytest.raises(InputError, match=cause):
        RunFile.open(path, writable)
    assert {found: found.is_file() and found.read_bytes() for found in path.parent.iterdir()} == before


def test_a_blob_that_claims_a_huge_size_is_not_unpacked():
    huge = b"\x28\xb5\x2f\xfd\xe0" + (2**40).to_bytes(8, "little") + b"\x01\x00\x00"
    assert zstandard.frame_content_size(huge) == 2**40
    with pytest.raises(ValueError, match="claims"):
        Packer().unpack(1, huge)


@pytest.mark.parametrize("state", ["closed", "killed", "closed beside a reader"])
def test_a_file_in_a_read_only_folder_can_be_read(state):
    # Not tmp_path, which only its owner may enter: root reads as another user, since no folder is read-only to root.
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "shelf")
        folder.mkdir()
        run = FakeRun(Path(name, "a.dgsim")).advance(3)
        run.archiver.sweep()
        if state != "killed":
            with contextlib.nullcontext() if state == "closed" else RunFile.open(run.file.path):
                run.finish()
        for suffix in ("", "-wal", "-shm") if state == "killed" else ("",):
            Path(shutil.copy(f"{run.file.path}{suffix}", folder)).chmod(0o444)
        run.file.close()
        Path(name).chmod(0o755)
        folder.chmod(0o555)
        code = """
import os, sys
from stdb.fake_run import RunFile, faults_in
if os.getuid() == 0:
    os.setuid(65534)
print(faults_in(sys.argv[1]), RunFile.open(sys.argv[1]).reached().interval)
RunFile.open(sys.argv[1], writable=True)
"""
        out, errors = python(code, folder / "a.dgsim").communicate()
    assert out == "[] 3\n", errors
    assert "it or its folder is read-only" in errors


def test_readers_see_whole_intervals_while_another_process_writes_stops_and_resumes(tmp_path):
    with python(WRITER, tmp_path / "a.dgsim") as writer:
        try:
            writer.stdout.readline()
            writer.stdout.readline()
            seen = 0
            while seen < 60:
                assert writer.poll() is None, writer.stderr.read()
                with RunFile.open(tmp_path / "a.dgsim") as file:
                    last = file.reached()
                    assert last.interval >= seen
                    assert all(file.get(sorted(file.manifest(last).blobs())))
                    seen = last.interval
        finally:
            writer.kill()


def test_kills_at_random_moments_lose_no_kept_interval(tmp_path):
    path, rng = tmp_path / "a.dgsim", random.Random(0)
    for _ in range(10):
        with python(WRITER, path) as writer:
            writer.stdout.readline()
            swept = [writer.stdout.readline()]
            time.sleep(rng.uniform(0, 0.06))
            writer.kill()
            swept += writer.stdout.readlines()
            assert writer.stderr.read() == ""
        with RunFile.open(path) as file:
            assert file.reached().interval >= int(swept[-1]) - 1
    assert faults_in(path) == []


def test_a_kill_during_creation_leaves_the_old_file_whole(path):
    code = """
import os, sys
from stdb.fake_run import Options, RunFile, RunRecord
os.fsync = lambda descriptor: os.kill(os.getpid(), 9)
RunFile.create(sys.argv[1], RunRecord("new", "0-0", Options(1)), force=True)
"""
    with python(code, path) as creator:
        assert creator.wait() == -9
    assert faults_in(path) == []


@pytest.mark.parametrize("limit_bytes", [1_000_000, 1_500_001])
def test_a_full_disk_leaves_the_kept_intervals_readable_and_resumable(tmp_path, limit_bytes):
    code = f"""
import resource, sys
from dgsim_shared.errors import RunError
from stdb.fake_run import FakeRun
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit_bytes}, {limit_bytes}))
run = FakeRun(sys.argv[1], animals=3000, chunk_size=1000)
try:
    while True:
        print(run.advance().archiver.sweep())
except RunError as error:
    run.file.close()
    sys.exit(str(error))
"""
    out, errors = python(code, tmp_path / "a.dgsim").communicate()
    assert "the disk is full" in errors
    assert "Traceback" not in errors
    assert faults_in(tmp_path / "a.dgsim") == []
    resumed = FakeRun(tmp_path / "a.dgsim", animals=3000, chunk_size=1000, resume=True)
    assert resumed.interval == int(out.split()[-1])
    assert faults_in(resumed.advance(2).finish()) == []


def test_an_open_reader_does_not_block_a_resume(path):
    with RunFile.open(path) as reader, contextlib.closing(sqlite3.connect(path)) as browser:
        browser.execute("SELECT * FROM versions").fetchall()
        FakeRun(path, resume=True).advance(2).finish()
        assert reader.reached().interval == 5
