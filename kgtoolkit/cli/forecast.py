"""`kgtool forecast`."""

import inspect
from typing import Any

import click

from . import options as shared
from .options import option


@click.command("forecast", cls=shared.Command)
@shared.reading(required=False)
@shared.group(
    "Forecasting",
    option("--period", metavar="LENGTH", help="As in 12h, 7d, 2w, 3m or 1y.  [default: 7d for a graph of days]"),
    option("--subject", metavar="NAME", help="Only events with these names."),
    option("--relation", metavar="NAME"),
    option("--object", metavar="NAME"),
    option("--top", type=int, metavar="N", help="[default: 100]"),
    option("--start", metavar="TIME", help="Begin the period here, knowing only earlier events, to check a forecast."),
    option("--model", metavar="FOLDER", help="Use a saved model's events and learning. --kg adds newer events."),
)
@shared.selecting
@shared.writing()
@shared.running(is_random=True)
def forecast(**options: Any) -> None:
    """Say which events are likely in the coming period, and why."""
    if "kg" not in options and "model" not in options:
        raise click.UsageError("Give a --kg with events, or a saved --model.")
    if "model" in options and "time_unit" in options:
        raise click.UsageError("--time-unit goes with a --kg alone, since a saved model keeps its unit.")

    from ..model_folder import ModelFolder
    from ..predict import forecasting
    from ..predict.questions import in_iso_form
    from .output import Output

    output = Output.chosen(options)
    if "start" in options and "date_format" in options:
        options["start"] = in_iso_form(options["start"], options["date_format"])
        if "kg" not in options:
            del options["date_format"]
    graph = shared.load_graph(options) if "kg" in options else None
    if unused := sorted(options.keys() - inspect.signature(forecasting.forecast).parameters.keys()):
        raise click.UsageError(f"--{unused[0].replace('_', '-')} goes with a --kg.")
    output.protect(
        [*(graph.files if graph else ()), *(ModelFolder(options["model"]).files() if "model" in options else ())]
    )
    output.write(forecasting.forecast(graph, **options))
