"""Runs a few agents through the code that large populations take: chunk culling, widening and shuffles by key."""

from unittest import mock

import dgsim as dg
from dgsim_shared.records import tasks


def run_split(model, chunk_size=2, **options):
    with mock.patch.object(tasks, "SMALL_ROWS", 0):
        return dg.run(model, chunk_size=chunk_size, **options)
