"""What the admin routes share: who may call them, and how a list is paged."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from tocsin.http import description as doc
from tocsin.http.decoding import whole_number
from tocsin.http.routing import server_wide
from tocsin.wire.admin import MOST_PAGE_ITEMS

_Item = TypeVar("_Item")

ADMIN = server_wide("admin")
ID = doc.Parameter("id", "path", str, "As the list shows it.")
ORGANIZATION = doc.query("organization", str, "Only this organization's.")
PAGING = (
    doc.query("limit", doc.number(1, MOST_PAGE_ITEMS), "A page's size; 100 by default."),
    doc.query("after", str, "The `next` of the page before."),
)


def page_size(query: dict[str, str]) -> int:
    return whole_number("limit", query.get("limit", "100"), 1, MOST_PAGE_ITEMS)


def page(
    found: Sequence[_Item], size: int, place_of: Callable[[_Item], str]
) -> tuple[list[_Item], str | None]:
    """Given one item more than fits, if there is one: the page, and its `next`."""
    return list(found[:size]), place_of(found[size - 1]) if len(found) > size else None
