"""Too long for CI. Run it with: pytest tests/cluster/test_chaos.py --kills 100 -s"""

import random
import time
from collections import Counter

import pytest

import dgsim as dg
from cluster.foragers import assert_same
from cluster.harness import eventually, kill, start_again

VICTIMS = {"worker": 40, "coordinator": 22, "stdb": 18, "redis": 10, "client": 7, "rabbitmq": 3}


@pytest.mark.timeout(0)
def test_a_run_survives_random_kills(request, cluster, redis_server, broker_server, foragers):
    if not (kills := request.config.getoption("kills")):
        pytest.skip("give --kills")
    chance, killed = random.Random(kills), Counter()
    cluster.scale(worker=3, coordinator=2)
    client = foragers.submit("--intervals", "1000000", "--chunk-size", "10", "--keep-every", "3", "--pace", "2")
    eventually(lambda: list(cluster.runs.glob("*.dgsim")) and "running" in foragers.said())
    for victim in chance.choices(list(VICTIMS), list(VICTIMS.values()), k=kills):
        time.sleep(chance.uniform(0, 3))
        killed[victim] += 1
        if server := {"redis": redis_server, "rabbitmq": broker_server}.get(victim):
            kill(server)
            start_again(server)
            continue
        process = client if victim == "client" else chance.choice(cluster.processes[victim])
        assert process.poll() is None, foragers.said() + cluster.log()[-2000:]
        process.kill()
        process.wait()
        if victim == "client":
            eventually(lambda: not cluster.status().problems)
            said = len(foragers.said())
            client = foragers.command("resume", foragers.out, "--cluster")
            eventually(lambda said=said: "running" in foragers.said()[said:])
        else:
            cluster.scale(**{victim: len(cluster.processes[victim])})
    (run,) = eventually(lambda: cluster.status().runs)
    eventually(lambda: [now for now in cluster.status().runs if now.interval > run.interval])
    assert foragers.command("abort").wait() == 0
    client.wait()
    survivor = dg.open(foragers.out)
    assert survivor.status == "stopped"
    assert_same(foragers.out, dg.run(foragers.path, intervals=survivor.intervals, compiled=False))
    eventually(cluster.is_empty)
    print(f"\n{dict(killed)}: {survivor.intervals} intervals in {foragers.record().generation} generations")
