"""Runs interval after interval with no return to Python, and writes down what each one's metrics are made from."""

from dgsim_worker.engine.tallies import LIMBS, SUM, Tallying
from dgsim_worker.engine.world import World
from dgsim_worker.kernels.memory import Buffer, Buffered, appended, as_word, at, copy
from dgsim_worker.kernels.ops import now_ns, op, run_steps
from dgsim_worker.kernels.structs import struct


@struct
class Ledger(Buffered):
    world: World
    program: int
    steps: int
    inputs: Buffer
    """The world's, for one interval after another."""
    tallies: list[Tallying]
    entries: Buffer
    """For each interval: each table's rows, and then each tally's count, its rest, and its limbs or its extreme."""


@op
def run_intervals(ledger: Ledger, count: int, patience_ns: int) -> None:
    """None is begun once that time has passed."""
    world, words, end_ns = ledger.world, ledger.inputs.used // count, now_ns() + patience_ns
    for place in range(count):
        if now_ns() > end_ns:
            break
        copy(world.inputs, at(ledger.inputs.data, place * words), words)
        run_steps(ledger.program, ledger.steps, 0, 1)
        for table in world.tables:
            appended(ledger.entries, 1)[0] = table.rows
        for tally in ledger.tallies:
            entry = appended(ledger.entries, 2 + (LIMBS // 2 if tally.fold == SUM else 1))
            entry[0], entry[1], entry[2] = tally.count, as_word(tally.rest), tally.extreme
            if tally.fold == SUM:
                copy(at(entry, 2), tally.limbs.data, LIMBS // 2)
