import pytest
from msgspec.structs import replace

from dgsim_shared.cluster.signing import sign, verified
from dgsim_shared.errors import RunError
from dgsim_shared.records.spec import Source

SOURCE = Source("a.py", {"a.py": "import b", "b.py": "x = 1"}, "/models")


def test_the_order_of_files_is_not_part_of_a_signature():
    reordered = replace(SOURCE, files=dict(reversed(SOURCE.files.items())))
    assert verified(reordered, sign(SOURCE, "secret"), "secret") is reordered


@pytest.mark.parametrize(
    "change",
    [{"main": "b.py"}, {"folder": "/"}, {"files": SOURCE.files | {"b.py": "x = 2"}}, {"files": {"a.py": "import b"}}],
)
def test_any_change_to_the_source_breaks_its_signature(change):
    with pytest.raises(RunError, match="does not match its signature"):
        verified(replace(SOURCE, **change), sign(SOURCE, "secret"), "secret")


@pytest.mark.parametrize("signature", [None, "", "é", sign(SOURCE, "another")])
def test_only_the_secrets_own_signature_is_accepted(signature):
    with pytest.raises(RunError, match="was not run"):
        verified(SOURCE, signature, "secret")
