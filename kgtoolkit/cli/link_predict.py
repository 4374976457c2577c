"""`kgtool link-predict`: train, ask or evaluate."""

import dataclasses
from typing import TYPE_CHECKING, Any

import click

from ..errors import OptionError
from ..files import user_path
from . import options as shared
from .options import Options, option, take_options

if TYPE_CHECKING:
    from ..evaluation.report import Report
    from ..predict.model import Model
    from ..results import Result
    from .output import Output

_SLOTS = ("subject", "relation", "object", "time")
_ASKING = ("top", "new_only", "candidates")
_SPLITTING = ("split", "valid_from", "test_from", "seed")


@click.command("link-predict", cls=shared.Command)
@shared.reading(required=False)
@shared.group(
    "Training",
    option("--save", metavar="FOLDER", help="Keep the model here, and checkpoints on the way."),
    option(
        "--method",
        type=click.Choice(["combined", "chronor", "rules"]),
        help="[default: combined; chronor with --preset paper]",
    ),
    option(
        "--preset",
        type=click.Choice(["quick", "paper"]),
        help="The size of ChronoR.  [default: paper on a GPU, quick on the CPU]",
    ),
    option("--dim", type=int, metavar="N", help="Points in an entity's embedding: the paper's n."),
    option("--k", type=int, metavar="2|3|4", help="Dimensions of a point.  [default: 2]"),
    option("--epochs", type=int, metavar="N", help="At most; training stops early when valid stops improving."),
    option(
        "--set",
        multiple=True,
        metavar="NAME=VALUE",
        help="Any other setting: batch_size, learning_rate, regulariser, regularisation, time_smoothing, "
        "relation_share, negatives, patience, start, longest_wave, damping, cooling, dropout, implied. "
        "For rules: max_atoms, min_support, min_confidence, rules_per_fact, history_examples.",
    ),
    option("--tune", is_flag=True, help="Choose the regularisation, time smoothing and relation share on valid."),
    option("--tune-minutes", type=float, metavar="M", help="The time that tuning may take.  [default: 10]"),
    option("--resume", is_flag=True, help="Go on with the same command's stopped run in the --save folder."),
    option("--update", is_flag=True, help="Train --model further on --kg; it is replaced, unless --save is given."),
    option("--device", metavar="NAME", help="cpu, cuda or cuda:N.  [default: a GPU if there is one]"),
)
@shared.group(
    "Asking",
    option("--model", metavar="FOLDER", help="A saved model."),
    option("--subject", metavar="NAME", help="Of these four, the one left out is predicted."),
    option("--relation", metavar="NAME"),
    option("--object", metavar="NAME"),
    option("--time", metavar="TIME", help="With none left out, the fact is scored."),
    option("--queries", metavar="FILE", help="A table of many queries, with ? in each open slot."),
    option("--top", type=int, metavar="N", help="Answers for each query.  [default: 10]"),
    option("--new-only", is_flag=True, help="Leave out answers that the model has learnt."),
    option("--candidates", metavar="FILE", help="Rank only these names, one a line."),
    option("--export-vectors", metavar="FILE", help="Write every vector with its name."),
)
@shared.group(
    "Evaluating",
    option("--split", type=click.Choice(["random", "time"]), help="[default: the graph's own, or else random]"),
    option("--valid-from", metavar="TIME", help="Where a split by time starts valid."),
    option("--test-from", metavar="TIME", help="Where a split by time starts test."),
    option("--by-relation", is_flag=True, help="The test metrics of each relation."),
)
@shared.clustering("Run the trials of --tune")
@shared.selecting
@shared.writing()
@shared.running(is_random=True)
def link_predict(**options: Any) -> None:
    """Predict missing links, in time or not, with ChronoR, rules or both.

    \b
    Train and evaluate:  kgtool link-predict --kg example --save model/
    Ask:                 kgtool link-predict --model model/ --subject "Ada Alder" --relation father
    Evaluate only:       kgtool link-predict --model model/ --kg new-facts.tsv
    """
    is_training = _check_usage(options)

    from ..embed.device import choose_device, running_on
    from ..model_folder import ModelFolder
    from ..predict.model import load_model
    from ..predict.questions import in_iso_form
    from .output import Output

    output = Output.chosen(options)
    vectors = Output.chosen({"output": options.pop("export_vectors")}) if "export_vectors" in options else None
    asking = take_options(options, *_SLOTS, "queries", *_ASKING)
    if asking:
        asking |= {name: options[name] for name in ("encoding", "date_format") if name in options}
    if "queries" in asking and "kg" not in options:
        asking |= take_options(options, "columns")
    for boundary in {"valid_from", "test_from"} & options.keys():
        options[boundary] = in_iso_form(options[boundary], options.get("date_format"))
    by_relation = options.pop("by_relation", False)
    inputs = [user_path(asking[name]) for name in ("queries", "candidates") if name in asking]
    for path in inputs:
        if not path.exists():
            raise click.ClickException(f"No file named {path}.")
    graph = shared.load_graph(options) if "kg" in options else None
    inputs += [file for name in ("model", "save") if name in options for file in ModelFolder(options[name]).files()]
    for target in filter(None, (output, vectors)):
        target.protect([*inputs, *(graph.files if graph else ())])

    device = choose_device(options.get("device"))
    options["device"] = str(device)
    with running_on(device, options.get("threads")):
        if is_training:
            model = _train(graph, options, asking, is_used=bool(asking or vectors))
            report = model.report
        else:
            model = load_model(options["model"], device=options.get("device"), threads=options.get("threads"))
            report = model.evaluate(graph, **take_options(options, *_SPLITTING)) if graph else None
        if vectors:
            vectors.write(model.vectors())
        if asking:
            _mention(report)
            answers = _ask(model, asking)
            dataclasses.replace(output, rows_shown=max(output.rows_shown, min(len(answers), 100))).write(answers)
        elif report is not None:
            _write_report(output, report, model, by_relation)


