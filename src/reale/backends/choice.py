"""The one place that chooses how a model runs."""

from reale.backends.compiled import CompiledBackend
from reale.backends.cuda import CudaBackend
from reale.backends.fused_step import FusedStep
from reale.backends.graph_step import GraphStep
from reale.backends.plain import Backend
from reale.backends.tensor import TensorBackend
from reale.backends.tensor_step import TensorStep
from reale.data.facts import Facts
from reale.models.base import Model
from reale.settings import SAMPLED_LOSSES

Step = FusedStep | TensorStep


def backend_for(model: Model) -> Backend:
    if not model.settings.fast:
        return Backend(model)
    return {"cpu": CompiledBackend, "cuda": CudaBackend}.get(model.device.type, TensorBackend)(model)


def step_for(model: Model, facts: Facts) -> Step:
    settings, backend = model.settings, backend_for(model)
    is_fusable = settings.loss in SAMPLED_LOSSES and (settings.sampler, settings.optimizer) == ("position", "adagrad")
    if is_fusable and (form := backend.operation("fused_form", lambda _: None)()):
        return FusedStep(model, facts, form)
    return (GraphStep if settings.fast and model.device.type == "cuda" else TensorStep)(backend, facts)
