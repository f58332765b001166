"""One space of settings for every model, and the same quasi-random points in it."""

from collections.abc import Mapping
from typing import Any

from reale.registry import model_class

AXES = "lr_factor", "dim", "dropout", "norm_penalty", "negatives", "margin", "loss"
SURVIVING_SHARE = 1 / 3  # of a rung's trials


def sample_trials(model: str, space: Mapping[str, Any], count: int) -> list[dict[str, Any]]:
    """A model gets only the settings that have an effect on it. More trials begin with the same ones."""
    import torch

    kind = model_class(model)
    points = torch.quasirandom.SobolEngine(len(AXES), scramble=True, seed=0).draw(count).tolist()
    return [_settings(kind, space, dict(zip(AXES, point, strict=True))) for point in points]


def _settings(kind: Any, space: Mapping[str, Any], point: dict[str, float]) -> dict[str, Any]:
    def between(axis: str) -> float:
        low, high = space[axis]
        value = low + (high - low) * point[axis] if axis == "dropout" else low * (high / low) ** point[axis]
        return float(f"{value:.2g}")

    def one_of(axis: str, choices: list[Any]) -> Any:
        return choices[int(point[axis] * len(choices))]

    fields = kind.Settings.model_fields
    dropout = "dropout" if "dropout" in fields else next((name for name in fields if "dropout" in name), None)
    values = {"loss": one_of("loss", _supported(kind, space["loss"])), "dim": one_of("dim", space["dim"])}
    values |= {
        "lr": float(f"{kind.Settings().lr * between('lr_factor'):.2g}"),
        "negatives": round(between("negatives")),
    }
    values |= {"margin": between("margin"), "norm_penalty": between("norm_penalty")}
    values |= {dropout: between("dropout")} if dropout else {}
    idle = kind.Settings.restore(values).idle()
    return {name: value for name, value in values.items() if name not in idle}


def _supported(kind: Any, losses: list[str]) -> list[str]:
    from reale.backends.losses import loss_fault

    return [loss for loss in losses if not loss_fault(kind, kind.Settings(loss=loss))] or [kind.Settings().loss]
