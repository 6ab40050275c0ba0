"""How a service shows that it lives: heartbeats on the broker and, if it is given a port, /healthz and /metrics."""

import os
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import prometheus_client as prometheus
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from dgsim_shared.cluster.broker import Broker
from dgsim_shared.cluster.heartbeats import HEARTBEAT_S, CoordinatorHeartbeat, Heartbeat, StdbHeartbeat, WorkerHeartbeat
from dgsim_shared.errors import Error, InputError


class Monitor:
    """The service reports when it likes. The latest report is repeated from a thread, however busy the service is."""

    def __init__(self, address: tuple[str, int] | None) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self._address = address
        self._heartbeat: Heartbeat | None = None
        self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def report(self, heartbeat: Heartbeat) -> None:
        self._heartbeat = heartbeat

    def collect(self) -> Iterable[Metric]:
        return _metrics(self._heartbeat)

    @contextmanager
    def watching(self, broker: Broker, check_store: Callable[[], None]) -> Iterator[None]:
        over = threading.Event()

        def beat() -> None:
            while not over.wait(HEARTBEAT_S):
                if self._heartbeat:
                    broker.broadcast(self._heartbeat)

        def trouble() -> str | None:
            try:
                check_store()
            except Error as error:
                return str(error)
            return broker.outage or (None if self._heartbeat else "The service is starting.")

        with ExitStack() as stack:
            if self._address:
                server = stack.enter_context(self._server(self._address, trouble))
                threading.Thread(target=server.serve_forever, name="monitor", daemon=True).start()
                stack.callback(server.shutdown)
            threading.Thread(target=beat, name="heartbeat", daemon=True).start()
            stack.callback(over.set)
            yield

    def _server(self, address: tuple[str, int], trouble: Callable[[], str | None]) -> ThreadingHTTPServer:
        registry = self._registry

        class Handler(BaseHTTPRequestHandler):
            timeout = 10

            def do_GET(self) -> None:
                status, body = 404, b"Ask for /healthz or /metrics.\n"
                if (path := self.path.partition("?")[0]) == "/metrics":
                    status, body = 200, prometheus.generate_latest(registry)
                elif path == "/healthz":
                    status, body = (503, f"{cause}\n".encode()) if (cause := trouble()) else (200, b"ok\n")
                self.send_response(status)
                self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: object) -> None:
                pass

        try:
            return ThreadingHTTPServer(address, Handler)
        except OSError as error:
            raise InputError(f"Can't listen at {address[0]}:{address[1]} for --monitor: {error.strerror}.") from None


def _metrics(heartbeat: Heartbeat | None) -> Iterator[Metric]:
    if isinstance(heartbeat, WorkerHeartbeat):
        yield GaugeMetricFamily("dgsim_worker_threads", "Tasks that the worker takes at once", heartbeat.threads)
        yield GaugeMetricFamily("dgsim_worker_tasks_in_hand", "Tasks being computed", len(heartbeat.in_hand))
        yield CounterMetricFamily("dgsim_worker_tasks", "Tasks answered", heartbeat.tasks)
        yield CounterMetricFamily("dgsim_worker_busy_seconds", "Time spent on tasks", heartbeat.busy_s)
    elif isinstance(heartbeat, CoordinatorHeartbeat):
        yield GaugeMetricFamily("dgsim_coordinator_active", "1 if it leads, and 0 if it stands by", heartbeat.is_active)
        yield CounterMetricFamily("dgsim_task_retries", "Tasks sent again", heartbeat.retries)
        unanswered = {run: effort.unanswered for run, effort in heartbeat.runs.items()}
        yield _by_run("dgsim_run_unanswered_tasks", "Tasks waiting or being computed", unanswered)
        seconds = GaugeMetricFamily("dgsim_run_interval_seconds", "A recent interval's time", labels=["run", "part"])
        for run, effort in heartbeat.runs.items():
            for part, value in effort.seconds.items():
                seconds.add_metric([run, part], value)
        yield seconds
    elif isinstance(heartbeat, StdbHeartbeat):
        yield _by_run(
            "dgsim_run_interval", "The newest committed interval", {r.run: r.interval for r in heartbeat.runs}
        )
        lags = {run.run: run.interval - run.archived for run in heartbeat.runs}
        yield _by_run("dgsim_run_archive_lag", "Committed intervals that are not in the run file yet", lags)
        if heartbeat.store_bytes is not None:
            yield GaugeMetricFamily("dgsim_store_bytes", "Redis's memory in use", heartbeat.store_bytes)


def _by_run(name: str, meaning: str, values: dict[str, int]) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=["run"])
    for run, value in values.items():
        family.add_metric([run], value)
    return family
