"""A folder with the compose file and its generated .env, as Compose itself reads it."""

import os
import shutil
import subprocess

import yaml

from surroundings import REPOSITORY, lacking_program

_PORT_KEYS = ("host_ip", "published", "target")


def generate_secrets(folder):
    return subprocess.run([REPOSITORY / "scripts/generate-secrets"], cwd=folder, capture_output=True, text=True)


def program(name):
    """Debian keeps RabbitMQ's own scripts in lib. Those in sbin switch to another user."""
    folders = [folder for folder in os.get_exec_path() if folder not in ("/sbin", "/usr/sbin")]
    if not (found := shutil.which(name, path=os.pathsep.join([*folders, "/usr/lib/rabbitmq/bin"]))):
        lacking_program(f"{name} is not installed.")
    return found


def compose_config(folder):
    shutil.copy(REPOSITORY / "docker-compose.yml", folder)
    alone = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    return subprocess.run([program("docker-compose"), "config"], cwd=folder, env=alone, capture_output=True, text=True)


def services_of(folder):
    config = compose_config(folder)
    assert config.returncode == 0, config.stderr
    return yaml.safe_load(config.stdout)["services"]


def published(service):
    """The host's address and port for each of a container's ports. Compose 1 prints text, and later ones mappings."""
    ports = [
        port.removesuffix("/tcp").split(":") if isinstance(port, str) else map(port.get, _PORT_KEYS)
        for port in service.get("ports", [])
    ]
    return {int(target): (address, int(port)) for address, port, target in ports}


def volumes(service):
    """The volume at each path of a container."""
    mounts = [
        mount.split(":")[:2] if isinstance(mount, str) else (mount["source"], mount["target"])
        for mount in service.get("volumes", [])
    ]
    return {path: volume for volume, path in mounts}
