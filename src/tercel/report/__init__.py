"""Draws results, and computes nothing."""

from html import escape
from pathlib import Path

from tercel.study.fitting import FitResult


def write_fit_report(result: FitResult, folder: Path, command: str) -> None:
    page = f"<!doctype html><meta charset=utf-8><p>{escape(result.verdict.message)}"
    (folder / "report.html").write_text(f"{page}<pre>{escape(command)}</pre>", encoding="utf-8")
