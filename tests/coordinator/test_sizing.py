from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dgsim_coordinator.task_sizing import Sizing
from dgsim_shared.records.versions import MOST_CHUNKS, Chunk, chunk_size_for


def spans(sizing, rows):
    return sizing.behave_spans("Bird", [Chunk(count, {}) for count in rows], "fly", 2)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(1, 50_000), max_size=40), st.integers(1, 40), st.none() | st.floats(1e-9, 1e-3))
def test_spans_cover_every_row_once(rows, workers, row_cost_s):
    sizing = Sizing(None, workers, 0.002)
    if row_cost_s:
        sizing.note("fly", 1, row_cost_s)
    for cut in (spans(sizing, rows), sizing.bulk_spans("Bird", [Chunk(count, {}) for count in rows])):
        assert all(span.first < span.last for span in cut)
        assert all(span.last == following.first for span, following in pairwise(cut))
        assert [(cut[0].first, cut[-1].last)] == [(0, sum(rows))] if rows else not cut


def test_unknown_work_is_spread_and_then_follows_its_cost():
    sizing = Sizing(None, 3, 0.002)
    assert len(spans(sizing, [1026])) == 24
    sizing.note("fly", 1026, 0.001)
    assert len(spans(sizing, [1026])) == 1
    sizing.note("fly", 26, 26 * 5.0)
    assert [span.last - span.first for span in spans(sizing, [26])] == [1] * 26


def test_costly_calls_taper_to_tasks_of_one_agent():
    sizing = Sizing(None, 32, 0.002)
    sizing.note("fly", 1, 0.2)
    sizes = [span.last - span.first for span in spans(sizing, [342])]
    assert sizes == sorted(sizes, reverse=True)
    assert (sizes[0], sizes[-32:]) == (5, [1] * 32)


def test_a_fixed_chunk_size_fixes_the_tasks():
    assert [span.last for span in spans(Sizing(7, 1, 0.002), [7, 7, 3])] == [7, 14, 17]


@pytest.mark.parametrize("rows", [10**6, 10**7, 5 * 10**7])
def test_manifests_stay_small(rows):
    assert 200 < rows / chunk_size_for(rows, None) <= MOST_CHUNKS


@pytest.mark.parametrize(("rows", "workers"), [(5 * 10**7, 2), (10**9, 256)])
def test_the_tasks_of_a_huge_population_are_whole_chunks(rows, workers):
    size, sizing = chunk_size_for(rows, None), Sizing(None, workers, 0.002)
    sizing.note("fly", 1, 2e-7)
    cut = spans(sizing, [size] * (rows // size))
    assert {span.last - span.first for span in cut} <= {65_536, 131_072}
    assert all(span.first % size == 0 for span in cut)


def test_only_one_type_of_a_round_need_taper_to_short_tasks():
    sizing, chunks = Sizing(None, 3, 0.002), [Chunk(342, {})]
    sizing.note("fly", 1, 0.01)
    alone, second = (sizing.behave_spans("Bird", chunks, "fly", 2, others_s) for others_s in (0.0, 3.42))
    assert (len(alone), len(second)) == (26, 4)


def test_the_whole_world_goes_in_one_task_unless_rounds_would_be_faster_or_it_is_too_large():
    threads, cluster = Sizing(None, 2, 0.0002, are_threads=True), Sizing(None, 8, 0.002)
    assert threads.fits_one_task(1_000_000, 5_000_000, True)
    assert not threads.fits_one_task(50_000_000, 250_000_000, True)
    assert not Sizing(64, 2, 0.0002, are_threads=True).fits_one_task(100, 500, True)
    assert cluster.fits_one_task(1000, 5000, True)
    assert not cluster.fits_one_task(1000, 5000, False)
    cluster.rules_s = 1.0
    assert not cluster.fits_one_task(1000, 5000, True)


def test_tasks_are_cut_by_their_time_where_some_rows_take_longer():
    def cost_s(span):
        return sum(0.05 if row < 500 else 0.001 for row in range(span.first, span.last))

    sizing = Sizing(None, 8, 0.002)
    for _ in range(2):
        costs = [(span, cost_s(span)) for span in spans(sizing, [5000])]
        sizing.note("fly", 5000, total_s := sum(seconds for _, seconds in costs))
        sizing.note_spread("fly", costs)
    assert max(seconds for _, seconds in costs) < 0.6 * total_s / 8
    assert [sizing.expected_s(span, "fly", 5000) for span, _ in costs] == pytest.approx([s for _, s in costs])
