"""ReAlE's three choices of σ, for compiled code."""

from reale.kernels.compiler import inner
from reale.kernels.functions import exp, sigmoid, tanh
from reale.kernels.lanes import Lanes

SIGMOID, TANH, EXPONENT = range(3)
CODES = {"sigmoid": SIGMOID, "tanh": TANH, "exponent": EXPONENT}


@inner
def value_and_slope(nonlinearity: int, z: Lanes) -> tuple[Lanes, Lanes]:
    if nonlinearity == SIGMOID:
        value = sigmoid(z)
        return value, value - value * value
    if nonlinearity == TANH:
        value = tanh(z)
        return value, 1 - value * value
    value = exp(z)
    return value, value
