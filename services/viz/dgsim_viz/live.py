"""What the viewer is given by whoever carries runs out. Without it, it shows run files and steers nothing."""

from pathlib import Path
from typing import Any, Protocol

from dgsim_shared.cluster.messages import Standing
from dgsim_shared.records.interventions import Action, Intervention
from dgsim_shared.records.steering import Command
from dgsim_shared.records.versions import RunRecord
from dgsim_stdb.state.store_contract import Store


class Live(Protocol):
    """Any thread may call it, for a run whose record says that it is running. An outage is a `ConnectionError`."""

    def hot(self, record: RunRecord) -> Store | None:
        """The store with the intervals that are not archived yet. The viewer only reads it."""

    def standing(self, record: RunRecord) -> Standing | None:
        """None if nobody is carrying the run out. It is asked often, and must not wait for the run."""

    def steer(self, record: RunRecord, command: Command) -> None:
        """Return once the run has the command."""

    def intervene(self, record: RunRecord, action: Action) -> Intervention:
        """Return once it is in the journal. An action that is refused is an `InputError`."""

    def explain(self, path: Path, agent: int, at: int) -> Any:
        """The route's answer, for any run, ended or not. A question that has no answer is an `InputError`."""

    def fork(self, path: Path, at: int) -> Path:
        """The file of a new branch of any run, ended or not. It is carried out here, and held at `at`."""
