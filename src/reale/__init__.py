"""Knowledge hypergraph completion. The functions load on first use, since torch takes a second to import."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from reale.errors import RealeError
from reale.version import __version__

if TYPE_CHECKING:
    from reale.algebra.generator import synthesize
    from reale.api import *  # noqa: F403
    from reale.experiment.project import init
    from reale.inputs import read
    from reale.tables.filling import fill

WITHOUT_TORCH = {"read": "reale.inputs", "synthesize": "reale.algebra.generator"}
WITHOUT_TORCH |= {"init": "reale.experiment.project", "fill": "reale.tables.filling"}
__all__ = ["RealeError", "__version__", "fill", "init", "read", "synthesize"]
__all__ += ["derive", "embeddings", "evaluate", "list_rules", "load", "predict", "predict_many", "ranks"]  # noqa: F405
__all__ += ["add", "audit", "discover", "doctor", "score", "separate", "train"]  # noqa: F405


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'reale' has no attribute '{name}'")
    return getattr(import_module(WITHOUT_TORCH.get(name, "reale.api")), name)
