"""The embedded path needs nothing that only Linux has, as far as Linux can show that."""

import subprocess
import sys
import urllib.request
from pathlib import Path, PurePosixPath, PureWindowsPath
from urllib.parse import urljoin

import pytest

from cli import command
from cli.command import MODEL, dgsim, started
from dgsim_shared.command_lines import command_line
from dgsim_stdb.runfile.sqlite import uri_of


@pytest.mark.skipif(sys.platform != "linux", reason="the imitation reads /proc")
def test_the_embedded_commands_keep_to_windowss_rules(tmp_path, monkeypatch):
    script = Path(__file__).with_name("as_on_windows.py")
    monkeypatch.setattr(command, "DGSIM", [sys.executable, "-P", "-X", "warn_default_encoding", script])
    (tmp_path / "walk.py").write_text(f"{MODEL}# Töölö", encoding="utf-8")
    (tmp_path / "a.dgsim").touch()
    dgsim(tmp_path, "run", "walk.py", "--out", "a.dgsim", "--force", "--threads", 2)
    assert "done at interval 8" in dgsim(tmp_path, "resume", "a.dgsim", "--intervals", 8).stdout
    assert "done at interval 8" in dgsim(tmp_path, "fork", "a.dgsim", "--at", 3).stdout
    assert "20 rows" in dgsim(tmp_path, "export", "a.dgsim", "a.gpkg", "--what", "tracks").stdout
    assert "2 runs" in dgsim(tmp_path, "sweep", "walk.py", "--seeds", 2, "--out", "a.csv").stdout
    assert "WSL" in dgsim(tmp_path, "up", status=2).stderr
    with started(tmp_path, "replay", "a.dgsim", "--port", 0, "--no-browser") as process:
        url = process.stderr.readline().split()[-1]
        with urllib.request.urlopen(urljoin(url, "main.js")) as response:
            assert response.headers.get_content_type() == "text/javascript"


DOWNLOAD = """
import pathlib, as_on_windows
as_on_windows.imitate()
from dgsim_stdb.service.file_transfer import Draft
draft = Draft(pathlib.Path("a.dgsim"))
draft.append(b"new")
draft.install()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the imitation reads /proc")
def test_a_download_from_a_cluster_keeps_to_windowss_rules(tmp_path):
    (tmp_path / "a.dgsim").write_bytes(b"old")
    found = f"import sys; sys.path.append({str(Path(__file__).parent)!r})"
    subprocess.run([sys.executable, "-c", found + DOWNLOAD], cwd=tmp_path, check=True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"new"]


@pytest.mark.parametrize(
    ("system", "line"), [("darwin", r"resume 'runs\a.dgsim' 'R&D 2'"), ("win32", r'resume runs\a.dgsim "R&D 2"')]
)
def test_an_offered_command_suits_the_systems_shell(monkeypatch, system, line):
    monkeypatch.setattr(sys, "platform", system)
    assert command_line("resume", PureWindowsPath("runs/a.dgsim"), "R&D 2") == line


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (PurePosixPath("/runs/a?b.dgsim"), "file:///runs/a%3Fb.dgsim"),
        (PureWindowsPath(r"C:\my runs\a.dgsim"), "file:///C:/my%20runs/a.dgsim"),
        (PureWindowsPath(r"\\server\share\a.dgsim"), "file:////server/share/a.dgsim"),
    ],
)
def test_a_run_files_uri_names_no_host(path, uri):
    assert uri_of(path) == uri
