"""The compose file's containers, as processes on loopback. Only host names, ports and paths differ."""

import os
import re
import subprocess

from cluster.harness import eventually
from deploy.image import HOME
from deploy.project import program, published
from dgsim.cluster import private_servers
from dgsim.cluster.child_processes import Child, end

MONITOR_PORT = 9100


class Container:
    def __init__(self, name, services, installed, home, folder):
        self.name, self._services, self._installed, self._home = name, services, installed, home
        self.service, self.folder, self._children = services[name], folder, []
        folder.mkdir()
        self.ports = {target: port for target, (_, port) in published(self.service).items()}
        (self.ports[MONITOR_PORT],) = private_servers.free_ports(1)
        self.environment = {name: self._mapped(value) for name, value in self.service["environment"].items()}
        self._command = [self._mapped(word) for word in self.service.get("command", [])]

    def start(self):
        {"rabbitmq": self._start_rabbitmq, "redis": self._start_redis}.get(self.name, self._start_service)()

    def health(self):
        kind, *command = map(self._mapped, self.service["healthcheck"]["test"])
        assert kind == "CMD"
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    def wait_until_healthy(self):
        def is_healthy():
            assert not self._children[-1].obituary(), self._children[-1].obituary()
            return self.health().returncode == 0

        eventually(is_healthy)

    def stop(self):
        """As `docker stop` does. Gives the exit status."""
        end(self._children[-1:], grace_s=30)
        return self._children[-1].process.returncode

    def log(self):
        return (self.folder / "output").read_text()

    def close(self):
        end(self._children[::-1])

    def _start_service(self):
        path = os.pathsep.join([str(self._installed / "bin"), os.defpath])
        self.environment |= {"PATH": path, "HOME": str(self._home), "DGSIM_CACHE": str(self._home / "cache")}
        self._spawn(["dgsim", *self._command], self._home)

    def _start_redis(self):
        self.environment["PATH"] = os.environ["PATH"]
        self._spawn([*self._command, "--bind", "127.0.0.1", "--port", str(self.ports[6379])], self.folder)

    def _start_rabbitmq(self):
        """As a private broker, but with the official image's plugin, and no setting that is not an address."""
        epmd_port, distribution_port = map(str, private_servers.free_ports(2))
        self.environment |= private_servers.configure_rabbitmq(self.folder, 0, "")
        self.environment |= {"ERL_EPMD_PORT": epmd_port, "RABBITMQ_DIST_PORT": distribution_port}
        (self.folder / "enabled_plugins").write_text("[rabbitmq_management].")
        (self.folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.ports[5672]}\n"
            f"management.tcp.ip = 127.0.0.1\nmanagement.tcp.port = {self.ports[15672]}\n"
        )
        self._spawn(["epmd", "-port", epmd_port, "-address", "127.0.0.1"], self.folder)
        self._spawn([program("rabbitmq-server")], self.folder)

    def _spawn(self, command, folder):
        self._children.append(Child(self.name, command, self.environment, folder, self.folder / "output"))

    def _mapped(self, text):
        def outside(address):
            host, port = published(self._services[address[1]])[int(address[2])]
            return f"@{host}:{port}"

        text = re.sub(r"@(\w+):(\d+)", outside, text)
        text = re.sub(r"\b\d{4,5}\b", lambda port: str(self.ports.get(int(port[0]), port[0])), text)
        return text.replace("0.0.0.0", "127.0.0.1").replace(HOME, str(self._home))
