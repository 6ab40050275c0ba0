"""A TCP relay to a server on loopback, which carries bytes as the links at its two ends would.

While it is cut, bytes are held and no connection is closed, as in a partition.
"""

import queue
import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

from cluster.link import Link

_READ_BYTES = 2**16
_READS_IN_FLIGHT = 16


class Cable:
    def __init__(self, url, link=None, servers_link=None):
        self.link, self._servers_link = link or Link(), servers_link or Link()
        self.port = urlsplit(url).port
        """Where new connections go."""
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._counting = threading.Lock()
        self.url = url.replace(f":{self.port}", f":{self._listener.getsockname()[1]}")
        self.cut, self.mend = self.link.cut, self.link.mend
        _start(self._accept)

    @property
    def bytes(self):
        return self.link.outward.bytes + self.link.inward.bytes

    def edited(self, data):
        return data

    def close(self):
        self.mend()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                _start(self._join, self._listener.accept()[0])

    def _join(self, near):
        with near, suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as far:
            back = _start(self._carry, far, near, self._servers_link.outward, self.link.inward)
            self._carry(near, far, self.link.outward, self._servers_link.inward)
            back.join()

    def _carry(self, source, sink, first, second):
        flying = queue.Queue(_READS_IN_FLIGHT)
        delivering = _start(_deliver, flying, sink, (first.link, second.link))
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(_READ_BYTES):
                with self._counting:
                    due_s = second.carry(len(data), first.carry(len(data), time.monotonic()))
                flying.put((due_s, self.edited(data)))
        flying.put((0, b""))
        delivering.join()


def _deliver(flying, sink, links):
    data = True
    while data:
        due_s, data = flying.get()
        time.sleep(max(due_s - time.monotonic(), 0))
        for link in links:
            link.whole.wait()
        with suppress(OSError):
            sink.sendall(data) if data else sink.shutdown(socket.SHUT_RDWR)


def _start(function, *arguments):
    (thread := threading.Thread(target=function, args=arguments, daemon=True)).start()
    return thread
