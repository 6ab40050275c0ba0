"""How a launcher tells its caller what a run is doing, and learns that it should stop."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dgsim.running.embedded import Embedded


class Watcher:
    """Hears nothing and never stops a run. The command line's progress bar extends it."""

    def phase(self, name: str) -> None:
        """The run is now "setting up", "compiling", "waiting for workers" or the like."""

    def began(self, run_id: str, here: Embedded | None) -> None:
        """The run can now be shown and steered: through `here` if this process carries it out, else its cluster."""

    def interval(self, interval: int, until: int) -> None:
        """`interval` is committed."""

    def wants_stop(self) -> bool:
        """Asked often. True ends the run at the next interval's edge."""
        return False
