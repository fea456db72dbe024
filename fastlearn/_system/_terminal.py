"""Users' text, made safe to print."""

import itertools
import re
from collections.abc import Iterable

# Control characters, line and paragraph separators, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object, limit: int | None = None) -> str:
    r"""The text on one line, cut to `limit` characters, with escapes such as `\t` and `\x1b` for control characters."""
    whole = str(text)
    shown = whole if limit is None or len(whole) <= limit else whole[: limit - 1] + "…"
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), shown)


def listed(items: Iterable[str], most: int) -> str:
    """The first few items, with commas between them."""
    first = list(itertools.islice(items, most + 1))
    return ", ".join(first if len(first) <= most else [*first[:most], "..."])
