"""What a shell offers for an option's value. click itself completes commands, options and choices."""

from collections.abc import Callable
from pathlib import Path

import click
from click.shell_completion import CompletionItem

Completer = Callable[[click.Context, click.Parameter, str], list[CompletionItem]]


def _graphs(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """Shells cannot offer both files and words, so a data set is offered where no file fits."""
    if typed.replace("-", "").isalnum():
        from ..reading.catalogue import CATALOGUE

        names = [name for name in ("example", *CATALOGUE) if name.startswith(typed)]
        if names and not any(Path().glob(f"{typed}*")):
            return list(map(CompletionItem, names))
    return [CompletionItem(typed, type="file")]


COMPLETERS: dict[str, Completer] = {  # by an option's metavar
    "GRAPH": _graphs,
    "FILE": click.Path().shell_complete,
    "FOLDER": click.Path(file_okay=False).shell_complete,
}
