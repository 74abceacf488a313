"""A badge: a name and a state, in SVG."""

from html import escape
from unicodedata import east_asian_width

from tocsin.http.replies import Head
from tocsin.wire.watches import TROUBLE

SVG = Head(
    200,
    "image/svg+xml",
    ("content-security-policy", "default-src 'none'"),
    ("x-content-type-options", "nosniff"),
)
_GREY, _DARK = "#6e7781", "#424a53"
_COLOURS = {
    **dict.fromkeys((*TROUBLE, "down"), "#cf222e"),
    **dict.fromkeys(("running", "idle", "up"), "#1a7f37"),
    "late": "#bc4c00",
}
_LONGEST_LABEL = 40
_CELL, _PADDING = 7, 6  # pixels


def draw(name: str, state: str) -> str:
    label = "".join(filter(str.isprintable, name))  # XML has no way to hold some of the rest
    if len(label) > _LONGEST_LABEL:
        label = f"{label[: _LONGEST_LABEL - 1]}…"
    colour = _COLOURS.get(state, _GREY)
    left, right = _width(label), _width(state)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img"'
        ' font-family="Menlo,Consolas,monospace" font-size="11.5" text-anchor="middle">'
        f"<title>{escape(label)}: {state}</title>"
        f"{_field(label, 0, left, _DARK)}"
        f"{_field(state, left, right, colour)}</svg>"
    )


def _field(text: str, x: int, width: int, colour: str) -> str:
    return (
        f'<rect x="{x}" width="{width}" height="20" fill="{colour}"/>'
        f'<text x="{x + width / 2}" y="14" fill="#fff">{escape(text)}</text>'
    )


def _width(text: str) -> int:
    cells = sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
    return cells * _CELL + 2 * _PADDING
