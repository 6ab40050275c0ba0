"""Random snippets of containers, arrays and vector fields compute the same when compiled as in CPython."""

from worker.rules.fuzzing import container_grammar, harness


def test_snippets_of_containers_and_arrays_agree_with_cpython():
    counts = harness.assert_no_difference(container_grammar, range(8))
    assert counts["cases"] - counts["raises"] > 300 and counts["raises"] > 50 and not counts["refusals"]
