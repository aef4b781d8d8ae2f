"""What Tercel noticed or decided about a table, in words for the user."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    kind: str  # a short fixed word for programs, such as "id" or "leak"
    columns: tuple[str, ...]
    message: str


STOPPED = Finding("stopped", (), "The run was stopped. This is its best model so far.")
