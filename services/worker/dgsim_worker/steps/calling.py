"""Makes a run of a rule's calls, compiled or interpreted, and turns what one raises into a message for the user."""

from collections.abc import Callable
from functools import partial

from dgsim_shared.errors import RunError
from dgsim_shared.modeling.error_lines import explain, place_of
from dgsim_worker.kernels import frames
from dgsim_worker.profiling import meter
from dgsim_worker.rules.frame import Frame
from dgsim_worker.rules.interpreter import Interpreter
from dgsim_worker.rules.rule import Rule
from dgsim_worker.steps.call_results import blame
from dgsim_worker.steps.job import Job


def caller(job: Job, rule: Rule, frame: Frame) -> Callable[[int, int], None]:
    """A function of the first and the last of the frame's calls to make."""
    run = partial(_run_compiled, job, rule, frame) if rule.loop else _interpreter(job, rule, frame)

    def metered(first: int, last: int) -> None:
        before = meter.switch(f"rule:{rule.name}")
        run(first, last)
        meter.counts[f"calls:{rule.name}"] += int(last - first)
        meter.switch(before)

    return metered


def _run_compiled(job: Job, rule: Rule, frame: Frame, first: int, last: int) -> None:
    assert rule.loop is not None
    try:
        while rule.loop(frame.address, first, last) < last:
            first = frame.undo_call()
    except Exception as error:
        # Machine code keeps no line numbers, so the interpreter repeats the call to find the user's line.
        call = frame.undo_call()
        _interpreter(job, rule, frame)(call, call + 1)
        raise _failure(job, rule, frame, error) from error


def _interpreter(job: Job, rule: Rule, frame: Frame) -> Callable[[int, int], None]:
    interpreter = Interpreter(frame, job.model.enums, job.model.inputs(job.task.interval, job.task.metrics))

    def run(first: int, last: int) -> None:
        try:
            interpreter.run(rule.function, first, last)
        except (Exception, SystemExit) as error:
            raise _failure(job, rule, frame, error) from error

    return run


def _failure(job: Job, rule: Rule, frame: Frame, error: BaseException) -> RunError:
    heading = blame(rule, frame.callers["id"][frame.words[frames.ROW]], job.task.interval)
    return RunError(explain(error, f"{heading}: ", place_of(rule.function)))
