"""A service's log: on stderr, a line of logfmt for each record, which people and log collectors both read."""

import datetime
import json
import logging

_PACKAGES = ("dgsim", "dgsim_shared", "dgsim_stdb", "dgsim_coordinator", "dgsim_worker", "dgsim_viz")


def log_as(service: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Logfmt(service))
    logging.basicConfig(handlers=[handler])
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
    logging.getLogger("pika").setLevel(logging.CRITICAL)  # it logs pages about what the broker module says in a line


class _Logfmt(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.datetime.fromtimestamp(record.created, datetime.UTC).isoformat(timespec="milliseconds")
        texts = {"run": getattr(record, "run", None), "msg": record.getMessage()}
        texts["trace"] = self.formatException(record.exc_info) if record.exc_info else None
        quoted = " ".join(f"{name}={json.dumps(text)}" for name, text in texts.items() if text is not None)
        return f"time={time} level={record.levelname.lower()} service={self._service} pid={record.process} {quoted}"
