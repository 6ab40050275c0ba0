"""`dgsim up` shares its `.env` with a person, and never loses a line of theirs."""

import stat

import pytest

from dgsim.cluster import env_file
from dgsim_shared.cluster.settings import load_viewer_settings
from dgsim_shared.errors import InputError

TOKEN = "correct-horse-battery"
OURS = {
    "DGSIM_BROKER": f"amqp://dgsim:{'a' * 32}@127.0.0.1:4001",
    "DGSIM_STORE": f"redis://:{'b' * 32}@127.0.0.1:4002",
    "DGSIM_SECRET": "c" * 64,
    "DGSIM_VIZ": "http://127.0.0.1:4003/",
}


@pytest.fixture
def env(tmp_path):
    return tmp_path / ".env"


@pytest.mark.parametrize("was_killed", [False, True])
@pytest.mark.parametrize("as_notepad", [False, True])
def test_lines_that_are_added_are_kept(env, was_killed, as_notepad):
    own = ["# café", f'export DGSIM_TOKEN="{TOKEN}"', "DGSIM_VIZ=https://runs.lab.test/dgsim/", "OTHER=1"]
    with env_file.published(env, OURS):
        edited = "\n".join([own[0], *env.read_text().splitlines(), *own[1:]])
        saved = edited.replace("\n", "\r\n").encode("utf-8-sig") if as_notepad else edited.encode()
        env.write_bytes(saved)
    if was_killed:
        env.write_bytes(saved)
        env_file.withdraw(env)
    assert env.read_text(encoding="utf-8").splitlines()[1:] == own
    with env_file.published(env, OURS):
        settings = load_viewer_settings(env)
        assert (settings.token, settings.viz) == (TOKEN, "https://runs.lab.test/dgsim/")
        assert stat.S_IMODE(env.stat().st_mode) == 0o600


def test_a_token_may_be_there_before_the_first_start(env):
    env.write_text(f"DGSIM_TOKEN={TOKEN}\n")
    env_file.withdraw(env)
    with env_file.published(env, OURS):
        assert load_viewer_settings(env).token == TOKEN


def test_a_file_that_was_changed_to_name_another_cluster_is_left_as_it_is_and_refused(env):
    with env_file.published(env, OURS):
        env.write_text(changed := env.read_text().replace("127.0.0.1:4001", "broker.lab.test"))
    with pytest.raises(InputError, match="did not write"):
        env_file.withdraw(env)
    assert env.read_text() == changed
