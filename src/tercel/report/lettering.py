"""Users' text in a figure: never read as mathematics, and never drawn as empty boxes."""

import unicodedata
from functools import cache

from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

LATIN = ("Arial", "Liberation Sans")
# Tried first for other letters, so that Chinese takes its simplified, sans-serif forms.
PREFERRED = (
    "DejaVu Sans",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "Noto Sans CJK SC",
    "Noto Sans SC",
    "Source Han Sans SC",
    "WenQuanYi Micro Hei",
    "SimHei",
    "Noto Sans CJK JP",
    "Arial Unicode MS",
)
# These have a placeholder for every letter, or keep other shapes at the letters' codes.
MISLEADING = ("Last Resort", "LastResort", ".", "cm", "STIX")


def label(text: object, stand_in: str, width: int = 28) -> str:
    """`text` on one line of at most `width` letters, or `stand_in` if no font can draw it."""
    line = _one_line(text)
    if not drawable(line):
        return stand_in
    if _width(line) > width:  # the middle goes, since long names often differ at their ends
        head, tail = line[:width], line[-width // 3 :]
        while _width(tail) > width // 3:
            tail = tail[1:]
        while _width(head + tail) >= width:
            head = head[:-1]
        line = f"{head}…{tail}"
    return line.replace("$", r"\$")


def drawable(text: object) -> bool:
    return all(map(_family_with, _one_line(text)))


def families(text: str = "") -> list[str]:
    """The fonts that draw this text. The last is for a browser that has none of the others."""
    needed = [_family_with(letter) for letter in f"a{text}" if letter.isprintable()]
    return [*dict.fromkeys(filter(None, needed)), "sans-serif"]


def _one_line(text: object) -> str:
    return "".join(filter(str.isprintable, " ".join(str(text).split())))


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


@cache
def _family_with(letter: str) -> str | None:
    return next((name for name in _installed() if ord(letter) in _letters(name)), None)


@cache
def _installed() -> list[str]:
    names = sorted({font.name for font in fontManager.ttflist})
    first = [name for name in (*LATIN, *PREFERRED) if name in names]
    return first + [name for name in names if not name.startswith(MISLEADING)]


@cache
def _letters(family: str) -> frozenset[int]:
    try:
        return frozenset(get_font(findfont(FontProperties(family=[family]))).get_charmap())
    except (OSError, RuntimeError):  # a font that FreeType cannot open
        return frozenset()
