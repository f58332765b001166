import numba
import numpy as np
import pytest
import torch
from numba.core import caching

from reale.kernels import dot
from reale.kernels.compiler import compiled
from reale.kernels.dot import MatrixProduct, dot_products, in_blocks
from reale.kernels.functions import exp
from reale.kernels.lanes import LANES, aligned_zeros, floats, load, row, store
from reale.kernels.minima import SegmentMinima
from reale.kernels.softmax import RivalLogSumExp


@numba.njit
def exponentials(values):
    for index in range(len(values)):
        row(values, index)[0] = exp(row(values, index)[0])


def test_the_exponential_has_float32_accuracy_and_limits():
    values = aligned_zeros(1001, LANES)
    values[:-1] = np.linspace(-10, 10, 1000 * LANES).reshape(-1, LANES)
    values[-1, :5] = np.nan, np.inf, -np.inf, 200, -200
    expected = np.exp(values[:-1].astype(float))
    exponentials(values)
    np.testing.assert_allclose(values[:-1], expected, rtol=1e-6)
    np.testing.assert_array_equal(values[-1, :5], [np.nan, np.inf, 0, np.inf, 0])


@numba.njit
def double_row(table, index):
    for start in range(0, table.shape[1], LANES):
        store(floats(table, index), start, table.shape[1], 2 * load(floats(table, index), start, table.shape[1]))


def test_a_row_of_any_length_is_written_whole_and_alone():
    for width in range(1, 35):
        table = np.ones((3, width), np.float32)
        double_row(table, 1)
        assert table.tolist() == [[1] * width, [2] * width, [1] * width]


def test_dot_products_of_any_shape():
    random = np.random.default_rng(0)
    for queries, candidates, width in random.integers(1, [12, 200, 40], (30, 3)).tolist():
        q, c = (random.normal(size=(rows, width)).astype(np.float32) for rows in (queries, candidates))
        scores = dot_products(in_blocks(c), q, q[:, 0])[:, :candidates]
        np.testing.assert_allclose(scores, q @ c.T + q[:, :1], atol=1e-4)


@pytest.fixture(params=[False, True])
def either_product(request, monkeypatch):
    monkeypatch.setattr(dot, "IS_FASTER_THAN_BLAS", request.param)


def test_the_matrix_product_has_pytorch_s_values_and_gradients(either_product):
    a, b, weights = (torch.randn(*shape, requires_grad=True) for shape in [(13, 21), (70, 21), (13, 70)])
    ours, theirs = MatrixProduct.apply(a, b), a @ b.T
    torch.testing.assert_close(
        [ours, *torch.autograd.grad(ours, (a, b), weights)],
        [theirs, *torch.autograd.grad(theirs, (a, b), weights)],
        atol=1e-4,
        rtol=1e-4,
    )


def test_the_rivals_log_sum_has_pytorch_s_values_and_gradients(either_product):
    for queries, size, width in np.random.default_rng(0).integers([1, 4, 1], [20, 200, 40], (20, 3)).tolist():
        a, b = (torch.randn(rows, width).mul(2).requires_grad_() for rows in (queries, size))
        log_weights, weights, first = torch.randn(size), torch.randn(queries), torch.randint(size - 2, (queries,))
        own = torch.stack([first, first + torch.randint(3, (queries,))])
        is_own = (own[0, :, None] <= torch.arange(size)) & (torch.arange(size) < own[1, :, None])
        ours = RivalLogSumExp.apply(a, b, log_weights, own)
        theirs = (a @ b.T + log_weights).masked_fill(is_own, -torch.inf).logsumexp(1)
        torch.testing.assert_close(
            [ours, *torch.autograd.grad(ours, (a, b), weights)],
            [theirs, *torch.autograd.grad(theirs, (a, b), weights)],
            atol=1e-3,
            rtol=1e-3,
        )


def test_kernels_compile_where_no_cache_folder_is_writable(monkeypatch):
    def double(values):
        values[0] *= 2

    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    compiled(double)(values := np.ones(1))
    assert values[0] == 2


def test_both_register_tiles_give_the_very_same_products():
    def products_by(tile):
        @numba.njit
        def products(blocks, queries, offsets, scores):
            tile(row(blocks, 0), queries, offsets, scores, 0)

        products(in_blocks(candidates), queries, queries[:, 0].copy(), scores := aligned_zeros(13, dot.BLOCK_SIZE))
        return scores

    queries, candidates = (torch.randn(rows, 21).numpy() for rows in (13, dot.BLOCK_SIZE))
    np.testing.assert_array_equal(products_by(dot._four_by_four), products_by(dot._six_by_one))


def test_segment_minima_have_pytorch_s_values_and_gradients():
    table, rows, lengths = torch.randn(9, 21, requires_grad=True), torch.randint(9, (10,)), torch.tensor([3, 1, 6])
    ours = SegmentMinima.apply(table, rows, lengths)
    theirs, weights = torch.stack([table[run].amin(0) for run in rows.split(lengths.tolist())]), torch.randn(3, 21)
    torch.testing.assert_close(*([one, *torch.autograd.grad(one, table, weights)] for one in (ours, theirs)))
    assert SegmentMinima.apply(table, rows[:0], torch.tensor([0])).isinf().all()
