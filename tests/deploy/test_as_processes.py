"""Every container's command, environment and health check, run as processes on a fresh install of dgsim."""

import base64
import json
import re
import shutil
import subprocess
from contextlib import ExitStack, closing
from urllib.error import HTTPError
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import pytest
import redis
from dotenv import dotenv_values

import dgsim as dg
from cli.command import dgsim
from deploy.containers import Container
from deploy.image import compiles_a_kernel, install
from deploy.project import generate_secrets, program, services_of
from dgsim.cluster import private_servers

pytestmark = pytest.mark.xdist_group("deploy")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    generate_secrets(folder)
    ports, env = iter(private_servers.free_ports(4)), folder / ".env"
    env.write_text(re.sub(r"(?<=_PORT=)\d+", lambda _: str(next(ports)), env.read_text()))
    return folder


@pytest.fixture(scope="module")
def services(project):
    return services_of(project)


@pytest.fixture(scope="module")
def installed(tmp_path_factory, services):
    for name in ("npm", "rabbitmq-server", "redis-server"):
        program(name)
    folder = tmp_path_factory.mktemp("image")
    yield install(folder)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    for volume in ("runs", "cache"):
        (folder / volume).mkdir()
    return folder


@pytest.fixture(scope="module")
def containers(project, services, installed, home):
    with ExitStack() as stack:
        started = {name: [] for name in services}
        for waits in (False, True):
            wave = [name for name, service in services.items() if ("depends_on" in service) == waits]
            for name in wave:
                for replica in range(int(services[name].get("deploy", {}).get("replicas", 1))):
                    container = stack.enter_context(
                        closing(Container(name, services, installed, home, project / f"{name}{replica}"))
                    )
                    container.start()
                    started[name].append(container)
            for container in (container for name in wave for container in started[name]):
                container.wait_until_healthy()
        yield started


def browser():
    return build_opener(ProxyHandler({}), HTTPCookieProcessor())


def test_pip_compiles_the_kernels_with_what_the_build_declares(installed, tmp_path):
    assert not compiles_a_kernel(installed / "bin/python", tmp_path, {})


def test_a_run_from_the_host_has_the_embedded_digest_and_can_be_watched(project, installed, home, containers, tmp_path):
    def last_written():
        files = (path for path in installed.rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {path: path.stat().st_mtime for path in files}

    before = last_written()
    watched = ("--cluster", "--watch", "--no-browser", "--json")
    done = dgsim(project, "run", "flocking", "--intervals", 3, "--set", "birds=500", *watched)
    embedded = dg.run("flocking", intervals=3, params={"birds": 500}, out=tmp_path / "embedded.dgsim")
    assert json.loads(done.stdout)["digest"] == embedded.digest()

    tab, url = browser(), re.search(r"Watch at (\S+)", done.stderr)[1]
    viewer = url.partition("?")[0]
    with pytest.raises(HTTPError, match="401"):
        tab.open(viewer)
    assert b"main.js" in tab.open(url).read()
    assert tab.open(f"{viewer}main.js").status == 200
    assert [run["state"]["status"] for run in json.load(tab.open(f"{viewer}api/runs"))["runs"]] == ["done"]
    status = json.load(tab.open(f"{viewer}api/cluster"))
    assert (len(status["workers"]), status["problems"]) == (2, [])

    # The real user can write nowhere but in its home.
    assert last_written() == before
    assert any((home / "cache").rglob("*.nbc"))


def test_the_servers_have_their_passwords_and_settings(project, containers):
    env, (rabbitmq,) = dotenv_values(project / ".env"), containers["rabbitmq"]

    def log_in(user_and_password):
        header = {"Authorization": f"Basic {base64.b64encode(user_and_password.encode()).decode()}"}
        return browser().open(Request(f"http://127.0.0.1:{env['MANAGEMENT_PORT']}/api/users", headers=header))

    assert [user["name"] for user in json.load(log_in(f"dgsim:{env['RABBITMQ_PASSWORD']}"))] == ["dgsim"]
    ask = [program("rabbitmqctl"), "eval", "application:get_env(rabbit, consumer_timeout)."]
    assert subprocess.check_output(ask, env=rabbitmq.environment, text=True).strip() == f"{{ok,{30 * 86_400_000}}}"

    with redis.Redis.from_url(env["DGSIM_STORE"]) as store:
        settings = store.config_get("maxmemory*") | store.config_get("save")
    assert (settings["maxmemory"], settings["maxmemory-policy"], settings["save"]) == (str(4 * 2**30), "noeviction", "")
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(f"redis://127.0.0.1:{env['REDIS_PORT']}").ping()


def test_health_checks_follow_an_outage_and_every_service_stops_cleanly(project, services, containers):
    ours = [container for name in services if "build" in services[name] for container in containers[name]]
    (store,) = containers["redis"]
    store.stop()
    assert store.health().returncode != 0
    for container in ours:
        assert (check := container.health()).returncode == 1
        assert "Can't reach Redis" in check.stdout
    store.start()
    secrets = re.findall("[0-9a-f]{64}", (project / ".env").read_text())
    for container in ours:
        container.wait_until_healthy()
        assert container.stop() == 0
        assert not any(secret in container.log() for secret in secrets)
