"""The compose file, its secrets and the image's context, without starting anything."""

import re

import pytest
from dotenv import dotenv_values

from deploy.image import HOME, copy_context
from deploy.project import compose_config, generate_secrets, published, services_of, volumes
from dgsim.cluster.env_file import _HEADER
from surroundings import REPOSITORY

SECRETS = ("RABBITMQ_PASSWORD", "REDIS_PASSWORD", "DGSIM_SECRET", "DGSIM_TOKEN")


def test_secrets_are_private_long_and_never_the_same(tmp_path):
    secrets = []
    for folder in (tmp_path / "a", tmp_path / "b"):
        folder.mkdir()
        assert generate_secrets(folder).returncode == 0
        assert (folder / ".env").stat().st_mode & 0o777 == 0o600
        secrets += [dotenv_values(folder / ".env")[name] for name in SECRETS]
    assert len(set(secrets)) == 8
    assert all(re.fullmatch("[0-9a-f]{64}", secret) for secret in secrets)


def test_secrets_are_generated_once_and_join_the_users_own_settings(tmp_path):
    own = {"WORKERS": "5", "DGSIM_TOKEN": "a-token-of-my-own"}
    (env := tmp_path / ".env").write_text("\n".join(f"{name}={value}" for name, value in own.items()))
    generate_secrets(tmp_path)
    first = env.read_text()
    assert generate_secrets(tmp_path).returncode == 0
    assert env.read_text() == first
    assert dotenv_values(env).items() > own.items()
    assert env.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("text", [f"{_HEADER}\nDGSIM_BROKER=amqp://a:b@c\n", "export dgsim_secret = mine\n"])
def test_another_clusters_settings_are_left_alone(tmp_path, text):
    (tmp_path / ".env").write_text(text)
    refusal = generate_secrets(tmp_path)
    assert (refusal.returncode, (tmp_path / ".env").read_text()) == (1, text)
    assert "another cluster" in refusal.stderr


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(tmp_path, secret):
    generate_secrets(tmp_path)
    (env := tmp_path / ".env").write_text(re.sub(f"(?m)^{secret}=.*", f"{secret}=", env.read_text()))
    refusal = compose_config(tmp_path)
    assert refusal.returncode != 0
    assert "run make cluster" in refusal.stderr


def test_only_loopback_is_published_and_nothing_stops_workers_from_multiplying(tmp_path):
    generate_secrets(tmp_path)
    services = services_of(tmp_path)
    assert {address for service in services.values() for address, _ in published(service).values()} == {"127.0.0.1"}
    for name in ("worker", "coordinator"):
        assert not {"ports", "container_name", "hostname"} & services[name].keys()
    assert all(service["restart"] == "unless-stopped" for service in services.values())


def test_the_viewer_mounts_the_folder_that_stdb_writes(tmp_path):
    generate_secrets(tmp_path)
    services = services_of(tmp_path)
    for service in (services["stdb"], services["viz"]):
        assert volumes(service) == {service["command"][service["command"].index("--dir") + 1]: "runs"}


def test_the_image_runs_dgsim_as_a_user_who_owns_a_folder_under_each_volume(tmp_path):
    generate_secrets(tmp_path)
    services, dockerfile = services_of(tmp_path), (REPOSITORY / "Dockerfile").read_text()
    user = re.search(r"useradd --uid ([1-9]\d*)", dockerfile)[1]
    (cache,) = volumes(services["worker"])
    expected = {f"USER {user}:{user}", f"WORKDIR {HOME}", f"ENV DGSIM_CACHE={cache}", 'ENTRYPOINT ["dgsim"]'}
    assert expected <= set(dockerfile.rpartition("\nFROM ")[2].splitlines())
    mounts = {path for service in services.values() if "build" in service for path in volumes(service)}
    assert set(re.search("install -d -o dgsim -g dgsim (.+)", dockerfile)[1].split()) == {HOME, *mounts}


def test_no_secret_or_run_file_reaches_the_build(tmp_path):
    wanted = {"pyproject.toml", "dgsim/models/flocking.py"}
    unwanted = {".env", "dgsim/models/.env", "runs/.secret", "dgsim/a.dgsim-wal", "services/viz/web/node_modules/a"}
    for name in wanted | unwanted:
        (path := tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    copy_context(tmp_path / "source", context := tmp_path / "context")
    assert {str(path.relative_to(context)) for path in context.rglob("*") if path.is_file()} == wanted
