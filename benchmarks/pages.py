"""Put measured figures into the docs."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"
DATA = Path(__file__).parents[2] / "shared" / "data"
#: Where the full-size sets have been gathered.
FULL = Path(os.environ.get("FACECUE_FULL_DATA", DATA.parent.parent / "data"))


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def publish(page: str, block: str, text: str) -> None:
    """Print `text`, and put it between `<!-- block -->` and `<!-- /block -->` in a docs page."""
    print(text, end="\n\n", flush=True)
    path = DOCS / page
    pattern = re.compile(f"(<!-- {block} -->\n).*?(<!-- /{block} -->)", re.DOTALL)
    content, found = pattern.subn(lambda m: f"{m[1]}{text}\n{m[2]}", path.read_text("utf-8"))
    if not found:
        raise ValueError(f"{path} has no block named {block}")
    path.write_text(content, "utf-8")


def published(page: str, block: str) -> dict[str, dict[str, str]]:
    """The cells of a block's table, by their row's first cell and their column's heading."""
    text = (DOCS / page).read_text("utf-8").split(f"<!-- {block} -->")[1].split("<!--")[0]
    lines = [line for line in text.splitlines() if line.startswith("|")]
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}
