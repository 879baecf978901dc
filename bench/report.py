"""Markdown tables, and their places in the manual."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

from bench.processes import MB

NONE = "–"


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [head, ["---"] * len(head), *rows])


def targets(rows: Iterable[tuple[str, str, bool]]) -> str:
    """Each row is a target, the figure that came closest to missing it, and whether it was met."""
    judged = [(target, figure, "met" if met else "**missed**") for target, figure, met in rows]
    return table(["target", "measured", "result"], judged) if judged else ""


def spread(seconds: Sequence[float]) -> str:
    """The median, and the worst if there are several."""
    if not seconds:
        return NONE
    return f"{median(seconds):.2f}" + (f" ({max(seconds):.2f})" if len(seconds) > 1 else "")


def megabytes(size: float | None) -> str:
    return NONE if size is None else f"{size / MB:.1f} MB"


def replace_section(page: Path, name: str, text: str) -> None:
    """Puts `text` between the page's two comments that bear the name."""
    start, end = f"<!-- {name} -->\n", f"<!-- /{name} -->"
    new, count = re.subn(f"{start}.*?{end}", lambda _: start + text + end, page.read_text(), flags=re.DOTALL)
    if count != 1:
        raise SystemExit(f"{page} must hold {start.strip()} and {end} once")
    page.write_text(new)
