"""How many bytes a million birds make a cluster move: out of Redis, and through the coordinator.

Run it with: python benchmarks/traffic.py. It needs Linux, and exits with 1 if a target is missed.
"""

import re
import sys
from pathlib import Path

from rig import Cable, private_cluster

BIRDS, INTERVALS = 1_000_000, 20
STATE_BYTES = BIRDS * 5 * 8
TARGETS = {2: 0.25, 16: 0.25}
"""Workers, and the most that they may read from Redis in an interval, as a multiple of the state."""


def peak_bytes(pid: int) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


def main() -> int:
    missed = False
    with private_cluster() as rig:
        cables = {name: Cable(rig.settings[name]) for name in ("DGSIM_BROKER", "DGSIM_STORE")}
        rig.scale(coordinator=0)
        coordinator = rig.add("coordinator", **{name: cable.url for name, cable in cables.items()}).pid
        idle_bytes = peak_bytes(coordinator)
        for seed, (workers, target) in enumerate(TARGETS.items()):  # another seed, so that no blob is in a cache
            rig.scale(worker=workers)
            read = rig.redis.info("stats")["total_net_output_bytes"]
            passed = sum(cable.bytes for cable in cables.values())
            rig.run(
                "flocking", "--set", f"birds={BIRDS}", "--intervals", INTERVALS, "--keep-every", 100, "--seed", seed
            )
            read = (rig.redis.info("stats")["total_net_output_bytes"] - read) / INTERVALS / STATE_BYTES
            passed = (sum(cable.bytes for cable in cables.values()) - passed) / INTERVALS / STATE_BYTES
            missed |= read > target
            print(
                f"{workers:2} workers: an interval read {read:.2f} times the state from Redis (target: {target}), "
                f"and {passed:.2%} of the state's size passed through the coordinator."
            )
        grown = (peak_bytes(coordinator) - idle_bytes) / 1e6
        print(f"The state is {STATE_BYTES / 1e6:.0f} MB. The coordinator's peak memory grew by {grown:.1f} MB.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
