"""How names are matched, however they were typed. Rasters need this too, and their runs start without pandas."""

import re
import unicodedata


def key(name: object) -> str:
    """What is left of a name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(name)).casefold())
