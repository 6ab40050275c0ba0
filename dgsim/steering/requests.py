"""Steers a run and steps into it, by asking until it is done. Embedded runs and clusters answer alike."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from dgsim_shared.cluster.messages import Asking, Inquire, Propose, Standing, Steer
from dgsim_shared.errors import InputError
from dgsim_shared.records.ids import new_id
from dgsim_shared.records.interventions import Action, Declined, Intervention, Proposal
from dgsim_shared.records.steering import Command

Ask = Callable[[Asking], Any]

PAGE_PATIENCE_S = 60.0
_QUICKEST_S, _SLOWEST_S = 0.001, 0.2


def hold(ask: Ask, command: Command) -> Standing:
    """Give a command that holds the run. Return once it rests, or has ended, or someone else has let it go on."""
    standing, waits = ask(Steer(command)), _waits()
    while standing.status == "running" and standing.steering.hold_at is not None and not standing.is_held:
        next(waits)
        standing = ask(Inquire())
    return standing


def intervene(ask: Ask, action: Action, patience_s: float = math.inf) -> Intervention:
    """Return once the action is in the journal."""
    question, waits = Propose(Proposal(new_id(), action)), _waits()
    while isinstance(answer := ask(question), Standing):
        if answer.status != "running":
            raise InputError(
                f"The run is {answer.status}, at interval {answer.interval}, so nothing was changed. "
                "Fork it, or resume it with --paused."
            )
        if next(waits) > patience_s:
            raise ConnectionError(
                f"The run has not come to the end of an interval in {patience_s:g} s. It may yet take the "
                f"intervention, so look at its journal before you try again. {answer.outage or answer.waiting or ''}"
            )
    if isinstance(answer, Declined):
        raise InputError(answer.message)
    return answer


def _waits() -> Iterator[float]:
    """Each sleeps for a tenth of the time so far, and gives that time."""
    began_s = time.monotonic()
    while True:
        time.sleep(min(max((time.monotonic() - began_s) / 10, _QUICKEST_S), _SLOWEST_S))
        yield time.monotonic() - began_s
