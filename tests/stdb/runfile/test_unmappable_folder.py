"""Some network drives and shared folders of virtual machines refuse the shared mapping that SQLite's log needs."""

import ctypes
import errno
import mmap
import platform
import struct
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import dgsim as dg


def refuse_shared_mappings():
    """As such a drive does, but through a seccomp filter, which binds only the calling thread and those it starts."""
    load, if_equal, if_set, answer = 0x20, 0x15, 0x45, 0x06
    call_number, flags, mmap_call, fail, allow = 0, 40, 9, 0x50000, 0x7FFF0000
    steps = [(load, 0, 0, call_number), (if_equal, 0, 3, mmap_call), (load, 0, 0, flags)]
    steps += [(if_set, 0, 1, mmap.MAP_SHARED), (answer, 0, 0, fail | errno.ENODEV), (answer, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl, no_new_privileges, set_seccomp, by_filter = ctypes.CDLL(None).prctl, 38, 22, 2
    assert prctl(no_new_privileges, *map(ctypes.c_long, (1, 0, 0, 0))) == 0
    if prctl(set_seccomp, ctypes.c_long(by_filter), struct.pack("HP", len(steps), ctypes.addressof(code))):
        pytest.skip("this kernel has no seccomp filters")


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the filter is for this system")
def test_the_message_names_the_cause_and_no_file_is_left(tmp_path):
    model = dg.Model("empty")

    def run():
        refuse_shared_mappings()
        dg.run(model, 1, out=tmp_path / "a.dgsim")

    with ThreadPoolExecutor(1) as pool, pytest.raises(dg.InputError, match=r"memory-mapped.*on a local disk"):
        pool.submit(run).result()
    assert not list(tmp_path.iterdir())
    assert dg.run(model, 1, out=tmp_path / "a.dgsim").intervals == 1
