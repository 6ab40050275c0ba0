"""Tallies the metrics over a span."""

from dgsim_shared.records.tasks import Measure
from dgsim_worker.patch.patch import borrowed
from dgsim_worker.steps.job import Job
from dgsim_worker.steps.reading import load_span


def measure(job: Job, step: Measure) -> None:
    types = job.spec.types
    with borrowed(job.model, is_whole=False) as patch:
        due = {m.name: patch.metrics[m.name] for m in job.model.metrics.tallied if step.span.type in types[m.of].covers}
        for each in patch.agents.values():
            each.table.rows = 0
        load_span(job, patch.agents[step.span.type], step.span, {name for each in due.values() for name in each.names})
        patch.inputs.set(job.task.interval, job.task.metrics)
        patch.run(part for each in due.values() for part in each.steps)
        job.result.tallies = {name: each.tally() for name, each in due.items()}
