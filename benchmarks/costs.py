"""What a cluster pays for a barrier, a task and a byte. The estimate in docs/performance.md rests on these.

Run it on a quiet Linux machine with 16 GB of memory: python benchmarks/costs.py
"""

import os
from collections import Counter
from pathlib import Path

from rig import Rig, private_cluster
from trials import NEVER

from dgsim_coordinator.task_sizing import MOST_TASK_ROWS

BIRDS = 34_000_000
"""About the fewest whose chunks and tasks are as large as those of a billion."""


def processor_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def totals(rig: Rig) -> dict[str, float]:
    info = rig.redis.info()
    return {name: processor_seconds(rig.processes[name][0].pid) for name in ("coordinator", "stdb")} | {
        "rabbitmq": processor_seconds(rig.rabbitmq_pid),
        "redis": info["used_cpu_sys"] + info["used_cpu_user"],
        "redis bytes": info["total_net_input_bytes"] + info["total_net_output_bytes"],
        "tasks": rig.status().workers[0].tasks,
    }


def cost(rig: Rig, birds: int, intervals: int, *flags: object, keep_every: int = NEVER) -> Counter[str]:
    """Of one run, with a seed of its own so that no blob is in a cache."""
    before = totals(rig)
    flags += ("--intervals", intervals, "--keep-every", keep_every, "--seed", int(before["tasks"]), "--profile")
    report = rig.run("flocking", "--set", f"birds={birds}", *flags)
    seconds = report["profile"]["seconds"]
    spent = Counter(totals(rig) | report["profile"]["bytes"] | {"wall": report["seconds"]["run"]})
    spent["worker"] = sum(seconds[part] for part in ("rules", "searches", "effects", "sorting", "store"))
    spent.subtract(before)
    return spent


def each_of(count: int, more: Counter[str], less: Counter[str]) -> dict[str, float]:
    """A difference leaves out what beginning and ending a run cost."""
    return {name: (more[name] - less[name]) / count for name in more}


def main() -> None:
    with private_cluster() as rig:
        rig.scale(worker=1)
        cost(rig, 100_000, 1)  # compiles

        interval = each_of(2000, cost(rig, 10, 2100), cost(rig, 10, 100))
        print(f"A round of one task, its barrier and the commit: {1000 * interval['wall']:.1f} ms")

        interval = each_of(2, *(cost(rig, 32_000, intervals, "--chunk-size", 16) for intervals in (3, 1)))
        print(f"A task, with {interval['tasks']:,.0f} of them an interval:")
        for name in ("coordinator", "rabbitmq"):
            print(f"  {name}: {1000 * interval[name] / interval['tasks']:.2f} ms")

        short = cost(rig, BIRDS, 2)
        interval, kept = each_of(3, cost(rig, BIRDS, 5), short), each_of(1, cost(rig, BIRDS, 2, keep_every=1), short)
        print(f"An agent-step, with {BIRDS:,} birds in tasks of up to {MOST_TASK_ROWS:,}:")
        print(f"  the worker: {1e9 * interval['worker'] / BIRDS:.0f} ns")
        print(
            f"  read before any cache: {interval['read'] / BIRDS:.0f} B; written: {interval['written'] / BIRDS:.0f} B"
        )
        print(f"  through Redis, with one worker's cache: {interval['redis bytes'] / BIRDS:.0f} B")
        print(f"  stdb, if the interval is kept: {1e9 * kept['stdb'] / BIRDS:.0f} ns")
        print(f"A byte through Redis: {1e9 * interval['redis'] / interval['redis bytes']:.2f} ns")


if __name__ == "__main__":
    main()
