"""The folder through which another process steers an embedded run."""

import contextlib

import pytest

from dgsim.steering import inbox
from dgsim_shared.cluster.messages import Inquire, Standing

STANDING = Standing("running", 3, 10)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.dgsim-wal").touch()
    return tmp_path / "a.dgsim"


def test_an_answer_is_not_lost_when_another_asker_tidies_up_meanwhile(path):
    def answer(question):
        with contextlib.suppress(OSError):
            path.with_name("a.dgsim-inbox").rmdir()
        return STANDING

    with inbox.answering(path, answer):
        assert inbox.ask(path, Inquire()) == STANDING


@pytest.mark.parametrize(
    "letter", [b"", b"\x81\xa4type\xa1\xff", b"\x82\xa1x" + b"\x91" * 100_000], ids=["empty", "not text", "deep"]
)
def test_a_letter_that_is_no_question_does_not_end_the_answering(path, letter):
    (folder := path.with_name("a.dgsim-inbox")).mkdir()
    (folder / "stray.question").write_bytes(letter)
    with inbox.answering(path, lambda question: STANDING):
        assert [inbox.ask(path, Inquire()) for _ in range(2)] == [STANDING] * 2
