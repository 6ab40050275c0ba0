"""`try`, in place of numba's, which drops keywords and finishes a step that has failed, with zeros.

Each step that can raise is set between calls of `_attempt` and `_has_failed`, and a branch to its handler follows.
A failure inside jumps straight to the second call.
"""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from numba.core import byteflow, cgutils, interpreter, ir, ir_utils, lowering, types
from numba.extending import intrinsic

from dgsim_worker.rules.compiler import stops
from dgsim_worker.rules.compiler.passes import called_by, held, operation_of, refusal, swapped

_RAISES = ("RAISE_VARARGS", "RERAISE")
_FALLIBLE = (
    *("BINARY_", "UNARY_", "CALL", "COMPARE_OP", "CONTAINS_OP", "FORMAT_", "GET_ITER", "TO_BOOL", "UNPACK_SEQUENCE"),
    *("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR"),
)
"""How the names of the steps begin."""
_TESTS = ("FOR_ITER", "_IF_TRUE", "_IF_FALSE", "_OR_POP")
"""How those end that may fail before they jump."""


@intrinsic
def _attempt(_: Any) -> Any:
    return types.none(), lambda context, builder, signature, values: context.get_dummy_value()


@intrinsic
def _has_failed(_: Any) -> Any:
    return types.boolean(), lambda context, builder, signature, values: cgutils.false_bit


def _has_try(bytecode: Any) -> bool:
    names = [step.opname for step in bytecode]
    return names.count("PUSH_EXC_INFO") > names.count("WITH_EXCEPT_START")


class TryInterpreter(interpreter.Interpreter):
    def interpret(self, bytecode: Any) -> Any:
        self._handlers: dict[int, Any] = {}
        self._onward: dict[int, Any] = {}
        """Blocks for the jumps that have yet to be made when a step has not failed. No step has an odd offset."""
        if not _has_try(bytecode):
            return super().interpret(bytecode)
        for step in bytecode:
            if step.opname == "WITH_EXCEPT_START":
                raise refusal("`with` does not compile beside a `try`. Move one of them into a helper.", self.loc)
            is_fallible = step.opname.startswith(_FALLIBLE + _RAISES) or step.opname.endswith(_TESTS)
            if is_fallible and "INTRINSIC" not in step.opname and (entry := bytecode.find_exception_entry(step.offset)):
                self._handlers[step.offset] = entry
        bytecode.exception_entries = ()
        with swapped(byteflow, TraceRunner=_tracer(self._handlers)):
            return super().interpret(bytecode)

    def _dispatch(self, step: Any, operands: Any) -> None:
        if (entry := self._handlers.get(step.offset)) is None:
            return super()._dispatch(step, operands)
        block, onward = self.current_block, step.next
        for name in self.dfainfo.outgoing_edgepushed[entry.target]:
            self.store(ir.Const(None, self.loc), name)
            self._exception_vars.add(name)
        if step.opname in _RAISES:  # a handler catches everything, so which exception it is makes no difference
            return block.append(ir.Jump(entry.target, self.loc))
        self._inject_call(_attempt, "$attempt")
        super()._dispatch(step, operands)
        if block.is_terminated:
            onward = step.offset + 1
            self._onward[onward] = ir.Block(block.scope, self.loc)
            self._onward[onward].append(block.body.pop())
        self._inject_call(_has_failed, "$has_failed", "$failed")
        block.append(ir.Branch(self.get("$failed"), entry.target, onward, self.loc))

    def _end_try_blocks(self) -> None:
        """numba calls this when it has made all its blocks."""
        super()._end_try_blocks()
        self.blocks.update(self._onward)

    def op_RERAISE(self, step: Any, exc: Any) -> None:
        """The interpreter repeats a call that fails, and so finds what was raised."""
        self.current_block.append(ir.StaticRaise(RuntimeError, ("An error passed through a `try`.",), self.loc))


def _tracer(handlers: dict[int, Any]) -> type:
    class Tracer(byteflow.TraceRunner):
        def dispatch(self, state: Any) -> None:
            step = state.get_inst()
            super().dispatch(state)
            if entry := handlers.get(step.offset):
                if not state.has_terminated():
                    state.fork(pc=step.next)
                state.fork(pc=entry.target, npop=state.stack_depth - entry.depth, npush=1 + entry.lasti)

    return Tracer