def _check_usage(options: Options) -> bool:
    """Refuses what would be ignored. Returns whether there is training to do."""
    asks = any(name in options for name in _SLOTS)
    if options.get("resume") and "model" in options and "save" not in options and not options.get("update"):
        options["save"] = options.pop("model")
    if "kg" not in options and "model" not in options:
        raise click.UsageError("Give --kg to train a model, or --model to use a saved one.")
    if options.get("update") and not ("kg" in options and "model" in options):
        raise click.UsageError("--update needs a --model, and a --kg with the new facts.")
    if asks and "queries" in options:
        raise click.UsageError("Give either --queries or one query, not both.")
    if asks and sum(options.get(name, "?") == "?" for name in _SLOTS[:3]) > 1:
        raise click.UsageError("Only one slot can be open. Give at least two of --subject, --relation and --object.")
    written = [user_path(options[name]).resolve() for name in ("output", "export_vectors") if name in options]
    if len(set(written)) < len(written):
        raise click.UsageError("--output and --export-vectors need different files.")
    is_training = "model" not in options or "update" in options
    unused: list[tuple[str, tuple[str, ...]]] = []
    if not is_training:
        training = ("save", "method", "preset", "dim", "k", "epochs", "set", "resume", "include", "exclude")
        tuning = ("tune", "tune_minutes", "scheduler", "shared_folder")
        unused.append(("training: leave out --model, or add --update", training + tuning))
    if "kg" not in options:
        unused.append(
            ("a --kg", ("by_relation", "split", "valid_from", "test_from", "labels", "skip_bad_lines", "sheet"))
        )
    if "model" in options:
        unused.append(("a new model, since a saved one keeps its unit", ("time_unit",)))
    if options.get("method") == "rules":
        unused.append(("--method combined or chronor", ("export_vectors",)))
    if asks or "queries" in options:
        unused.append(("metrics, not with a query", ("by_relation",)))
    else:
        unused.append(("a query", _ASKING))
    for company, names in unused:
        if name := next((name for name in names if name in options), None):
            raise click.UsageError(f"--{name.replace('_', '-')} goes with {company}.")
    if not (asks or {"kg", "queries", "export_vectors"} & options.keys()):
        raise click.UsageError("Ask the model with --subject, --relation, --object and --time, or give a --kg.")
    return is_training


def _train(graph: Any, options: Options, asking: Options, *, is_used: bool) -> "Model":
    from ..predict.options import TrainOptions
    from ..predict.questions import in_iso_form
    from ..predict.train import train
    from ..store.dates import parse_typed

    # A mistyped name should not cost the user a whole training run.
    if "model" not in options:
        for slot, names in (("subject", graph.entities), ("relation", graph.relations), ("object", graph.entities)):
            if asking.get(slot, "?") != "?":
                names.find(asking[slot])
        if asking.get("time", "?") != "?" and len(graph.timeline):
            parse_typed(in_iso_form(asking["time"], asking.get("date_format")), graph.timeline.unit)
    for assignment in options.pop("set", ()):
        name, equals, value = assignment.partition("=")
        if not equals:
            raise OptionError(f"--set takes NAME=VALUE, not {assignment!r}.")
        name = name.strip().replace("-", "_")
        if name in {*TrainOptions.__dataclass_fields__, *_SPLITTING}:
            raise OptionError(f"{name} is an option of its own, not a setting for --set.")
        options[name] = value.strip()
    if options.pop("update", False):
        options["update"] = options.pop("model")
        options.setdefault("save", options["update"])
    return train(graph, learn_all=is_used or "save" in options, **options)


def _ask(model: "Model", asking: Options) -> "Result":
    return model.predict_many(asking.pop("queries"), **asking) if "queries" in asking else model.predict(**asking)


def _mention(report: "Report | None") -> None:
    from ..progress import note

    if report is not None and report.test and report.baseline:
        note(f"Test MRR {report.test.mrr:.3f}; counting gets {report.baseline.mrr:.3f}. {report.protocol.describe()}")


def _write_report(output: "Output", report: "Report", model: "Model", by_relation: bool) -> None:
    from ..progress import note

    document = report.summary() | {"settings": dataclasses.asdict(model.settings)}
    result = report.by_relation() if by_relation else report
    if by_relation:
        document["by_relation"] = result.records()
    if output.format not in ("table", "json"):
        note(report.protocol.describe())
    output.write(result, document=document, title=report.protocol.describe())
