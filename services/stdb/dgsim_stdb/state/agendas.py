"""One agent's pending events, as people read them."""

import numpy as np

from dgsim_shared.records.spec import Spec
from dgsim_shared.records.stories import Pending
from dgsim_stdb.state.pending_events import HANDLER, OWNER, SENDER, SERIAL, TALLY, TIME, VALUE


def agenda_of(spec: Spec, events: np.ndarray, row: int) -> list[Pending]:
    """In the order in which they will run."""
    events = events[(events[:, OWNER] == row) & (events[:, HANDLER] != TALLY)]
    events = events[np.lexsort(events[:, TIME : SERIAL + 1].T[::-1])]
    return [
        Pending(floats[TIME], spec.events[event[HANDLER]].name, event[SENDER], floats[VALUE])
        for event, floats in zip(events.tolist(), events.view(np.float64).tolist(), strict=True)
    ]
