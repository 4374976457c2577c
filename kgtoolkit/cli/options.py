"""Options that several commands share, and help that groups them by task."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from ..progress import show_progress
from .completion import COMPLETERS

if TYPE_CHECKING:
    from ..store.graph import Graph

Decorator = Callable[[Any], Any]
Options = dict[str, Any]

RULE_FORMATS = ("amie", "anyburl")
_READING = ("skip_bad_lines", "encoding", "columns", "sheet", "date_format", "time_unit", "labels")


class GroupedOption(click.Option):
    def __init__(self, *arguments: Any, group: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.group = group


class Command(click.Command):
    """Passes on only the options that the user has set, so that every default lives in the library."""

    def invoke(self, context: click.Context) -> Any:
        default = click.core.ParameterSource.DEFAULT
        context.params = {k: v for k, v in context.params.items() if context.get_parameter_source(k) != default}
        if not context.params.pop("quiet", False):
            context.with_resource(show_progress())
        return super().invoke(context)

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(context):
            if record := parameter.get_help_record(context):
                groups.setdefault(getattr(parameter, "group", "Running"), []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records, col_max=34)


def option(*names: str, **settings: Any) -> tuple[tuple[str, ...], Options]:
    return names, settings


def group(title: str, *options: tuple[tuple[str, ...], Options]) -> Decorator:
    def decorate(command: Any) -> Any:
        for names, settings in reversed(options):
            complete = COMPLETERS.get(settings.get("metavar", ""))
            command = click.option(*names, cls=GroupedOption, group=title, shell_complete=complete, **settings)(command)
        return command

    return decorate


INJECTIVE = option("--injective", is_flag=True, help="Different variables stand for different entities.")


def reading(*, required: bool = True) -> Decorator:
    return group(
        "Reading",
        option(
            "--kg",
            multiple=True,
            required=required,
            metavar="GRAPH",
            help="A file, a folder of train, valid and test files, or a data set's name. Repeat it to join graphs.",
        ),
        option("--skip-bad-lines", is_flag=True, help="Count broken lines instead of stopping at the first."),
        option("--encoding", metavar="NAME", help="The text's encoding.  [default: utf-8]"),
        option("--columns", metavar="LIST", help="A table's columns, as in subject,relation,object,-,time."),
        option("--sheet", metavar="NAME", help="The sheet to read, if a workbook has several tables."),
        option(
            "--date-format",
            metavar="FORMAT",
            help="As in %d/%m/%Y; or %s for seconds since 1970, excel for serial numbers, steps for plain numbers.",
        ),
        option(
            "--time-unit",
            type=click.Choice(["auto", "hour", "day", "week", "month", "year"]),
            help="The length of a time step.  [default: auto]",
        ),
        option("--labels", metavar="FILE", help="A table of names and their labels, or RDF with rdfs:label."),
    )


selecting = group(
    "Choosing relations",
    option("--include", multiple=True, metavar="GLOB", help="Bring back a bookkeeping property, such as rdf:type."),
    option("--exclude", multiple=True, metavar="GLOB", help="Leave out more relations."),
)


def writing(*more_formats: str) -> Decorator:
    return group(
        "Writing",
        option(
            "--format",
            type=click.Choice(["table", "tsv", "csv", "json", *more_formats]),
            help="[default: a table of the top rows on a terminal, all rows as tsv in a pipe]",
        ),
        option("--output", metavar="FILE", help="Write everything to this file, in the format of its extension."),
    )


def running(*, is_random: bool = False) -> Decorator:
    seed = "Fixes every random choice.  [default: 0]" if is_random else "No effect: nothing here is random."
    return group(
        "Running",
        option("--threads", type=int, metavar="N", help="[default: all cores]"),
        option("--seed", type=int, metavar="N", expose_value=is_random, help=seed),
        option("--quiet", is_flag=True, help="No notes and no progress bars."),
    )


def thresholds(coverage: float, confidence: float, pca_confidence: float) -> Decorator:
    def share(name: str, meaning: str, default: float) -> tuple[tuple[str, ...], Options]:
        return option(name, type=float, metavar="SHARE", help=f"{meaning}  [default: {default}]")

    rules = group(
        "Rules",
        share("--min-head-coverage", "Of the head's facts, those that a rule predicts.", coverage),
        share("--min-confidence", "Of a rule's predictions, those in the graph.", confidence),
        share("--min-pca-confidence", "The same, among predictions that the graph can judge.", pca_confidence),
        option("--min-support", type=int, metavar="N", help="Facts that a rule predicts.  [default: 2]"),
        option("--min-head-size", type=int, metavar="N", help="Facts that a head must have.  [default: 1]"),
        option("--max-atoms", type=int, metavar="2|3|4", help="Atoms in a rule, the head included.  [default: 3]"),
        option("--constants", is_flag=True, help="Also rules of up to three atoms that name an entity."),
        option("--constants-for", multiple=True, metavar="GLOB", help="The same, but only in these relations."),
        INJECTIVE,
        option(
            "--pruning",
            type=click.Choice(["all", "perfect", "none"]),
            help="Drop rules no better than a shorter one, only those that extend a perfect one, or none.  "
            "[default: all]",
        ),
    )
    return lambda command: rules(clustering("Mine")(command))


def clustering(action: str) -> Decorator:
    return group(
        "Using a cluster",
        option("--scheduler", metavar="ADDRESS", help=f"{action} on this Dask scheduler's workers."),
        option(
            "--shared-folder",
            metavar="FOLDER",
            help="Where the workers' copy of the graph goes.  [default: beside the graph, or else a temporary folder]",
        ),
    )


def take_options(options: Options, *names: str) -> Options:
    return {name: options.pop(name) for name in names if name in options}


def load_graph(options: Options) -> "Graph":
    """Reads `--kg`, and takes the reading options out of `options`."""
    from ..reading.load import load

    return load(*options.pop("kg"), threads=options.get("threads"), **take_options(options, *_READING))
