"""Rule mining, synonym detection and temporal link prediction for knowledge graphs.

The public names are imported on first use, so that mining never waits for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_MODULES = {
    "Graph": "store.graph",
    "InputError": "errors",
    "JobError": "errors",
    "KGToolkitError": "errors",
    "Model": "predict.model",
    "OptionError": "errors",
    "UnknownNameError": "errors",
    "apply_rules": "rules.applying",
    "audit": "predict.auditing",
    "evaluate": "evaluation.evaluate",
    "find_synonyms": "synonyms.finding",
    "forecast": "predict.forecasting",
    "load": "reading.load",
    "load_model": "predict.model",
    "load_rules": "rules.files",
    "merge": "synonyms.merging",
    "mine_rules": "rules.mining",
    "rescore_rules": "rules.applying",
    "save": "reading.writing",
    "show_progress": "progress",
    "split": "evaluation.evaluate",
    "train": "predict.train",
}
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from .errors import InputError as InputError
    from .errors import JobError as JobError
    from .errors import KGToolkitError as KGToolkitError
    from .errors import OptionError as OptionError
    from .errors import UnknownNameError as UnknownNameError
    from .evaluation.evaluate import evaluate as evaluate
    from .evaluation.evaluate import split as split
    from .predict.auditing import audit as audit
    from .predict.forecasting import forecast as forecast
    from .predict.model import Model as Model
    from .predict.model import load_model as load_model
    from .predict.train import train as train
    from .progress import show_progress as show_progress
    from .reading.load import load as load
    from .reading.writing import save as save
    from .rules.applying import apply_rules as apply_rules
    from .rules.applying import rescore_rules as rescore_rules
    from .rules.files import load_rules as load_rules
    from .rules.mining import mine_rules as mine_rules
    from .store.graph import Graph as Graph
    from .synonyms.finding import find_synonyms as find_synonyms
    from .synonyms.merging import merge as merge


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
