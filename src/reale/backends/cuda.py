"""The CUDA back end: the tensor one, with updates of the used rows alone, and Triton kernels to rank with."""

from reale.backends.fast import triton_ranking
from reale.backends.fast_paths import FastPaths
from reale.backends.row_optimizer import RowOptimizer
from reale.backends.tensor import TENSOR_PATHS, TensorBackend
from reale.models.boxe import BoxE
from reale.models.nalp import NaLP
from reale.models.reale import ReAlE

CUDA_PATHS: FastPaths = {
    **TENSOR_PATHS,
    "candidate_scorer": {
        **TENSOR_PATHS["candidate_scorer"],
        BoxE: triton_ranking.boxe_scorer,
        NaLP: triton_ranking.nalp_scorer,
        ReAlE: triton_ranking.reale_scorer,
    },
}


class CudaBackend(TensorBackend):
    paths = CUDA_PATHS
    optimizer = RowOptimizer
