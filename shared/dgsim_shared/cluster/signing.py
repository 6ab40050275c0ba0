"""Signatures of model source. A cluster runs only code that was submitted by someone who knows its secret."""

import hmac

import msgspec

from dgsim_shared.errors import RunError
from dgsim_shared.records.spec import Source


def sign(source: Source, secret: str) -> str:
    key = secret.encode(errors="surrogateescape")
    return hmac.new(key, msgspec.msgpack.encode(source, order="sorted"), "sha256").hexdigest()


def verified(source: Source | None, signature: str | None, secret: str) -> Source:
    if source is None or signature is None:
        raise RunError("The model's source is not signed, so it was not run. Submit it with `dgsim run --cluster`.")
    if not hmac.compare_digest(sign(source, secret).encode(), signature.encode()):
        raise RunError(
            "The model's source does not match its signature, so it was not run. "
            "Either it was altered, or DGSIM_SECRET is not the same for every client and worker."
        )
    return source
