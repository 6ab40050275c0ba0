"""Several hosts on one machine, each behind a `Link`: in network namespaces or, where those can't be had, by relays.

A namespace here has no name and belongs to one thread, whose sockets and child processes are made in it. Its only way
out is a TUN device, whose packets this process carries. So the machine's own network is never touched, nothing is
left if the tests are killed, and the kernel needs no traffic shaper. TCP meets real delays, full queues and losses.
"""

import ctypes
import fcntl
import heapq
import itertools
import os
import selectors
import socket
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

from cluster.cable import Cable
from cluster.link import Link

_CLONE_NEWNET, _TUNSETIFF, _IFF_TUN, _IFF_NO_PI = 0x40000000, 0x400454CA, 0x1, 0x1000
_SUBNET = "198.18.0"
"""Of the range that is reserved for testing networks."""
_PACKET_BYTES = 9000
_DESTINATION = slice(16, 20)
"""Of an IPv4 packet."""
_QUEUE_S = 0.25
"""A packet that would wait longer for a link is dropped."""


class Host:
    def __init__(self, address):
        self.address, self.link, self._thread = address, Link(), ThreadPoolExecutor(1)

    def call(self, function, *arguments):
        """What it opens or starts is on this host."""
        return self._thread.submit(function, *arguments).result()

    def close(self):
        self._thread.shutdown()


class Relays(ExitStack):
    def add_host(self):
        return self.enter_context(closing(Host("127.0.0.1")))

    def route(self, host, server, url):
        """The URL by which `host` reaches what `server` serves at `url`."""
        return self.enter_context(closing(Cable(url, host.link, server.link))).url


class Namespaces(ExitStack):
    def __init__(self):
        super().__init__()
        self._devices = self.enter_context(selectors.DefaultSelector())
        self._hosts, self._is_over = {}, False
        self._switch = threading.Thread(target=self._carry, daemon=True)
        self._switch.start()

    @staticmethod
    def can_be_had():
        """It takes Linux, root and iproute2."""
        with suppress(OSError, subprocess.CalledProcessError), Namespaces() as trial:
            return sys.platform == "linux" and bool(trial.add_host())
        return False

    def add_host(self):
        host = self.enter_context(closing(Host(f"{_SUBNET}.{len(self._hosts) + 1}")))
        device = host.call(self._isolate, host.address)
        self._hosts[socket.inet_aton(host.address)] = host, device
        self._devices.register(device, selectors.EVENT_READ, host)
        return host

    def route(self, host, server, url):
        return url

    def __exit__(self, *failure):
        self._is_over = True
        self._switch.join()
        return super().__exit__(*failure)

    def _isolate(self, address):
        if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "Can't make a network namespace.")
        self.callback(os.close, device := os.open("/dev/net/tun", os.O_RDWR))
        fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", b"rig", _IFF_TUN | _IFF_NO_PI))
        commands = f"link set lo up\naddress add {address}/24 dev rig\nlink set rig mtu {_PACKET_BYTES} up\n"
        subprocess.run(["ip", "-batch", "-"], input=commands, text=True, check=True)
        return device

    def _carry(self):
        flying, order = [], itertools.count()
        while not self._is_over:
            for key, _ in self._devices.select(min(flying[0][0] - time.monotonic(), 0.1) if flying else 0.1):
                packet = os.read(key.fd, _PACKET_BYTES)
                host, device = self._hosts.get(packet[_DESTINATION], (None, None))
                if host and (due_s := _arrival(len(packet), key.data.link.outward, host.link.inward)):
                    heapq.heappush(flying, (due_s, next(order), device, packet))
            while flying and flying[0][0] <= time.monotonic():
                os.write(*heapq.heappop(flying)[2:])


def _arrival(size, *lanes):
    """None if the packet is lost."""
    at_s = time.monotonic()
    for lane in lanes:
        if not lane.link.whole.is_set() or lane.free_s > at_s + _QUEUE_S:
            return None
        at_s = lane.carry(size, at_s)
    return at_s
