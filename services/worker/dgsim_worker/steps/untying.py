"""Removes, in rounds, the links that a barrier or an intervention has left without an end."""

import numpy as np

from dgsim_shared.records.tasks import ROW_BITS, Untie
from dgsim_worker.frozen_state import ADDRESS
from dgsim_worker.steps import lookups
from dgsim_worker.steps.job import Job
from dgsim_worker.steps.merge import rewrite


def untie(job: Job, step: Untie) -> None:
    spec, ends = job.spec, job.spec.types[step.span.type].ends
    links = job.state.span_table(step.span, ends)
    if not step.has_asked:
        lookups.ask_for_ids(job, step, np.concatenate([links[end] for end in ends]))
        if job.result.parcels:
            return
    living, names, staying = lookups.directory(job), list(spec.types), np.ones(len(links["id"]), bool)
    for end, wanted in ends.items():
        fits = np.isin(living[ADDRESS] >> ROW_BITS, list(map(names.index, spec.types[wanted].covers)))
        staying &= np.isin(links[end], living["id"][fits])
    if not staying.all():
        rewrite(job, step.span, {}, staying)
