"""Each part has a host of its own, behind TLS. Whatever the network does, a run ends as the unbroken one does.

To keep these short, files are small and cuts are brief, unless pytest is given --full-size.
"""

import re
import time

import pytest

import dgsim as dg
from cluster.chaos import WARREN, Trial
from cluster.foragers import HELD_AT, assert_same
from cluster.harness import eventually
from cluster.spread import spread_cluster
from dgsim.cluster.private_servers import MissingProgramError, free_ports
from dgsim_shared.errors import RunError
from dgsim_stdb.stores.redis_store import check_store
from surroundings import lacking_program

pytestmark = pytest.mark.xdist_group("networks")

HIKERS = """\
import numpy as np

import dgsim as dg


class Hiker(dg.Agent):
    height: float = 0.0


model = dg.Model("hikers", space=dg.Plane(10, 10, wrap=True), intervals=2)
model.raster("hills", lambda p: np.random.default_rng(0).random(({rows}, 1024)))


@model.setup
def setup(world, params):
    world.spawn(Hiker, 5, x=world.rng.uniform(0, 10, 5), y=world.rng.uniform(0, 10, 5))


@model.behavior(Hiker)
def climb(me, ctx):
    me.height += ctx.layers.hills.at(me.x, me.y)
"""


@pytest.fixture(scope="module")
def full_size(request):
    return request.config.getoption("full_size")


@pytest.fixture(scope="module")
def _spread(request, tmp_path_factory, full_size):
    relays, tls = request.config.getoption("relays"), not request.config.getoption("no_tls")
    try:
        with spread_cluster(tmp_path_factory.mktemp("hosts"), relays, tls, None if full_size else 2) as cluster:
            yield cluster
    except MissingProgramError as error:
        lacking_program(str(error))


@pytest.fixture
def spread(_spread):
    (_spread.folder / "client/said").unlink(missing_ok=True)
    yield _spread
    for host in _spread.hosts.values():
        host.link.shape()
        host.link.mend()
    eventually(_spread.is_whole)


def submit(spread, model, out, *options):
    return spread.command("client", "run", model, "--out", out, "--cluster", "--no-compile", *options).process


def submit_and_hold(spread, foragers, *options):
    foragers.gate.touch()
    client = submit(spread, foragers.path, foragers.out, *options)
    eventually(lambda: list(foragers.folder.glob("held-*")) or client.poll() is not None)
    assert client.poll() is None, spread.said("client")
    return client


def assert_ends_well(client, spread, out, unbroken):
    assert client.wait() == 0, spread.said("client")
    assert_same(out, unbroken)
    eventually(spread.is_empty)


