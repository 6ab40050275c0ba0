"""The decoders of what comes from outside, on seeded noise. Each gives a value or its own error, and nothing else."""

import contextlib
import random
import warnings

import msgspec
import numpy as np
import pytest

from dgsim_shared.cluster import messages as control
from dgsim_shared.cluster.broker import MALFORMED
from dgsim_shared.errors import InputError
from dgsim_shared.modeling.conditions import Condition
from dgsim_shared.records.interventions import Docket, Intervention, Proposal, SetFields
from dgsim_shared.records.spec import Spec
from dgsim_shared.records.steering import Steering, Step
from dgsim_shared.records.tasks import Intervene, Task
from dgsim_shared.records.versions import Manifest, Options, RunRecord
from dgsim_stdb.runfile.compression import Packer
from dgsim_stdb.state.blobs import (
    MalformedError,
    decode_column,
    decode_record,
    decode_table,
    encode_record,
    encode_table,
)
from dgsim_stdb.state.chunks import ChunkWriter, widen
from dgsim_stdb.state.log_records import COLUMNS, decode_log, encode_log
from stdb.fake_run import EARTH, TYPES, state_at

ID, WOLF, WOLVES = "0" * 16, TYPES["Wolf"], state_at(17)["Wolf"]
PARAMS = {"limit": 3, "town": "Oulu", "none": None, "row": [1], "big": 2**64 - 1}
SPEC = Spec("zoo", EARTH, 1.0, None, TYPES, (), (), (), {}, PARAMS, {}, {"Mood": {"CALM": 0, "ANGRY": 1}}, 0)
ACTION = SetFields((1, 2), {"name": ["a", "b"]})
ENTRY, STEP = Intervention(ID, 1, ACTION), Intervene(ACTION, None, 0, False, 9)


def mutants(data, count=3000):
    rng = random.Random(len(data))
    pieces = [b"", b"\xdd\xff\xff\xff\xff", b"\xdf\x7f\xff\xff\xff", b"\xcf" + b"\xff" * 8, b"\x91" * 5000, b"\xa1\xff"]
    pieces += [b"\xd6\xff\xff\xff\xff\xff", b"\xc7\x0c\xff" + b"\x7f" * 12, b"\x81\x80\x80", b"\xcb\x7f\xf8" + bytes(6)]
    for _ in range(count):
        place, piece = rng.randrange(len(data)), rng.choice([rng.randbytes(1), rng.choice(pieces)])
        yield data[:place] + piece + data[place + rng.choice([0, 1, 1, 1, 2, 9, len(data)]) :]


def outcomes(decode, data, errors):
    decode(data)
    taken = 0
    for mutant in mutants(data):
        with contextlib.suppress(*errors):
            decode(mutant)
            taken += 1
    return taken


MANIFEST = Manifest({"Wolf": ChunkWriter(EARTH, 0).cut(WOLF, WOLVES, 2)}, 9)
BLOBS = {
    "spec": (lambda data: decode_record(data, Spec), encode_record(SPEC)),
    "manifest": (lambda data: decode_record(data, Manifest), encode_record(MANIFEST)),
    "entry": (lambda data: decode_record(data, Intervention), encode_record(ENTRY)),
    "table": (lambda data: decode_table([data]), encode_table(WOLVES)),
    "labels": (lambda data: decode_column([data], WOLF.fields["name"], 2), encode_record(["żółć", "b"])),
    "log": (lambda data: decode_log([data]), encode_log({name: np.zeros(2) for name in COLUMNS}, ["bite"])),
}


@pytest.mark.parametrize(("decode", "data"), BLOBS.values(), ids=BLOBS)
def test_blobs(decode, data):
    assert 0 < outcomes(decode, data, [MalformedError]) < 3000


def test_packed_blobs():
    packer = Packer()
    _, packed = packer.pack(np.arange(99).tobytes(), 8)
    assert 0 < outcomes(lambda data: packer.unpack(8, data), packed, [ValueError]) < 3000


MESSAGES = [
    (control.STDB, control.Request(ID, 1, ID, control.Propose(Proposal(ID, ACTION)))),
    (control.STDB, control.Request(ID, 1, ID, control.Steer(Step(2)))),
    (control.COORDINATOR, control.Begin(RunRecord(ID, "0-a", Options(5)), Steering(), "x", (ENTRY,))),
    (control.COORDINATOR, control.Saved(ID, 1, 2, Steering(3, 0.5), Docket(Proposal(ID, ACTION)))),
    (control.TASKS, Task(ID, 1, 2, "0-a", None, True, None, 3, "3-b", {"m": 1}, STEP, {})),
]


@pytest.mark.parametrize(("queue", "message"), MESSAGES, ids=[type(message).__name__ for _, message in MESSAGES])
def test_messages(queue, message):
    assert 0 < outcomes(msgspec.msgpack.Decoder(queue.messages).decode, encode_record(message), MALFORMED) < 3000


def test_conditions():
    rng, table, taken = random.Random(0), {name: widen(values) for name, values in WOLVES.items()}, 0
    atoms = [*WOLF.fields, *(f"params.{name}" for name in PARAMS), "ANGRY", "Mood.CALM", "me.age", "NOBODY", "'a'", "0"]
    atoms += [
        "-1",
        "1e999",
        str(2**63 - 1),
        "9" * 1500,
        "0x" + "f" * 1900,
        "True",
        "None",
        "1j",
        "b'a'",
        "...",
        "'\\d'",
    ]
    atoms += ["f'{1}'", "[1]", "\0", "\ud800", "-" * 900 + "1", "[" * 150 + "]" * 150, "a." * 900 + "a", "1)or(1", "#"]
    signs = [*"+-*/%<>,.&=", "**", "//", "==", "!=", " and ", " or ", " in ", " is ", " if 1 else ", "==-", " and not "]

    def expression(depth):
        if not depth or rng.random() < 0.3:
            return rng.choice(atoms[: rng.choice([len(WOLF.fields), 25, len(atoms)])])
        return rng.choice(["{}{}{}", "({}{}{})"]).format(
            expression(depth - 1), rng.choice(signs), expression(depth - 1)
        )

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for _ in range(6000):
            with contextlib.suppress(InputError):
                assert Condition(expression(3), SPEC, WOLF).holds(3, table).shape == (3,)
                taken += 1
    assert 500 < taken < 5000
