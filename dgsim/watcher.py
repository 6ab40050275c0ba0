"""How a launcher tells its caller what a run is doing, and learns that it should stop."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from dgsim_shared.cluster.messages import Asking, Standing
    from dgsim_shared.records.interventions import Verdict
    from dgsim_stdb.state.store_contract import HotStore
    from dgsim_worker.rules.loaded_model import LoadedModel


class LocalRun(Protocol):
    """A run that this process carries out."""

    model: LoadedModel

    @property
    def hot(self) -> HotStore: ...

    is_watched: bool
    """A viewer sets this, to have a new state in `hot` every moment."""

    def answer(self, question: Asking) -> Standing | Verdict: ...


class Watcher:
    """Hears nothing and never stops a run. The command line's progress bar extends it."""

    def phase(self, name: str) -> None:
        """The run is now "setting up", "compiling", "waiting for workers" or the like."""

    def began(self, run_id: str, here: LocalRun | None) -> None:
        """The run can now be shown and steered: through `here` if this process carries it out, else its cluster."""

    def interval(self, interval: int, until: int) -> None:
        """`interval` has been computed."""

    def remark(self, text: str) -> None:
        """To show beside the progress from now on, such as a fit's best loss."""

    def transfer(self, activity: str, done_bytes: int, file_bytes: int) -> None:
        """So much of the run file has gone to a cluster, or come from it."""

    def wants_stop(self) -> bool:
        """Asked often. True ends the run at the next interval's edge."""
        return False