def run_hikers(spread, folder, layer_bytes):
    """The size of the run file."""
    (model := folder / "hikers.py").write_text(HIKERS.format(rows=int(layer_bytes) // 8192))
    unbroken, out = dg.run(model, compiled=False), folder / "hikers.dgsim"
    assert_ends_well(submit(spread, model, out), spread, out, unbroken)
    return out.stat().st_size


def test_a_run_waits_while_redis_fails_over(spread, foragers, embedded):
    client = submit_and_hold(spread, foragers)
    (nobodys,) = spread.hosts["redis"].call(free_ports, 1)
    spread.redis("REPLICAOF", "127.0.0.1", nobodys)
    try:
        foragers.release()
        time.sleep(1.5)
        eventually(lambda: "is read-only, as in a failover" in spread.said("client") or client.poll())
    finally:
        spread.redis("REPLICAOF", "NO", "ONE")
    assert_ends_well(client, spread, foragers.out, embedded)


def test_a_run_file_crosses_a_slow_link_once_each_way(spread, tmp_path, full_size):
    (link := spread.host("client").link).shape(mbit_per_s=3, delay_s=0.02)
    sent, received = link.outward.bytes, link.inward.bytes
    file_bytes = run_hikers(spread, tmp_path, 17e6 if full_size else 4.5e6)
    sent, received = link.outward.bytes - sent, link.inward.bytes - received
    print(f"A file of {file_bytes:,} bytes: {sent:,} sent and {received:,} received")
    assert 0.7 * file_bytes < min(sent, received) and max(sent, received) < 1.2 * file_bytes
    assert "waiting" not in (said := spread.said("client"))
    assert re.search(r"[\d.]+ of [\d.]+ MB", said)


def test_a_layer_reaches_redis_over_a_slow_link(spread, tmp_path, full_size):
    (link := spread.hosts["redis"].link).shape(mbit_per_s=20, delay_s=0.002)
    layer_bytes, received = (50 if full_size else 4) * 2**20, link.inward.bytes
    run_hikers(spread, tmp_path, layer_bytes)
    print(f"A layer of {layer_bytes:,} bytes: Redis received {link.inward.bytes - received:,}")
    assert layer_bytes < link.inward.bytes - received < 1.2 * layer_bytes


def test_each_service_is_cut_off_until_it_is_given_up_and_comes_back(spread, foragers, embedded, full_size):
    client = submit_and_hold(spread, foragers, "--pace", "1", "--chunk-size", "10")
    for service in ("worker", "coordinator", "stdb"):
        spread.hosts[service].link.cut()
        foragers.release()
        time.sleep(60 * full_size)
        eventually(lambda service=service: spread.listeners(service) == 0)
        assert client.poll() is None
        spread.hosts[service].link.mend()
        eventually(spread.is_whole)
    assert_ends_well(client, spread, foragers.out, embedded)


def test_the_brokers_disk_alarm_is_named(spread, foragers, embedded, full_size):
    client = submit_and_hold(spread, foragers)
    spread.rabbitmqctl("set_disk_free_limit", str(2**60))
    try:
        foragers.release()
        eventually(lambda: "has raised an alarm" in spread.said("client"))
        time.sleep(60 * full_size)
        status = spread.answer("status")
    finally:
        spread.rabbitmqctl("set_disk_free_limit", "1")
    for said in (status, spread.said("client")):
        assert "it is low on disk" in said
        assert not re.search("Lost the broker|silent|No run|is running", said)
    assert_ends_well(client, spread, foragers.out, embedded)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        ("os.read(os.pipe()[0], 1)", rf"Behaviour obey has run for \d+ s, for Forager agent 0 in interval {HELD_AT}\."),
        ("import ctypes; ctypes.PyDLL(None).pause()", rf"obey in interval {HELD_AT} for the Forager agents 0, "),
    ],
    ids=["waiting", "holding the GIL"],
)
def test_a_call_that_never_returns_is_named_and_abort_frees_its_worker(spread, foragers, embedded, call, named):
    foragers.poison.write_text(f"open({str(foragers.folder / 'held-')!r}, 'w'); {call}")
    client = submit_and_hold(spread, foragers, "--chunk-size", "10")
    foragers.release()
    eventually(lambda: time.sleep(12) or re.search(named, spread.answer("status")))
    spread.answer("abort")
    client.wait()
    assert (dg.open(foragers.out).status, dg.open(foragers.out).intervals) == ("stopped", HELD_AT)
    foragers.poison.unlink()
    assert_ends_well(
        spread.command("client", "resume", foragers.out, "--cluster").process, spread, foragers.out, embedded
    )


def test_a_compiled_loop_that_never_ends_is_named_too(spread, tmp_path, full_size):
    if not full_size:
        pytest.skip("it takes a core for 20 s: give --full-size")
    (model := tmp_path / "hikers.py").write_text(
        HIKERS.format(rows=1) + "    while me.id == 3 and ctx.interval == 1:\n        me.height += 1\n"
    )
    client = spread.command("client", "run", model, "--cluster").process
    eventually(lambda: time.sleep(5) or "for Hiker agent 3 in interval 1." in spread.answer("status"))
    spread.answer("abort")
    client.wait()
    run_hikers(spread, tmp_path, 8192)


def test_servers_of_an_unknown_authority_are_refused(spread, request):
    if request.config.getoption("no_tls"):
        pytest.skip("there are no certificates")
    assert re.search("certificate of the broker .* SSL_CERT_FILE", spread.answer("status", status=1, SSL_CERT_FILE=""))
    with pytest.raises(RunError, match=r"certificate of Redis .* SSL_CERT_FILE"):
        spread.hosts["operator"].call(check_store, spread.settings("operator")["DGSIM_STORE"])


def test_random_kills_and_cuts_leave_one_digest(spread):
    trial = Trial(spread, seed=1, models=[WARREN], intervals=20, longest_cut_s=6)
    for _ in range(6):
        trial.strike()
    trial.finish()
    assert max(trial.clients["client-1"].generations) > 1, trial.faults
