"""Building a page in which every string is text, unless it was made here."""

from collections.abc import Iterable
from html import escape

from fastlearn._system import printable


class Markup(str):
    """HTML, which `tag` does not escape again."""


Content = str | Iterable["Content"] | None


def render(content: Content) -> Markup:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(escape(printable(content)))
    return Markup("".join(map(render, content or ())))


def tag(name: str, *content: Content, **attributes: str) -> Markup:
    """An element. `name` may end in its classes, as in "td.number"."""
    name, *classes = name.split(".")
    attributes = {"class": " ".join(classes), **attributes}
    settings = "".join(f' {key}="{render(value)}"' for key, value in attributes.items() if value)
    return Markup(f"<{name}{settings}>{render(content)}</{name}>")


def table(header: list[Content], rows: Iterable[Content], kind: str = "plain") -> Markup:
    """A table from rows of cells, which scrolls sideways where the window is too narrow for it."""
    head, body = (tag(part, (tag("tr", row) for row in lines)) for part, lines in (("thead", header), ("tbody", rows)))
    return tag("div.scroll", tag(f"table.{kind}", head, body))
