"""Reviews a model's functions, before they are compiled."""

import ast
from pathlib import Path
from types import FunctionType

from dgsim.review import mesa_habits, repeatability
from dgsim.review.findings import Finding, report
from dgsim.review.syntax import Syntax
from dgsim_shared.modeling.bytecode_references import reached
from dgsim_shared.modeling.chosen_rules import function_of
from dgsim_shared.modeling.model import Model
from dgsim_shared.modeling.used_agent_types import agent_classes
from dgsim_shared.records.spec import Event, Source, Spec


def review_code(model: Model, spec: Spec, compiled: bool, setup: FunctionType | None) -> None:
    classes = agent_classes(model)
    functions = [(function_of(model, spec, rule), rule) for rule in spec.rules if spec.has(rule.name)]
    helpers = {called for function, _ in functions for called in reached(function)[1:]}
    for function, rule in functions:
        title = f"{'Handler' if isinstance(rule, Event) else 'Behaviour'} {rule.name}"
        is_compiled = compiled and rule.compiled
        for syntax in map(Syntax, reached(function)):
            found = [*repeatability.in_rule(syntax), *mesa_habits.in_names(syntax, is_compiled)]
            if syntax.function is function:
                found += mesa_habits.Agents(syntax, rule, spec, classes).findings()
                found += () if function in helpers else mesa_habits.in_result(syntax)
            report(title, syntax.function.__code__.co_filename, found, is_compiled)
    for syntax in map(Syntax, reached(setup) if setup else ()):
        report("Setup", syntax.function.__code__.co_filename, repeatability.in_setup(syntax))
    if spec.source:
        _warn_of_idle_functions(spec.source, set(classes))


def _warn_of_idle_functions(source: Source, type_names: set[str]) -> None:
    """Those that look like a rule or a setup, have no decorator, and are named nowhere."""
    trees = {name: ast.parse(text) for name, text in source.files.items()}

    def is_named(name: str) -> bool:
        nodes = (node for tree in trees.values() for node in ast.walk(tree))
        return any(getattr(node, "id", getattr(node, "attr", None)) == name for node in nodes)

    for owner in (top := trees[source.main], *top.body):
        is_type = isinstance(owner, ast.ClassDef) and owner.name in type_names
        for node in getattr(owner, "body", ()) if owner is top or is_type else ():
            if isinstance(node, ast.FunctionDef) and not node.decorator_list:
                arguments = [argument.arg for argument in node.args.args]
                if is_type and node.name in ("step", "advance", "go"):
                    fix = f"Make it a function of (me, ctx), under @model.behavior({getattr(owner, 'name', '')})."
                elif arguments[:1] == ["me"] and arguments[-1] == "ctx":
                    fix = "Put @model.behavior(Type) or @model.event(Type) above it."
                elif arguments == ["world", "params"]:
                    fix = "Put @model.setup above it."
                else:
                    continue
                if not is_named(node.name):
                    finding = Finding(f"never runs. {fix}", node.lineno, "never")
                    report(f"Function {node.name}", str(Path(source.folder, source.main)), [finding])
