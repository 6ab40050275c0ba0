"""Random kills and cuts, while clients run their models again and again, each time divided up in another way."""

import random
import re
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import dgsim as dg
from cluster.foragers import assert_same
from cluster.harness import eventually
from dgsim.cluster.child_processes import end
from dgsim_shared.errors import Error
from dgsim_stdb.runfile.file import RunFile

WARREN, HERDS = Path(__file__).with_name("warren.py"), Path(__file__).with_name("herds.py")
WAYS = {
    WARREN: [f"--keep-every {n} --pace 5 {chunks}" for n in (1, 3, 10) for chunks in ("", "--chunk-size 300")],
    HERDS: ["--keep-every 20", "--keep-every 30", "--keep-every 15 --pace 5"],
}
KILLS = {"worker": 8, "worker-2": 8, "coordinator": 5, "coordinator-2": 5, "stdb": 8, "redis": 6, "rabbitmq": 1}
CLIENT_KILLS = 2
PATIENCE_S = 300

_CANT_BEGIN = re.compile(r"Can't reach|Lost the broker|No \w+ (service )?is running")
"""A command that starts during an outage says so and exits. Its user would try again."""


class _Client:
    def __init__(self, cluster, name, chance, model, intervals):
        self._cluster, self._name, self._chance, self.model = cluster, name, chance, model
        self.unbroken = dg.run(model, intervals=intervals, keep_every=intervals)
        self.generations = []
        """Of each run that has ended."""
        self._begin()

    def kill(self):
        end([self._child])
        self._launch()

    def tend(self, goes_on=True):
        """Whether a run is under way."""
        if self._child is None or (status := self._child.process.poll()) is None:
            return self._child is not None
        if status:
            said = self._cluster.said(self._name)
            assert _CANT_BEGIN.search(said) and not re.search("^running", said, re.MULTILINE), said
            self._launch()
            return True
        assert_same(self._out, self.unbroken)
        with RunFile.open(self._out) as file:
            self.generations.append(file.record().generation)
        self._child = None
        if goes_on:
            self._begin()
        return goes_on

    def _begin(self):
        self._out = self._cluster.folder / self._name / f"chaos-{len(self.generations)}.dgsim"
        self._options = ["--intervals", self.unbroken.intervals, *self._chance.choice(WAYS[self.model]).split()]
        self._launch()

    def _launch(self):
        arguments = ["run", self.model, "--out", self._out, "--force", *self._options]
        with suppress(Error), RunFile.open(self._out) as file:
            arguments = ["resume", self._out] if file.head() else arguments
        (self._out.parent / "said").unlink(missing_ok=True)
        self._child = self._cluster.command(self._name, *arguments, "--cluster")


class Trial:
    """The seed fixes the faults. What each one interrupts depends on the machine's timing."""

    def __init__(self, cluster, seed, models, intervals, longest_cut_s):
        self._cluster, self._chance, self._longest_cut_s = cluster, random.Random(seed), longest_cut_s
        self.faults, self._cuts = Counter(), []
        cluster.start("worker-2", "coordinator-2")
        self.clients = {
            (name := f"client-{number}"): _Client(cluster, name, random.Random(f"{seed} {name}"), model, intervals)
            for number, model in enumerate(models, 1)
        }
        self._odds = KILLS | dict.fromkeys(self.clients, CLIENT_KILLS)
        self._wait_for_progress()

    def strike(self):
        """Half the time the runs must then move on before the next fault. Otherwise faults overlap."""
        chance, cluster = self._chance, self._cluster
        if chance.random() < 0.5:
            (name,) = chance.choices(list(self._odds), list(self._odds.values()))
            self.clients[name].kill() if name in self.clients else cluster.restart(name)
            fault = f"kill {name}"
        else:
            link = cluster.hosts[name := chance.choice(list(self._odds))].link
            link.cut()
            link.shape(chance.choice([10, 100, float("inf")]), chance.choice([0, 0.001, 0.005]))
            self._cuts.append(threading.Timer(self._longest_cut_s * chance.random() ** 2, link.mend))
            self._cuts[-1].start()
            fault = f"cut {name}"
        self.faults[fault.partition("-")[0]] += 1
        time.sleep(chance.random())
        if chance.random() < 0.5:
            self._wait_for_progress()
        if chance.random() < 0.1:  # killed from now on, Redis comes back to this moment, like a replica that lagged
            cluster.redis("SAVE")
        return fault

    def finish(self):
        for cut in self._cuts:
            cut.join()
        eventually(lambda: not self._tend(goes_on=False), PATIENCE_S)
        eventually(self._cluster.is_whole)
        eventually(self._cluster.is_empty)

    def _tend(self, goes_on=True):
        for name, service in self._cluster.services.items():
            if obituary := service.obituary():
                assert _CANT_BEGIN.search(obituary.splitlines()[-1]), obituary
                self._cluster.restart(name)
        return sum(client.tend(goes_on) for client in self.clients.values())

    def _wait_for_progress(self):
        before = self._reached()
        eventually(lambda: time.sleep(0.2) or (self._tend() and self._reached() - before), PATIENCE_S)

    def _reached(self):
        reached = Counter()
        for path in self._cluster.runs.glob("*.dgsim"):
            with RunFile.open(path) as file:
                reached[path] = file.reached().interval
        return reached
