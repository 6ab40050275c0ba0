"""What every test may use: private servers and a running cluster. No test sees a developer's own settings."""

import os
from contextlib import ExitStack

import pytest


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
    """Under `-n`, tests that need RabbitMQ share one process, so that it starts once."""
    for item in items:
        if "broker_url" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("cluster"))


def _serve(name):
    from dgsim.cluster import servers

    with ExitStack() as stack:
        try:
            server = stack.enter_context(getattr(servers, name)())
        except servers.MissingProgramError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
        server.wait()
        yield server.url


@pytest.fixture(scope="session")
def redis_url():
    yield from _serve("private_redis")


@pytest.fixture(scope="session")
def broker_url():
    yield from _serve("private_rabbitmq")
