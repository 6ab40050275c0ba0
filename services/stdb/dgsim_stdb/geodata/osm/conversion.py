"""Has osmium turn any OpenStreetMap file into OPL, its format of one line for each element.

Whole columns are then cut from those lines at once, which is many times faster than a call of Python for each element.
"""

import bz2
import codecs
import contextlib
import gzip
import re
import subprocess
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from dgsim_shared.errors import InputError
from dgsim_stdb.geodata.encodings import not_text

BLOCK_BYTES = 2**21
PACKED = (".pbf", ".gz", ".bz2")

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_ROOT = re.compile(rb"<osm(?=[\s>])[^>]*")
_DELETED = re.compile(rb"""<(?:node|way|relation)\s[^>]*\baction\s*=\s*["']delete["']""")
_VISIBLE = re.compile(rb"""\svisible\s*=\s*["']\w+["']""")
_UNREAD = [
    re.compile(rb""" timestamp=["'](?:\d{4}-[^"'<>]*)?["']"""),
    re.compile(rb"<center\s[^>]*/>"),
    re.compile(rb"<nd(?: lat=[^r>]*)?/>"),  # the points that Overpass's `out geom` lists inside a relation's members
]
_SUMMARY = re.compile(rb"<(?:area|count)\s[^>]*?(/?)>")
"""Overpass's own elements. One may go on into the next block, so it is made a deleted relation, and not cut out."""
_FAILURE = re.compile(rb"<remark>\s*(runtime error[^<]*)")


def is_osm(path: Path) -> bool:
    """Overpass and the website's export also give names such as `export.xml`, `map` and `interpreter`."""
    if path.name.lower().endswith((".osm", ".pbf", ".osm.gz", ".osm.bz2")):
        return True
    if not path.is_file():
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        head = file.read(1024)
        return head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<") and _ROOT.search(head) is not None
    return False


def convert(label: str, path: Path, encoding: str | None, out: IO[bytes]) -> None:
    is_xml = path.suffix.lower() != ".pbf"
    command = [sys.executable, "-P", str(Path(__file__).with_name("to_text.py")), "osm" if is_xml else "pbf"]
    try:
        with (
            _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file,
            subprocess.Popen(
                command, stdin=subprocess.PIPE if is_xml else file, stdout=out, stderr=subprocess.PIPE
            ) as osmium,
        ):
            for block in _plain_xml(label, file, encoding) if is_xml else ():
                try:
                    osmium.stdin.write(block)  # type: ignore[union-attr]
                except OSError:  # osmium has stopped, and says why
                    break
            said = osmium.communicate()[1].decode(errors="replace").strip()
    except UnicodeError:
        raise InputError(f"{label} {not_text(encoding)}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise _unreadable(label, str(error)) from None
    if "invalid token" in said or "unknown encoding" in said:
        raise InputError(f"{_unreadable(label, said)} It is damaged there, or it {not_text(encoding)}")
    if osmium.returncode:
        raise _unreadable(label, said.rpartition("\n")[2] or f"osmium ended with status {osmium.returncode}")


def _unreadable(label: str, reason: str) -> InputError:
    return InputError(f"{label} can't be read as an OpenStreetMap file: {reason}.")


def _plain_xml(label: str, file: Any, encoding: str | None) -> Iterator[bytes]:
    """The XML without what editors and Overpass add to it, which osmium would refuse or overlook."""
    file = file if encoding is None else codecs.EncodedFile(file, "utf-8", encoding)
    text = file.read(BLOCK_BYTES)
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise UnicodeError
    if (root := _ROOT.search(text)) is None:
        raise _unreadable(label, "it is not XML that begins with <osm>. From Overpass, ask for [out:xml]")
    if not re.search(rb"\sversion\s*=", root[0]):
        text = text[: root.start()] + b'<osm version="0.6"' + text[root.start() + 4 :]
    if encoding is not None:
        text = text[root.start() :]  # without the line that states an encoding
    while text:
        more = file.read(BLOCK_BYTES)
        end = max(text.rfind(b"<"), 0) if more else len(text)  # "<" stands nowhere but at the start of a tag
        block, text = text[:end], text[end:] + more
        if failure := _FAILURE.search(block):
            raise InputError(
                f"{label} is a download that Overpass cut short: {failure[1].decode(errors='replace').strip()} "
                "Download it again, with a longer timeout or a smaller area."
            )
        for pattern in _UNREAD:
            block = pattern.sub(b"", block)
        if any(tag in block for tag in (b"<area", b"<count", b"area>", b"count>")):
            block = _SUMMARY.sub(rb'<relation id="0" visible="false"\1>', block)
            block = re.sub(rb"</(?:area|count)>", b"</relation>", block)
        yield b"<".join(map(_hidden_if_deleted, block.split(b"<"))) if b"delete" in block else block


def _hidden_if_deleted(tag: bytes) -> bytes:
    if b"delete" not in tag or not _DELETED.match(b"<" + tag):
        return tag
    return re.sub(rb"\s", b' visible="false" ', _VISIBLE.sub(b"", tag), count=1)
