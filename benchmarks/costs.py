"""What a cluster pays for a tile, a task and a byte, and from those an estimate for a billion birds on 256 workers.

Run it on a quiet Linux machine with two cores: python benchmarks/costs.py. It exits with 1 if the target is missed.
"""

import math
import os
import sys
from collections import Counter
from pathlib import Path

from rig import Rig, private_cluster
from trials import NEVER

from dgsim_coordinator.tiling import WORK_PER_SAVE

BILLION, WORKERS, PRIMARIES, LINK_BYTES_PER_S = 10**9, 256, 16, 10e9 / 8
TARGET_S = 3.0
TILE = BILLION // WORKERS
BIRDS = 2 * TILE
"""Two workers then have tiles as large as those of the billion."""
BIRD_BYTES = 40
BORDER = 4 / (2 * math.sqrt(2))
"""A square tile's border, over that of a tile which is half of the sky."""


def processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def totals(rig: Rig) -> dict[str, float]:
    info = rig.redis.info()
    return {name: processor_seconds(rig.processes[name][0].pid) for name in ("coordinator", "stdb")} | {
        "rabbitmq": processor_seconds(rig.rabbitmq_pid),
        "redis": info["used_cpu_sys"] + info["used_cpu_user"],
        "redis bytes": info["total_net_input_bytes"] + info["total_net_output_bytes"],
        "tasks": sum(worker.tasks for worker in rig.status().workers),
    }


def cost(rig: Rig, birds: int, intervals: int, *flags: object, keep_every: int = NEVER) -> Counter[str]:
    """Of one run, with a seed of its own so that no blob is in a cache."""
    before = totals(rig)
    flags += ("--intervals", intervals, "--keep-every", keep_every, "--seed", int(before["tasks"]), "--profile")
    report = rig.run("flocking", "--set", f"birds={birds}", *flags)
    seconds = report["profile"]["seconds"]
    spent = Counter(totals(rig) | report["profile"]["bytes"] | {"store": seconds["store"]})
    spent["wall"] = report["seconds"]["run"] - seconds["archive"]
    spent.subtract(before)
    return spent


def each_of(count: int, more: Counter[str], less: Counter[str]) -> dict[str, float]:
    """A difference leaves out what beginning and ending a run cost."""
    return {name: (more[name] - less[name]) / count for name in more}


def main() -> int:
    with private_cluster() as rig:
        rig.scale(worker=2)
        cost(rig, 200_000, 1)  # compiles
        round_ = each_of(2, *(cost(rig, 32_000, intervals, "--chunk-size", 16) for intervals in (3, 1)))
        short = cost(rig, BIRDS, 2)
        interval, kept = each_of(10, cost(rig, BIRDS, 12), short), each_of(1, cost(rig, BIRDS, 2, keep_every=1), short)

    task_s = (round_["coordinator"] + round_["rabbitmq"]) / round_["tasks"]
    byte_s = kept["redis"] / kept["redis bytes"] + 1 / LINK_BYTES_PER_S
    rim_bytes = BORDER * interval["read"] / 2
    save_s = kept["store"] + BILLION * BIRD_BYTES * byte_s / PRIMARIES
    print(f"A tile of {TILE:,} birds, with its barrier: {1e9 * interval['wall'] / TILE:.0f} ns an agent-step")
    print(f"A task, in the coordinator and RabbitMQ: {1000 * task_s:.2f} ms")
    print(f"A square tile's rims: {rim_bytes / 1e6:.2f} MB, written once and read once")
    print(f"A byte through Redis: {1e9 * kept['redis'] / kept['redis bytes']:.2f} ns")
    print(f"Saving, in a worker: {1e9 * kept['store'] / TILE:.0f} ns an agent. In all: {save_s:.1f} s")
    print(f"Keeping, in stdb: {1e9 * kept['stdb'] / BIRDS:.0f} ns an agent")
    parts = {
        "workers": interval["wall"],
        "tasks": WORKERS * task_s,
        "rims": 2 * WORKERS * rim_bytes * byte_s / PRIMARIES,
        "saves": interval["wall"] / WORK_PER_SAVE,
    }
    print(f"An interval of a billion birds on {WORKERS} workers, if nothing overlaps:")
    print(*(f"  {name}: {seconds:.3f} s" for name, seconds in parts.items()), sep="\n")
    print(f"  in all: {sum(parts.values()):.2f} s (target: {TARGET_S})")
    return int(sum(parts.values()) > TARGET_S)


if __name__ == "__main__":
    sys.exit(main())
