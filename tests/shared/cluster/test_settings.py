import pytest

from dgsim_shared.cluster.settings import address_of, load_settings
from dgsim_shared.errors import InputError


@pytest.fixture(autouse=True)
def env_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / ".env"
    path.write_text("OTHER=1\nDGSIM_BROKER=amqp://a:hunter2@b\nDGSIM_STORE=rediss://c:7\nDGSIM_SECRET=hunter2\n")
    return path


def test_the_environment_comes_before_the_file(monkeypatch):
    monkeypatch.setenv("DGSIM_STORE", "redis://:hunter2@d")
    settings = load_settings()
    assert (address_of(settings.broker), address_of(settings.store)) == ("b:5672", "d:6379")
    assert "hunter2" not in repr(settings)


def test_every_missing_setting_is_named(env_file):
    env_file.write_text("DGSIM_STORE=redis://c\nDGSIM_SECRET=\n")
    with pytest.raises(InputError, match=r"(?s)DGSIM_BROKER, DGSIM_SECRET not set.*dgsim up"):
        load_settings()


@pytest.mark.parametrize(
    "url",
    ["hunter2", "redis://:hunter2@b", "amqp://a:hunter2", "amqp://a:12/hunter2@b", "amqp://a:hunter2@[", "amqp://a..b"],
)
def test_a_malformed_address_is_refused_without_being_quoted(monkeypatch, url):
    monkeypatch.setenv("DGSIM_BROKER", url)
    with pytest.raises(InputError, match="DGSIM_BROKER is malformed") as caught:
        load_settings()
    assert "hunter2" not in str(caught.value)


def test_a_binary_env_file_is_bad_input(env_file):
    env_file.write_bytes(b"\xff\xfe")
    with pytest.raises(InputError, match="not UTF-8"):
        load_settings()
