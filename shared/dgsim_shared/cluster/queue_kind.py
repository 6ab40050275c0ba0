"""What a queue is. It stands apart from the broker, so that an embedded run need not import pika."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Queue:
    name: str
    messages: Any
    """The type, or the union of tagged types, that it carries."""
    work: bool = False
    """Many may listen, and a message stays until it is acknowledged. Otherwise one does, and unheard ones expire."""
    private: bool = False
    """It goes with the connection that listens to it."""
    hears_broadcasts: bool = False
