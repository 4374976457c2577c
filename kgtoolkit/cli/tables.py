"""Results as tables for people to read."""

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..progress import printable
from ..results import Result, cell_text

_HEADINGS = {"std": "std.", "pca": "PCA", "mrr": "MRR", "a": "A", "b": "B", "confidence": "conf."}


def render(result: Result, rows: int, title: str | None, *, to_terminal: bool) -> str:
    shown = result.table(0, rows, short=True)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for field in shown.schema:
        words = [_HEADINGS.get(word, word) for word in field.name.split("_")]
        if pa.types.is_integer(field.type) or pa.types.is_floating(field.type):
            table.add_column("\n".join(filter(None, [" ".join(words[:-1]), words[-1]])), justify="right", no_wrap=True)
        else:
            table.add_column(" ".join(words), overflow="fold")
    for row in shown.to_pylist():
        table.add_row(*(Text(cell_text(value)) for value in row.values()))

    console = Console(highlight=False, markup=False, emoji=False, force_terminal=None if to_terminal else False)
    if not console.is_terminal:
        console.width = 160
    with console.capture() as captured:
        if title:
            console.print("\n".join(map(printable, title.split("\n"))), end="\n\n")
        console.print(table)
        if len(result) > rows:
            console.print(
                f"The first {rows} of {len(result):,} rows. --output FILE or a pipe gets them all.", style="dim"
            )
    return captured.get()
