"""The viewer under waitress, on threads of its own, for as long as a `with` block lasts."""

import errno
import logging
import secrets
import socket
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

from waitress import wasyncore
from waitress.server import create_server

from dgsim_shared.cluster.settings import ViewerSettings
from dgsim_shared.errors import InputError
from dgsim_viz import page
from dgsim_viz.access_checks import Access, is_loopback
from dgsim_viz.app import create_app
from dgsim_viz.runs import Runs
from dgsim_viz.streams import MAX_STREAMS, Streams

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8642

_REQUEST_THREADS = 16
_MAX_BODY_BYTES = 2**16


@contextmanager
def serving(runs: Runs, settings: ViewerSettings, listener: socket.socket, framed: bool = False) -> Iterator[str]:
    """The viewer's URL, with its token if it has one. `listener` is from `listen`, and is closed at the end.

    A `framed` viewer is for another page to show. A frame gets no cookie, so a secret path takes the token's place.
    """
    with listener:
        if not page.is_built():
            warnings.warn(page.NO_PAGE, stacklevel=3)
        address, port = listener.getsockname()[:2]
        token = settings.token or ("" if is_loopback(address) else secrets.token_urlsafe(24))
        access = Access(secret_path=secrets.token_urlsafe(24)) if framed else Access(token, settings.viz)
        streams = Streams()
        channels: dict[int, Any] = {}
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns of every request that has to wait
        server: Any = create_server(
            create_app(runs, streams, access, settings.basemap),
            map=channels,
            sockets=[listener],
            threads=MAX_STREAMS + _REQUEST_THREADS,
            connection_limit=500,
            channel_request_lookahead=1,  # or waitress does not notice that a stream's client has left
            max_request_body_size=_MAX_BODY_BYTES,
            outbuf_overflow=2**25,  # a million agents' frame would go by way of a temporary file
        )
        over = threading.Event()

        def move_bytes() -> None:
            while not over.is_set():  # `server.run` is this loop, with no way out but a signal
                wasyncore.loop(timeout=1, use_poll=True, map=channels, count=1)

        loop = threading.Thread(target=move_bytes, name="viewer", daemon=True)
        loop.start()
        try:
            yield f"{url_of(address, port)}{access.secret_path}/" if framed else url_of(address, port, token)
        finally:
            streams.close()
            server.task_dispatcher.shutdown()
            over.set()
            server.pull_trigger()
            loop.join()
            wasyncore.close_all(channels)


def listen(host: str, port: int | None) -> socket.socket:
    """Without a port it takes the default, or any free one if that is taken."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except (OSError, TypeError) as error:  # TypeError is for a name that can't be encoded
        if port is None and getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES):  # Windows reserves ports
            return listen(host, 0)
        cause = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        where = f"{host}:{DEFAULT_PORT if port is None else port}"
        raise InputError(f"The viewer can't listen at {where}: {cause}. Choose another address or --port.") from None


def url_of(address: str, port: int, token: str = "") -> str:
    name = socket.gethostname() if address in ("0.0.0.0", "::") else f"[{address}]" if ":" in address else address
    return f"http://{name}:{port}/" + (f"?{urlencode({'token': token})}" if token else "")
