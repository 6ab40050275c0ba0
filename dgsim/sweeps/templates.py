"""Lets a sweep's runs share a model and its layers, and those of a point a template, while no run could tell."""

from collections.abc import Mapping
from typing import Any

from dgsim.review.working_state import input_hashes
from dgsim.running.launch import AnyModel, Execution
from dgsim.setup.creation import Template
from dgsim.setup.model_lookup import load_model
from dgsim.watcher import Watcher
from dgsim_shared.modeling.model import Model
from dgsim_shared.modeling.model_source import load_source, source_of
from dgsim_shared.modeling.params import check_params
from dgsim_shared.modeling.snapshots import Snapshot
from dgsim_shared.records.versions import Manifest, Options
from dgsim_stdb.state.store_contract import Store
from dgsim_worker.rules.loaded_model import LoadedModel


class Templates:
    """No run meets globals that another has changed: the model's file is then run anew. One thread at a time."""

    def __init__(self, model: AnyModel) -> None:
        self._is_file = not isinstance(model, Model)
        self._is_checked = False
        """Whether the snapshot held after the latest setup, which was the last to run any of the model's Python."""
        self._snapshot: Snapshot | None = None
        self._latest: tuple[Mapping[str, Any], Snapshot, Template] | None = None
        """A point's values as given, its parameters as checked, and its template."""
        self._take(load_model(model))
        self.source = source_of(self.model)
        self.global_hashes = input_hashes([], list(self.model._functions().values()), self.source)
        """Made once, so it allows for any rule to be interpreted."""

    def fresh_model(self) -> Model:
        """With its globals as its file left them, if we were given a file."""
        is_fresh, self._is_checked = self._is_checked or self._is_untouched(), False
        if not is_fresh:
            self._take(load_source(self.source) if self._is_file and self.source else self.model)
        return self.model

    def create_world(
        self, given: Mapping[str, Any], seed: int, execution: Execution, store: Store, watcher: Watcher
    ) -> tuple[LoadedModel, str, Manifest, Options]:
        """As `Template.create_world`, with the run's options. The runs of one point have the very same `given`."""
        model = self.fresh_model()
        if self._latest is None or self._latest[0] is not given or not self._latest[1].holds():
            params = check_params(model._params, given)
            options = execution.for_new_run(model, params)
            snapshot = Snapshot((vars(params), params.__pydantic_private__))
            watcher.phase("compiling")
            made = self._latest[2].with_params(params, options) if self._latest else None
            if made is None or not self._is_untouched():  # checking the parameters may have set a global
                self._latest = made = None  # its layers may be large
                watcher.phase("reading layers")
                made = Template(model, params, options, watcher, self.global_hashes)
            watcher.phase("setting up")
            self._latest = given, snapshot, made
        template = self._latest[2]
        if not template.is_compiled:  # its rules may read or change a global at any time, so it keeps these to itself
            self._snapshot = None
        return *template.create_world(seed, store, self._check), template.options

    def _check(self) -> bool:
        self._is_checked = self._is_untouched()
        return self._is_checked

    def _is_untouched(self) -> bool:
        return self._snapshot is not None and self._snapshot.holds()

    def _take(self, model: Model) -> None:
        self.model = model
        self._snapshot, self._latest = Snapshot(model), None
