"""Settings, and those of training by gradient steps. A model's own `Settings` adds to these and sets defaults."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from reale.errors import RealeError

Count = Annotated[int, Field(ge=1, le=1_000_000)]
Size = Annotated[int, Field(ge=1, le=100_000)]
Budget = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]

Optimizer = Literal["adagrad", "adam"]
Sampler = Literal["position", "filtered", "fact", "role", "mixed"]
Loss = Literal["softmax", "logistic", "hinge", "shared_softmax", "full_softmax"]

POSITION_SAMPLERS = ("position", "filtered")  # these draw `negatives` for each position, in turn
POOLED_LOSSES = ("shared_softmax", "full_softmax")
SAMPLED_LOSSES = ("softmax", "logistic", "hinge")
LOSSES_THAT_USE = {
    "sampler": SAMPLED_LOSSES,
    "negatives": SAMPLED_LOSSES,
    "margin": ("logistic", "hinge"),
    "temperature": ("logistic",),
    "shared_negatives": ("shared_softmax",),
    "norm_penalty": POOLED_LOSSES,
}
# A run's settings list these only where they differ, so that runs from before these settings keep their identity.
UNLISTED_DEFAULTS = {"effort": "normal", "propagation": True}
BUDGET = ("epochs", "dim", "patience")


class BaseSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    @property
    def training(self) -> "Settings | None":
        """The settings of the part that takes gradient steps."""
        return None

    def idle(self) -> dict[str, str]:
        """The settings that have no effect beside the others, each with the reason."""
        return {}

    def resolved(self) -> dict[str, Any]:
        """Every setting that has an effect, defaults included."""
        return self.model_dump(exclude=set(self.idle()))

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Settings from a user's values, which may be text."""
        settings = cls.restore(values)
        if faults := [f"setting '{key}' has no effect {why}" for key, why in settings.idle().items() if key in values]:
            raise RealeError("; ".join(faults))
        return settings

    @classmethod
    def restore(cls, values: Mapping[str, Any]) -> Self:
        """Settings from a record, which may list idle ones."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise RealeError("; ".join(cls._describe(fault) for fault in error.errors())) from None

    @classmethod
    def _describe(cls, fault: Mapping[str, Any]) -> str:
        if not fault["loc"]:
            return str(fault["ctx"]["error"])
        key = fault["loc"][0]
        if fault["type"] == "extra_forbidden":
            return f"unknown setting '{key}' (the settings are {', '.join(cls.model_fields)})"
        return f"setting {key}={fault['input']}: {fault['msg'].lower()}"


class Settings(BaseSettings):
    dim: Size = 200
    optimizer: Optimizer = "adagrad"
    lr: Positive = 0.1
    batch_size: Count = 128
    sampler: Sampler = "position"
    negatives: Size = 10  # for each position or for each fact, as the sampler has it
    loss: Loss = "softmax"
    margin: NonNegative = 0
    temperature: NonNegative = 0  # above 0, the logistic loss weighs hard negatives more
    shared_negatives: Size = 1024
    norm_penalty: NonNegative = 0  # on each query and its answer
    averaging: bool = False  # validate and keep a mean of the epochs' weights, which favours the latest
    epochs: Count = 1000
    fact_budget: Budget = 0  # above 0, large data gets only enough epochs to see so many facts; 0 if epochs is given
    validate_every: Count = 25
    patience: Count = 250  # in epochs; long, since validation MRR can stall for 50 and then double
    fast: bool = True  # false runs the model's plain definition and PyTorch's optimiser

    @model_validator(mode="before")
    @classmethod
    def _given_epochs_are_not_cut(cls, values: Any) -> Any:
        return {"fact_budget": 0, **values} if "epochs" in values else values

    @property
    def training(self) -> Self:
        return self

    @property
    def scores_can_be_negative(self) -> bool:
        return True

    def idle(self) -> dict[str, str]:
        unused = {key: losses for key, losses in LOSSES_THAT_USE.items() if self.loss not in losses}
        return {key: f"with loss={self.loss}, only with {' or '.join(losses)}" for key, losses in unused.items()}

    def epochs_for(self, facts: int) -> int:
        return (
            min(self.epochs, max(self.validate_every, self.fact_budget // facts)) if self.fact_budget else self.epochs
        )

    def shortfalls(self) -> list[str]:
        """Where these settings spend less than the model's defaults, which are its published recipe."""
        values = {name: (getattr(self, name), type(self).model_fields[name].default) for name in BUDGET}
        return [f"{name} {value} of {full}" for name, (value, full) in values.items() if value < full]

    def is_cut_short(self, epochs: int) -> bool:
        """Whether a run of so many epochs reached a limit that is under the published one. An ensemble's add up."""
        return epochs >= self.epochs < type(self).model_fields["epochs"].default
