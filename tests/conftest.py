"""What every test may use: private servers and a running cluster. No test sees a developer's own settings."""

import gc
import os
import signal
from contextlib import ExitStack, closing

import pytest

from cluster.harness import Cluster
from cluster.redis_cluster import private_redis_cluster
from dgsim.cluster import private_servers
from surroundings import lacking_program

FAULTS = ("test_faults", "test_outages")


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.set_threshold(100_000)  # numba makes so many objects that collecting them would slow all compiling


def pytest_addoption(parser):
    parser.addoption("--redis-cluster", action="store_true", help="put tests/cluster on a three-node Redis Cluster")
    parser.addoption("--full-size", action="store_true", help="give test_networks.py large files and cuts of a minute")
    parser.addoption("--relays", action="store_true", help="put test_networks.py on relays, and not in namespaces")
    parser.addoption("--no-tls", action="store_true", help="have test_networks.py use amqp:// and redis://")


@pytest.fixture(scope="session", autouse=True)
def _no_outside_settings(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith("DGSIM_") and name != "DGSIM_CACHE":
                patch.delenv(name)
        patch.chdir(tmp_path_factory.mktemp("cwd"))
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Under `-n`, a file's tests keep to one process, so that their models are compiled once.

    Those that need RabbitMQ keep to two, so that it starts twice. They spend long waiting, so they begin first.
    """
    for item in items:
        if "broker_url" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(f"cluster-{item.path.stem in FAULTS}"))
    items.sort(key=lambda item: not item.get_closest_marker("xdist_group"))
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))


def _serve(private_server):
    with ExitStack() as stack:
        try:
            server = stack.enter_context(private_server())
        except private_servers.MissingProgramError as error:
            lacking_program(str(error))
        server.wait()
        yield server


@pytest.fixture(scope="session")
def redis_cluster():
    yield from _serve(private_redis_cluster)


@pytest.fixture(scope="session")
def redis_server(request):
    if request.config.getoption("redis_cluster"):
        yield request.getfixturevalue("redis_cluster")
    else:
        yield from _serve(private_servers.private_redis)


@pytest.fixture(scope="session")
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture(scope="session")
def broker_server():
    yield from _serve(private_servers.private_rabbitmq)


@pytest.fixture(scope="session")
def broker_url(broker_server):
    return broker_server.url


@pytest.fixture(scope="session")
def _services(tmp_path_factory, broker_url, redis_url):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), broker_url, redis_url)) as services:
        yield services


@pytest.fixture
def cluster(_services, monkeypatch):
    """A running cluster with one worker, whose settings are in the environment."""
    for name, value in _services.settings.items():
        monkeypatch.setenv(name, value)
    _services.scale(stdb=1, coordinator=1, worker=1)
    yield _services
    _services.drop_special()


@pytest.fixture(params=[True, False], ids=["compiled", "interpreted"])
def compiled(request):
    return request.param
