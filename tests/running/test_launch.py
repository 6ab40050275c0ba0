import gc
import runpy

import pytest

import dgsim as dg
from cli.command import MODEL
from dgsim.running.launch import Execution, resume_run, start_run
from dgsim.watcher import Watcher


@pytest.fixture
def walk(tmp_path):
    (tmp_path / "walk.py").write_text(MODEL)
    return tmp_path / "walk.py"


def test_a_run_without_out_leaves_no_file(walk):
    run = dg.run(walk, compiled=False)
    assert run.intervals == 6
    folder = run.path.parent
    del run
    gc.collect()
    assert not folder.exists()


def test_force_spares_the_old_file_until_the_new_run_has_set_up(walk, tmp_path):
    digest = dg.run(walk, out=tmp_path / "a.dgsim", compiled=False).digest()
    walk.write_text(MODEL.replace("n = params.walkers", "n = 1 // 0"))
    with pytest.raises(dg.InputError, match="ZeroDivisionError"):
        dg.run(walk, out=tmp_path / "a.dgsim", compiled=False, force=True)
    assert dg.open(tmp_path / "a.dgsim").digest() == digest


def test_a_keyboard_interrupt_keeps_the_last_committed_interval(walk, tmp_path):
    class Impatient(Watcher):
        def interval(self, interval, until):
            if interval == 3:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        start_run(walk, tmp_path / "a.dgsim", {}, 0, False, Execution(keep_every=100, compiled=False), Impatient())
    run = dg.open(tmp_path / "a.dgsim")
    assert (run.status, run.intervals) == ("stopped", 3)
    resume_run(run.path, Execution(), Watcher())
    assert run.digest() == dg.run(walk, compiled=False).digest()
    with pytest.raises(dg.InputError, match="already at interval 6"):
        resume_run(run.path, Execution(until=5), Watcher())


def test_a_script_that_runs_its_own_model_can_be_resumed_if_it_has_a_main_guard(walk, tmp_path):
    start = f"dg.run(model, 2, out={str(tmp_path / 'a.dgsim')!r}, compiled=False)\n"
    walk.write_text(f"{MODEL}if __name__ == '__main__':\n    {start}")
    runpy.run_path(str(walk), run_name="__main__")
    resume_run(tmp_path / "a.dgsim", Execution(until=6), Watcher())
    assert dg.open(tmp_path / "a.dgsim").digest() == dg.run(walk, compiled=False).digest()
    walk.write_text(MODEL + start)
    with pytest.raises(dg.InputError, match="__main__"):
        dg.run(walk)


def test_a_model_from_a_notebook_runs_and_says_why_it_cannot_be_resumed(tmp_path):
    exec(compile(MODEL, "<cell 1>", "exec"), notebook := {"__name__": "__main__"})
    run = dg.run(notebook["model"], intervals=2, out=tmp_path / "a.dgsim", compiled=False)
    assert len(run.agents("Walker")) == 20
    with pytest.raises(dg.InputError, match="its code is not stored"):
        resume_run(run.path, Execution(until=3), Watcher())


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"n = params.walkers": "n = STEPS[0] = 2", "me.met += len(near)": "me.met += STEPS[0]"}, "changed a global"),
        ({"ctx.rng.uniform(-1, 1))": "random.random())"}, "uses random.random"),
        ({"ctx.rng.uniform(-1, 1))": "np.random.normal())"}, "uses np.random.normal"),
        ({"ctx.rng.uniform(-1, 1))": "RNG.normal())"}, "uses RNG"),
    ],
)
def test_what_would_give_a_worker_another_answer_is_refused(walk, change, advice):
    text = f"{MODEL}import random, numpy as np\nSTEPS, RNG = [1], np.random.default_rng(0)\n"
    for old, new in change.items():
        text = text.replace(old, new)
    walk.write_text(text)
    with pytest.raises(dg.InputError, match=advice):
        dg.run(walk, compiled=False)


def test_a_seed_may_have_all_64_bits_and_no_more(walk):
    assert dg.run(walk, 0, seed=2**64 - 1).digest() != dg.run(walk, 0, seed=2**64 - 2).digest()
    for seed in (2**64, 1e30, 10**400):
        with pytest.raises(dg.InputError, match=f"from 0 to {2**64 - 1}, not"):
            dg.run(walk, 0, seed=seed)
