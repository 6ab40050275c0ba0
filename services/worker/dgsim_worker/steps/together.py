"""Makes a `together` behaviour's one call, and carries its outcome to the tasks that have the agents' spans."""

from functools import partial

import numpy as np

from dgsim_shared.records.spec import AgentType
from dgsim_shared.records.tasks import Convene, Span
from dgsim_stdb.state.chunks import widen
from dgsim_worker.frozen_state import State
from dgsim_worker.patch.drafts import Drafting
from dgsim_worker.patch.gathering import deliver
from dgsim_worker.patch.patch import Patch, borrowed
from dgsim_worker.profiling import meter
from dgsim_worker.rules.populations import Part, Rows, order_by_id
from dgsim_worker.rules.together import Outcome
from dgsim_worker.steps.job import Job


def convene(job: Job, step: Convene) -> None:
    with borrowed(job.model, is_whole=False) as patch:
        gathering = patch.gatherings[step.behavior]
        patch.inputs.set(job.task.interval, job.task.metrics)
        meter.switch(gathering.calling.part)
        outcomes = gathering.outcomes(partial(_find, job.state))
    meter.switch("effects")
    for number, span in step.spans.items():
        if span.type in outcomes:
            its = outcomes[span.type].cut(span.first, span.last)
            table = {"records": its.records, "texts": its.texts}
            for name, marks in its.assigned.items():
                table |= {f"values {name}": its.values[name], f"assigned {name}": marks}
            job.post(_channel(step.behavior), number, table)


def receive(job: Job, patch: Patch, drafting: Drafting) -> None:
    if table := job.received(_channel(drafting.rules[0].rank)):
        names = [name for name in drafting.writes if f"values {name}" in table]
        values, assigned = ({name: table[f"{part} {name}"] for name in names} for part in ("values", "assigned"))
        outcome = Outcome(drafting.agents.table.rows, values, assigned, table["records"], table["texts"])
        deliver(outcome, drafting, patch.texts)


def _channel(rank: int) -> str:
    return f"answer:together {rank}"


def _find(state: State, kind: AgentType) -> tuple[list[Part], Rows]:
    def read(chunks: np.ndarray, name: str) -> np.ndarray:
        return widen(state.stored(kind, chunks, [name])[name])

    parts = [
        Part(name, state.first_address(Span(name, 0, 0)), state.rows_in(chunks), partial(read, chunks))
        for name in kind.covers
        for chunks in [state.own_chunks(name)]
    ]
    return parts, order_by_id(parts)
