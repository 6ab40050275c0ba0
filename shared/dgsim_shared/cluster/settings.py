"""Settings, from the environment or from `.env` in the working folder. No message quotes one."""

import re
import ssl
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from dgsim_shared.errors import InputError

_DEFAULT_PORTS = {"amqp": 5672, "amqps": 5671, "redis": 6379, "rediss": 6379}
_CLUSTER = "+cluster"
_LEAST_TOKEN_CHARACTERS = 16


class _Environment(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="DGSIM_", env_file=".env", env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore"
    )

    def variables(self) -> dict[str, str]:
        return {f"DGSIM_{name.upper()}": value for name, value in self.model_dump().items()}


S = TypeVar("S", bound=_Environment)


class Settings(_Environment):
    """Where a cluster is."""

    broker: str = Field(default="", repr=False)
    store: str = Field(default="", repr=False)
    secret: str = Field(default="", repr=False)


class ViewerSettings(_Environment):
    """All optional: the URL of a cluster's viewer, its token, and the URL of a basemap's tiles."""

    viz: str = Field(default="", repr=False)
    token: str = Field(default="", repr=False)
    basemap: str = Field(default="", repr=False)


def load_settings() -> Settings:
    """All three settings, well formed, or `InputError`."""
    settings = _read(Settings)
    if missing := [name for name, value in settings.variables().items() if not value]:
        raise InputError(
            f"No cluster is configured: {', '.join(missing)} not set in the environment or in .env.\n"
            "`dgsim up` starts a cluster on this machine, and writes .env in its folder."
        )
    _check_url("DGSIM_BROKER", settings.broker, "amqp")
    _check_url("DGSIM_STORE", settings.store, "redis")
    return settings


def load_viewer_settings(env_file: Path = Path(".env")) -> ViewerSettings:
    settings = _read(ViewerSettings, env_file)
    if settings.viz and (not _is_web_url(settings.viz) or set("?#") & set(settings.viz)):
        raise InputError("DGSIM_VIZ is malformed. Write it as http://HOST:PORT/, and put its token in DGSIM_TOKEN.")
    if settings.basemap and not (_is_web_url(settings.basemap) and all(f"{{{a}}}" in settings.basemap for a in "zxy")):
        raise InputError("DGSIM_BASEMAP is malformed. Write it as https://HOST/{z}/{x}/{y}.png.")
    if settings.token and not re.fullmatch(rf"[A-Za-z0-9_.~-]{{{_LEAST_TOKEN_CHARACTERS},}}", settings.token):
        raise InputError(
            f"DGSIM_TOKEN must be {_LEAST_TOKEN_CHARACTERS} or more letters, digits or any of _.~- "
            "such as `openssl rand -hex 16` prints."
        )
    return settings


def address_of(url: str) -> str:
    """The host and port of a well-formed URL: the part that may be shown."""
    parts = urlsplit(url)
    return f"{parts.hostname}:{parts.port or _DEFAULT_PORTS[parts.scheme.removesuffix(_CLUSTER)]}"


def why_distrusted(server: str, error: ssl.SSLCertVerificationError) -> str:
    return (
        f"The certificate of {server} is refused: {error.verify_message.rstrip('.')}. Use the host name that is on it "
        "and, for an authority of your own, export SSL_CERT_FILE=ca.pem."
    )


def _read(kind: type[S], env_file: Path = Path(".env")) -> S:
    try:
        return kind(_env_file=env_file)  # type: ignore[call-arg]
    except OSError as error:
        raise InputError(f"Can't read .env: {error.strerror}.") from None
    except UnicodeError:
        raise InputError("Can't read .env: it is not UTF-8 text.") from None


def _is_web_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _check_url(name: str, url: str, scheme: str) -> None:
    try:
        parts = urlsplit(url)
        # An @ after the host means that a / ? or # has cut the password short, and its start would pass for the port.
        cut_short = "@" in parts.path + parts.query + parts.fragment
        plain = parts.scheme.removesuffix(_CLUSTER if scheme == "redis" else "")
        well_formed = plain in (scheme, scheme + "s") and parts.hostname and parts.port != 0 and not cut_short
        (parts.hostname or "").encode("idna")
    except ValueError:
        well_formed = False
    if not well_formed:
        raise InputError(
            f"{name} is malformed. Write it as {scheme}://USER:PASSWORD@HOST:PORT, or with {scheme}s:// for TLS, "
            "and percent-encode any / ? # or @ in the password."
        )
