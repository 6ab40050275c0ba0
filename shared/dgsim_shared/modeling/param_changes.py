"""Changes a run's parameters after its start: which may change, and what follows from them."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from dgsim_shared.errors import InputError
from dgsim_shared.modeling.model import Model
from dgsim_shared.modeling.params import change_params, restore_params
from dgsim_shared.modeling.spec_building import describe_rules, with_fixed_start
from dgsim_shared.records.interventions import Intervention, SetParams
from dgsim_shared.records.spec import Revision, Spec


def revise(model: Model, spec: Spec, given: Mapping[str, Any], is_checked: bool = False) -> Revision:
    values = {**spec.params, **given} if is_checked else change_params(model._params, spec.params, given)
    for name, reader in spec.fixed_params.items():
        if name in given and values[name] != spec.params[name]:
            raise InputError(
                f"Parameter {name} can't change during a run or in a fork, since {reader} depends on it. "
                f"Start a new run, with --set {name}=VALUE."
            )
    new = describe_rules(model, restore_params(model._params, values), spec.seed, spec.only)
    for old, now in zip(spec.metrics, new.metrics, strict=True):
        if (old.by or now.by) and replace(old, where=None) != replace(now, where=None):
            raise InputError(
                f"That would change what the grouped metric {old.name} tallies, and during a run or in a fork only its "
                "`where` can change. Start a new run."
            )
    return replace(new.revision(), params=values, start=spec.start if spec.zone else new.start)


def is_start_fixed(model: Model, spec: Spec) -> bool:
    return with_fixed_start(spec, model, restore_params(model._params, spec.params)).fixed_params == spec.fixed_params


def params_entry(asked: Intervention, spec: Spec, revision: Revision) -> Intervention:
    """As the journal holds it: with the values that were taken, and not their spelling."""
    assert isinstance(asked.action, SetParams)
    values = {name: revision.params[name] for name in asked.action.params}
    stale = [name for name, value in values.items() if name in spec.setup_params and value != spec.params[name]]
    warning = f"Setup read {', '.join(stale)}, and is not redone: the agents that it made stay as they are."
    return replace(asked, action=SetParams(values), warning=warning if stale else None)
