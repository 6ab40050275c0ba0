"""The `dgsim` command on Linux, under those of Windows's rules that can be imitated. Use it as a script."""

import contextlib
import fcntl
import mimetypes
import os
import select
import signal
import sys
import warnings
from pathlib import Path


def police(event, arguments):
    if event in ("os.remove", "os.rename"):
        for path in arguments[: 2 if event == "os.rename" else 1]:
            if os.path.realpath(path) in held_open():
                raise SystemExit(f"Windows can't move or delete {path} while it is open.")
    if event == "open" and sys._getframe(1).f_globals["__name__"].startswith("dgsim"):
        path = arguments[0]
        if not isinstance(path, int) and (os.path.isdir(path) or str(path).startswith(("/proc", "/dev", "/sys"))):
            raise SystemExit(f"Windows can't open {path}.")


def fsync(descriptor, real=os.fsync):
    if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise SystemExit("Windows can't sync a file that is open only for reading.")
    real(descriptor)


def held_open():
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            yield os.readlink(link)


def imitate():
    os.fsync = fsync
    for name in ("fcntl", "resource", "termios", "pwd", "grp"):
        sys.modules[name] = None
    del os.O_DIRECTORY, os.sched_getaffinity, os.fork, os.killpg, os.setsid, select.poll, signal.SIGHUP, signal.SIGKILL
    mimetypes.add_type("text/plain", ".js")
    warnings.filterwarnings("error", category=EncodingWarning, module="dgsim")
    sys.addaudithook(police)


if __name__ == "__main__":
    imitate()
    from dgsim.cli import main

    main()
