"""Tallies the metrics over a span."""

from dgsim_shared.records.tasks import Measure
from dgsim_worker.engine.tallies import take_tally
from dgsim_worker.patch.patch import borrowed
from dgsim_worker.patch.program import Step
from dgsim_worker.steps.job import Job
from dgsim_worker.steps.reading import load_span


def measure(job: Job, step: Measure) -> None:
    spec, filters = job.spec, job.model.metrics.filters
    metrics = [metric for metric in job.model.metrics.tallied if step.span.type in spec.types[metric.of].covers]
    names = {metric.field for metric in metrics if metric.field}.union(
        *(filters[m.name].names for m in metrics if m.where)
    )
    with borrowed(job.model, is_whole=False) as patch:
        for each in patch.agents.values():
            each.table.rows = 0
        load_span(job, patch.agents[step.span.type], step.span, names)
        patch.inputs.set(job.task.interval, job.task.metrics)
        patch.run(Step(take_tally, patch.tallies[metric.name], "metrics") for metric in metrics)
        job.result.tallies = {metric.name: patch.tally(metric.name) for metric in metrics}
