"""A cluster in which each server, service and client has a host and a working folder of its own."""

import os
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import redis

from cluster.harness import DGSIM, QUEUES, eventually, kill, start_again
from cluster.networks import Namespaces, Relays
from dgsim.cluster.child_processes import Child, end
from dgsim.cluster.private_servers import free_ports, private_rabbitmq, private_redis
from dgsim_shared.cluster.broker import Broker, BrokerError
from dgsim_shared.cluster.messages import TASKS


@contextmanager
def spread_cluster(folder, relays=False, tls=True, heartbeat_s=None):
    """With stdb, a coordinator and a worker. With `tls`, all that crosses a link is under a private authority."""
    with (Relays if relays or not Namespaces.can_be_had() else Namespaces)() as network, ExitStack() as stack:
        cluster = Spread(folder, network, stack, tls, heartbeat_s)
        cluster.start("stdb", "coordinator", "worker")
        yield cluster


class Spread:
    """A service's name is its command, with a suffix such as -2 if there are several."""

    def __init__(self, folder, network, stack, tls, heartbeat_s):
        self.folder, self.network, self.runs = folder, network, folder / "stdb/runs"
        self.hosts, self.services, self._settings, self._children = {}, {}, {}, []
        broker, store = self.host("rabbitmq"), self.host("redis")
        (broker_port,), (store_port,) = broker.call(free_ports, 1), store.call(free_ports, 1)
        broker_config = f"listeners.tcp.2 = {broker.address}:{broker_port}\n"
        store_config = f"bind {' '.join({'127.0.0.1', store.address})}\n"
        if tls:
            certificate, key = _certify(folder, {broker.address, store.address})
            broker_config = broker_config.replace("tcp", "ssl")
            broker_config += f"ssl_options.certfile = {certificate}\nssl_options.keyfile = {key}\n"
            store_config += f"tls-port {store_port}\ntls-cert-file {certificate}\ntls-key-file {key}\n"
            store_config += "tls-auth-clients no\n"
        self.servers = {
            "rabbitmq": broker.call(stack.enter_context, private_rabbitmq(broker_config)),
            "redis": store.call(stack.enter_context, private_redis(store_config)),
        }
        stack.callback(end, self._children)
        for name, server in self.servers.items():
            self.hosts[name].call(server.wait)
        self._broker = broker.call(stack.enter_context, broker.call(Broker, self.servers["rabbitmq"].url))
        self._urls = {
            "DGSIM_BROKER": (broker, _outside(self.servers["rabbitmq"].url, tls, broker.address, broker_port)),
            "DGSIM_STORE": (store, _outside(self.servers["redis"].url, tls, store.address, tls and store_port)),
        }
        self._query = f"/?heartbeat={heartbeat_s}" if heartbeat_s else ""

    def host(self, name):
        if name not in self.hosts:
            self.hosts[name] = self.network.add_host()
            (self.folder / name).mkdir()
        return self.hosts[name]

    def settings(self, name):
        if name not in self._settings:
            urls = {setting: self.network.route(self.host(name), *url) for setting, url in self._urls.items()}
            urls["DGSIM_BROKER"] += self._query
            self._settings[name] = urls | {"DGSIM_SECRET": "open sesame", "SSL_CERT_FILE": str(self.folder / "ca.pem")}
        return self._settings[name]

    def command(self, name, *arguments, **environment):
        """Start `dgsim` on that host, with its output in `said(name)`."""
        environment, folder = os.environ | self.settings(name) | environment, self.folder / name
        command = [*DGSIM, *map(str, arguments)]
        self._children.append(child := self.host(name).call(Child, name, command, environment, folder, folder / "said"))
        return child

    def answer(self, *arguments, status=0, **environment):
        """What a command prints on an operator's host."""
        (self.folder / "operator/said").unlink(missing_ok=True)
        assert self.command("operator", *arguments, **environment).process.wait() == status, self.said("operator")
        return self.said("operator")

    def said(self, name):
        return (self.folder / name / "said").read_text()

    def start(self, *names):
        for name in names:
            self.services[name] = self.command(name, name.partition("-")[0])
        eventually(self.is_whole)

    def restart(self, name):
        """Kill it, and start it again. A server is waited for, and a service is not."""
        if server := self.servers.get(name):
            kill(server)
            self.hosts[name].call(start_again, server)
        else:
            end([self.services[name]])
            self.hosts[name].call(self.services[name].start)

    def is_whole(self):
        for service in self.services.values():
            assert not (obituary := service.obituary()), obituary
        workers = sum(name.startswith("worker") for name in self.services)
        return [self.listeners(service) for service in QUEUES] == [1, 1, workers]

    def is_empty(self):
        return self.redis("DBSIZE") == 0 and self.hosts["rabbitmq"].call(self._broker.load, TASKS).waiting == 0

    def listeners(self, service):
        with suppress(BrokerError):
            return self.hosts["rabbitmq"].call(self._broker.load, QUEUES[service]).listeners

    def redis(self, *command):
        with redis.Redis.from_url(self.servers["redis"].url) as client:
            return self.hosts["redis"].call(client.execute_command, *command)

    def rabbitmqctl(self, *arguments):
        server = self.servers["rabbitmq"].children[-1]
        command = [Path(server.process.args[0]).with_name("rabbitmqctl"), *arguments]
        self.hosts["rabbitmq"].call(lambda: subprocess.check_output(command, env=server.environment))


def _outside(url, tls, address, port):
    parts = urlsplit(url)
    return f"{parts.scheme}{'s' * tls}://{parts.username}:{parts.password}@{address}:{port or parts.port}"


def _certify(folder, addresses):
    """Make an authority in ca.pem, and have it sign a certificate for the servers."""
    new = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    names = ",".join(f"IP:{address}" for address in addresses)
    for command in (
        f"{new} -subj /CN=authority -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign",
        f"{new} -subj /CN=servers -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key "
        f"-addext basicConstraints=CA:FALSE -addext subjectAltName={names}",
    ):
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "server.pem", folder / "server.key"
