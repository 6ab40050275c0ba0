"""A private Redis Cluster of three primaries."""

from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import redis

from dgsim.cluster.private_servers import Server, free_ports, private_redis
from dgsim_shared.errors import RunError

SLOT_EDGES = (0, 5461, 10923, 16384)


@contextmanager
def private_redis_cluster():
    with ExitStack() as stack:
        bus_ports, nodes = free_ports(3), []
        servers = [stack.enter_context(private_redis(f"cluster-enabled yes\ncluster-port {p}\n")) for p in bus_ports]
        first = urlsplit(servers[0].url)
        for place, server in enumerate(servers):
            server.wait()
            with redis.Redis.from_url(server.url) as node:
                node.config_set("requirepass", first.password)
                node.config_rewrite()
                node.execute_command("CLUSTER", "ADDSLOTSRANGE", SLOT_EDGES[place], SLOT_EDGES[place + 1] - 1)
                node.execute_command("CLUSTER", "MEET", first.hostname, first.port, bus_ports[0])
            nodes.append(
                stack.enter_context(redis.Redis(first.hostname, urlsplit(server.url).port, password=first.password))
            )

        def log_in(_):
            try:
                if all(node.execute_command("CLUSTER INFO")["cluster_state"] == "ok" for node in nodes):
                    return
            except redis.ConnectionError:
                pass
            raise RunError("The nodes have not all met.")

        children = [child for server in servers for child in server.children]
        yield Server(servers[0].url.replace("redis://", "redis+cluster://"), children, log_in)
