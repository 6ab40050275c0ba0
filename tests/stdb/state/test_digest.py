import numpy as np
import pytest
from msgspec.structs import replace

from dgsim_stdb.state.digest import digest_of, hash_sum, hash_sums
from dgsim_stdb.state.pending_events import events_of
from dgsim_stdb.state.tables import take
from stdb.fake_run import TYPES, state_at

WOLF = TYPES["Wolf"]


def digest(table, agent_type=WOLF):
    return digest_of([hash_sum(agent_type, table)])


def test_neither_order_nor_chunks_matter():
    animals = state_at(0, animals=40_000)["Animal"]
    parts = np.split(np.random.default_rng(1).permutation(40_000), [0, 1, 8, 20_000])
    assert digest_of(hash_sum(TYPES["Animal"], take(animals, rows)) for rows in parts) == digest(
        animals, TYPES["Animal"]
    )


@pytest.mark.parametrize("block_rows", [1, 7, 10, 1000])
def test_runs_of_rows_that_are_hashed_together_get_the_sums_that_they_get_alone(monkeypatch, block_rows):
    animal, animals, starts = TYPES["Animal"], state_at(0, animals=60)["Animal"], [0, 1, 10, 14, 40]

    def events(owners):
        return events_of(np.array(owners, np.int64), 1.5, 0.0, 3, np.arange(len(owners)), 0, 2.0)

    calendars = [events(owners) for owners in ([], [8, 0, 0], [], [25, *range(20)], [3])]
    alone = [
        digest_of(hash_sums(animal, take(animals, slice(first, end)), calendar, [0]))
        for first, end, calendar in zip(starts, [*starts[1:], 60], calendars, strict=True)
    ]
    for first, calendar in zip(starts, calendars, strict=True):
        calendar[:, 0] += first
    monkeypatch.setattr("dgsim_stdb.state.digest._BLOCK_ROWS", block_rows)
    assert [digest_of([each]) for each in hash_sums(animal, animals, np.concatenate(calendars), starts)] == alone


def test_every_bit_of_every_number_counts():
    wolf = take(state_at(0)["Wolf"], state_at(0)["Wolf"]["id"] == 2)
    digests = [digest(wolf)]
    for name in wolf.keys() - {"name", "fed"}:
        for bit in range(wolf[name].nbytes * 8):
            changed = wolf[name].copy()
            changed.view(np.uint8).reshape(-1)[bit // 8] ^= 1 << bit % 8
            digests.append(digest({**wolf, name: changed}))
    assert len(set(digests)) == len(digests) > 400
    flipped = [(int(other, 16) ^ int(digests[0], 16)).bit_count() for other in digests[1:]]
    assert 36 < min(flipped) < max(flipped) < 92


@pytest.mark.parametrize("name", ["lon", "name", "fed", "q"])
def test_it_matters_which_agent_has_which_value(name):
    wolves = state_at(0)["Wolf"]
    assert digest({**wolves, name: np.roll(wolves[name], 1, axis=0)}) != digest(wolves)


def test_the_type_counts():
    wolves = state_at(0)["Wolf"]
    assert digest(wolves, replace(WOLF, name="Dog")) != digest(wolves)


def test_all_nans_are_one():
    wolves = state_at(0)["Wolf"]
    nans = np.array([0x7FF8000000000000, 0xFFF8000000000000, 0x7FF0000000000001], np.uint64).view(np.float64)
    assert len({digest({**wolves, "alt": np.repeat(nans[i : i + 1], 20)}) for i in range(3)}) == 1


def test_nobody_has_the_digest_zero():
    assert digest(state_at(20)["Wolf"]) == "0" * 32
