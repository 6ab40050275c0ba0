"""Puts into words what stopped a patch's ops, with the user's own line where there is one."""

from typing import NoReturn

import numpy as np
from msgspec.structs import replace

from dgsim_shared.errors import InputError, RunError
from dgsim_shared.modeling.error_lines import explain, place_of
from dgsim_shared.modeling.value_checks import confined, stored
from dgsim_worker.engine.events import LONGEST_CHAIN
from dgsim_worker.kernels import frames
from dgsim_worker.patch.drafts import Calling, Drafting, buffer_of
from dgsim_worker.patch.inputs import Inputs
from dgsim_worker.rules.compiler.stops import place_of_failure
from dgsim_worker.rules.rule import Rule
from dgsim_worker.rules.vocabulary import check_change
from dgsim_worker.tables import admission
from dgsim_worker.tables.admission import Fault


def _blame(rule: Rule, agent_id: int, interval: int) -> str:
    return f"{rule.title} failed for agent {agent_id} in interval {interval}"


def raise_for_call(drafting: Drafting, calling: Calling, inputs: Inputs, error: BaseException) -> NoReturn:
    rule, row, call = calling.rule, int(calling.words[frames.ROW]), int(calling.words[frames.CALL])
    if calling.errors:
        error = calling.errors.pop()
    elif not rule.loop:  # a signal's handler raised just as Python was entered, where nothing can catch it
        raise KeyboardInterrupt
    else:  # machine code keeps no line numbers, so the interpreter repeats the call to find the user's line
        before = calling.call.before.view()
        for write in calling.call.saved:
            words = slice(row * write.column.width, (row + 1) * write.column.width)
            saved, before = np.split(before, [write.column.width])
            buffer_of(write).view()[words] = saved if drafting.is_events else write.column.values.view()[words]
        try:
            calling.interpreter.run(rule.function, inputs.for_interpreter(), call, call + 1)
        except (Exception, SystemExit) as again:
            error = again
    if not isinstance(error, Exception | SystemExit):
        raise error
    heading = _blame(rule, drafting.agents.read("id")[row], inputs.interval)
    raise RunError(explain(error, f"{heading}: ", place_of_failure(error, rule.function))) from error


def raise_for_fault(fault: Fault, names: list[str], inputs: Inputs) -> NoReturn:
    spec, rules, interval = inputs.model.spec, inputs.model.rules, inputs.interval
    kind, as_float = list(spec.types.values())[fault.table], np.array([fault.value]).view(np.float64)
    if fault.rule < 0:
        cause = "ctx.add" if fault.rule == admission.BY_ADDING else "An event"
        who, line = f"{cause} failed for agent {fault.agent} in interval {interval}", ""
    else:
        who, line = _blame(rules[fault.rule], fault.agent, interval), f"\n{place_of(rules[fault.rule].function)}"
    match fault.code:
        case admission.BAD_VALUE:
            field, carry = kind.fields[names[fault.name]], fault.extra * (fault.rule == admission.BY_ADDING)
            values = as_float if field.kind == "float" else [fault.value + (carry << 64)]
            confined(
                spec.space,
                field.name,
                stored(field, np.array(values, object if carry else None), lambda _: who, RunError),
                lambda _: who,
                RunError,
            )
        case admission.NOT_WHOLE:
            stored(replace(kind.fields[names[fault.name]], kind="int", dtype="<i8"), as_float, lambda _: who, RunError)
        case admission.BAD_FORM:
            field = kind.fields[names[fault.name]]
            wanted = {"vector": f"a row of {field.width} numbers", "label": "text"}.get(field.kind, "one number")
            raise RunError(f"{who}: {field.name} takes {wanted}.")
        case admission.BAD_FIELD:
            try:
                check_change(fault.value, kind, names[fault.name])
            except InputError as error:
                raise RunError(f"{who}: {error}{line}") from None
        case admission.BAD_HANDLER:
            event = spec.events[fault.name]
            raise RunError(f"{who}: {event.name} is a handler of {event.type}, and not of {kind.name}.{line}")
        case admission.CONFLICT:
            first, second = rules[fault.rule], rules[fault.extra]
            raise RunError(
                f"Behaviours {first.name} and {second.name} both assign the {first.layout.group_of(names[fault.name])} "
                f"of agent {fault.agent} in interval {interval}. Give one a later `stage=`, or have both use "
                f"ctx.add(me, ...).{line}\n{place_of(second.function)}"
            )
        case admission.ENDLESS:
            raise RunError(
                f"{who}: it is part of a chain of over {LONGEST_CHAIN:,} events that all happen at time "
                f"{as_float[0]:g}. Give one of them a delay above 0, or end the chain with a field.{line}"
            )
    raise AssertionError(f"Python accepts what fault {fault.code} refused.")
