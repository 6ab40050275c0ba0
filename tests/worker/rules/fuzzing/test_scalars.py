"""Random snippets of numbers, control flow and calls compute the same when compiled as in CPython."""

import pytest

from worker.rules.fuzzing import harness, scalar_grammar


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_snippets_of_numbers_and_control_flow_agree_with_cpython():
    counts = harness.assert_no_difference(scalar_grammar, range(harness.PACK))
    assert counts["cases"] - counts["raises"] > 400 and counts["raises"] > 40 and counts["refusals"] <= 2