class TryLower(lowering.Lower):
    def init(self) -> None:
        self._attempts = _attempts_in(self.func_ir)
        self._landings: dict[int, tuple[Any, Any]] = {}
        super().init()

    @property
    def _disable_sroa_like_opt(self) -> bool:
        """A failure skips assignments, so each variable needs a slot that is cleared beforehand."""
        return bool(self._attempts) or super()._disable_sroa_like_opt

    def lower_inst(self, step: Any) -> None:
        if (attempt := self._attempts.get(id(step))) is None:
            return super().lower_inst(step)
        builder = self.builder
        if attempt not in self._landings:
            self._landings[attempt] = builder.append_basic_block("landing"), builder.append_basic_block("failed")
        landing, failed = self._landings[attempt]
        if called_by(self.func_ir, step) is not _has_failed:
            with self._caught(failed):
                return super().lower_inst(step)
        well = builder.block
        builder.branch(landing)
        builder.position_at_end(failed)
        builder.branch(landing)
        builder.position_at_end(landing)
        outcome = builder.phi(cgutils.bool_t)
        outcome.add_incoming(cgutils.false_bit, well)
        outcome.add_incoming(cgutils.true_bit, failed)
        self.storevar(outcome, step.target.name)

    def post_lower(self) -> None:
        for block in (block for pair in self._landings.values() for block in pair if not block.is_terminated):
            with self.builder.goto_block(block):  # the attempt can't end well, so numba has dropped its handler
                stops.stop_if(self, cgutils.true_bit, "This always raises inside a `try`. Pass compiled=False.")
                self.builder.unreachable()
        super().post_lower()

    @contextlib.contextmanager
    def _caught(self, failed: Any) -> Iterator[None]:
        def catch(status: Any) -> None:
            onward = self.builder.append_basic_block("stopped")
            self.builder.cbranch(self.builder.icmp_signed("==", status, stops.RAISED), failed, onward)
            self.builder.position_at_end(onward)

        with stops.on_failure(self.builder, catch):
            yield


def split_attempts(function: Any, names: set[str]) -> None:
    """Where an inlined function sets one of these variables, each of its steps becomes an attempt of its own.

    A failure would otherwise jump past the copies by which numba carries the variable to the handler.
    """
    attempts = _attempts_in(function)
    inside = [step for block in function.blocks.values() for step in block.body if id(step) in attempts]
    marks = {id(step): called_by(function, step) for step in inside}
    wanted = {
        attempts[id(step)]
        for step in inside
        if marks[id(step)] is _attempt or (isinstance(step, ir.Assign) and step.target.name in names)
    }
    ends = {
        attempts[id(step)]: step for step in inside if marks[id(step)] is _has_failed and attempts[id(step)] in wanted
    }
    labels = itertools.count(max(function.blocks) + 1)
    exits = {attempt: (next(labels), next(labels)) for attempt in ends}

    def begin(label: int, near: Any) -> Any:
        return function.blocks.setdefault(label, ir.Block(near.scope, near.loc))

    def call(block: Any, mark: Any, place: Any) -> Any:
        return held(block, ir.Expr.call(held(block, ir.Global("mark", mark, place), place), [], (), place), place)

    for block in list(function.blocks.values()):
        steps, block.body = block.body, []
        for step in steps:
            (failed, after), at = exits.get(attempts.get(id(step), 0), (None, None)), step.loc
            if id(step) in ends:
                continue
            if failed is None or after is None:
                block.append(step)
            elif marks[id(step)] is _has_failed:
                for each, has_failed in ((block, False), (begin(failed, block), True)):
                    each.body += [ir.Assign(ir.Const(has_failed, at), step.target, at), ir.Jump(after, at)]
                block = begin(after, block)
            elif isinstance(step, ir.Raise | ir.StaticRaise):
                block.append(ir.Jump(failed, at))
            elif marks[id(step)] is not _attempt and _may_fail(step):
                result = None
                call(block, _attempt, at)
                block.append(step)
                if isinstance(step, ir.Assign):
                    result, step.target = step.target, block.scope.make_temp(at)
                block.append(ir.Branch(call(block, _has_failed, at), failed, onward := next(labels), at))
                block = begin(onward, block)
                block.body += [ir.Assign(step.target, result, at)] if result else []
            else:
                block.append(step)
    ir_utils._the_max_label.update(next(labels))
    function._definitions = ir_utils.build_definitions(function.blocks)


def _may_fail(step: Any) -> bool:
    if isinstance(step, ir.Assign):
        return operation_of(step.value) not in (
            None,
            "make_function",
            "build_tuple",
            "cast",
            "pair_first",
            "pair_second",
        )
    return isinstance(step, ir.SetItem | ir.StaticSetItem | ir.SetAttr | ir.DelItem)


def _attempts_in(function: Any) -> dict[int, int]:
    """The innermost attempt that each step is in, both by `id`. One spans blocks if a closure was inlined there."""
    function._definitions = ir_utils.build_definitions(function.blocks)
    attempts, entered = dict[int, int](), {min(function.blocks): list[int]()}
    for label in (waiting := list(entered)):
        inside = list(entered[label])
        for step in function.blocks[label].body:
            if inside:
                attempts[id(step)] = inside[-1]
            if (called := called_by(function, step)) is _attempt:
                inside.append(id(step))
            elif called is _has_failed:
                inside.pop()
        for onward in function.blocks[label].terminator.get_targets():
            if onward not in entered:
                entered[onward] = inside
                waiting.append(onward)
    return attempts
