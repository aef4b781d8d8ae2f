"""The base of everything that a model file holds."""

from typing import ClassVar


class Part:
    """A frozen dataclass of arrays, JSON values, tuples and other parts.

    The tag and the field names are the file format: changing one needs a migration in `store`.
    A part checks its own consistency in `__post_init__`, with `require`.
    """

    tag: ClassVar[str]
    by_tag: ClassVar[dict[str, type["Part"]]] = {}

    def __init_subclass__(cls, tag: str | None = None) -> None:
        if tag:
            cls.tag = tag
            Part.by_tag[tag] = cls


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"expected {what}")
