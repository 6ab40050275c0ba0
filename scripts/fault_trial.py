"""Kills and cuts off a cluster's parts at random, and checks that every run still ends with the embedded run's digest.

Each part has a network namespace of its own if this runs as root on Linux, and is behind a relay otherwise.
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from cluster.chaos import HERDS, WARREN, Trial
from cluster.spread import spread_cluster

INTERVALS = 60
HEARTBEAT_S = 2
LONGEST_CUT_S = 15
"""Long enough for both RabbitMQ and a client of Redis to give a connection up."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--relays", action="store_true", help="even if namespaces can be had")
    arguments, folder, began_s = parser.parse_args(), Path(tempfile.mkdtemp(prefix="dgsim-trial-")), time.monotonic()
    print(f"If the trial fails, each host's files and output stay in {folder}.")
    with spread_cluster(folder, arguments.relays, heartbeat_s=HEARTBEAT_S) as cluster:
        trial = Trial(cluster, arguments.seed, [WARREN, HERDS], INTERVALS, LONGEST_CUT_S)
        for number in range(1, arguments.faults + 1):
            print(f"{number:4} {trial.strike():20} {time.monotonic() - began_s:6.0f} s", flush=True)
        trial.finish()
    print(", ".join(f"{fault}: {count}" for fault, count in sorted(trial.faults.items())))
    for client in trial.clients.values():
        print(
            f"On {type(cluster.network).__name__.lower()}, {len(client.generations)} runs of {client.model.stem} took "
            f"{sum(client.generations)} generations. All have the digest {client.unbroken.digest()}."
        )
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
