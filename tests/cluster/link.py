"""A host's link to a test network, which can be slowed, delayed and cut at any time."""

import threading
from dataclasses import dataclass


@dataclass
class Lane:
    """One direction of a link."""

    link: "Link"
    bytes: int = 0
    free_s: float = 0.0
    """When it will have sent all that it has been given."""

    def carry(self, size, given_s):
        """When so many bytes come out at its far end."""
        self.bytes += size
        self.free_s = max(self.free_s, given_s) + 8 * size / (1e6 * self.link.mbit_per_s)
        return self.free_s + self.link.delay_s


class Link:
    def __init__(self):
        self.outward, self.inward, self.whole = Lane(self), Lane(self), threading.Event()
        self.cut, self.mend = self.whole.clear, self.whole.set
        self.shape()
        self.mend()

    def shape(self, mbit_per_s=float("inf"), delay_s=0.0):
        """Both hold for each direction."""
        self.mbit_per_s, self.delay_s = mbit_per_s, delay_s
