"""Runs `dgsim` commands as a reader does. Each is a process, forked from one that has done the slow imports."""

import multiprocessing
import os
import shlex
import signal
import sys
import tempfile
from pathlib import Path

from cluster.harness import eventually
from dgsim.cli import main

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["pytest", "geopandas", "scipy.stats", "dgsim.cli.local_runs", "dgsim_viz.server"])
_STAYS = {"--watch", "--paused", "replay"}
_READY = ("Watch at http", "Paused. ")
_PATIENCE_S = 400


def run_commands(text):
    """In order. A command that stays until Ctrl-C is left running once it is ready, and gets that at the end."""
    commands = []
    with tempfile.TemporaryDirectory() as screens:
        try:
            for line in text.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "dgsim", f"Only dgsim's commands can be run. Mark this block `not run`: {line}"
                commands.append(command := _Command(arguments, Path(screens, str(len(commands)))))
                command.wait()
            for command in commands:
                command.close()
        finally:
            for command in commands:
                command.process.kill()


class _Command:
    def __init__(self, arguments, screen):
        self._arguments, self._screen, self._stays = arguments, screen, bool(_STAYS & set(arguments))
        screen.touch()
        self.process = _PROCESSES.Process(target=_become, args=(arguments, Path.cwd(), dict(os.environ), screen))
        self.process.start()

    def wait(self):
        if self._stays:
            eventually(lambda: not self.process.is_alive() or any(map(self._screen.read_text().count, _READY)), 500)
            self._expect(None)
        else:
            self.process.join(_PATIENCE_S)
            self._expect(0)

    def close(self):
        if self._stays:
            os.kill(self.process.pid, signal.SIGINT)
            self.process.join(_PATIENCE_S)
            self._expect(0, 130)

    def _expect(self, *statuses):
        assert self.process.exitcode in statuses, f"dgsim {shlex.join(self._arguments)}\n{self._screen.read_text()}"


def _become(arguments, folder, environment, screen):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment, BROWSER="true")
    with screen.open("a") as stream:
        os.dup2(stream.fileno(), 1)
        os.dup2(stream.fileno(), 2)
    sys.argv = ["dgsim", *arguments]
    main()
