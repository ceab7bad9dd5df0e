"""Tensors in every dtype and in awkward layouts."""

import itertools
import math

import torch
from binding import DTYPES as DTYPE_TABLE

DTYPES = list(DTYPE_TABLE)
FLOATS = [dtype for dtype in DTYPES if dtype.is_floating_point]
SHAPES = [(), (0,), (1,), (7,), (3, 0), (1, 5), (4, 1), (3, 5), (2, 0, 3), (2, 1, 3), (2, 3, 4, 5)]


def random(shape, dtype=torch.float32, nonzero=False):
    if dtype.is_floating_point:
        return (torch.randn(shape, dtype=torch.float64) * 2).to(dtype)
    if dtype == torch.bool:
        return torch.randint(int(nonzero), 2, shape).bool()
    values = torch.randint(0 if dtype == torch.uint8 else -100, 100, shape).to(dtype)
    return values.masked_fill_(values == 0, 3) if nonzero else values


def permuted(shape, order, dtype=torch.float32, nonzero=False):
    """Lies in memory with its dimensions in `order`, the outermost first."""
    base = random([shape[dim] for dim in order], dtype, nonzero)
    return base.permute([order.index(dim) for dim in range(len(shape))])


def layouts(shape, dtype=torch.float32, nonzero=False):
    """Contiguous, offset, with gaps, expanded, reversed (with gaps too) and channels last."""
    rank = len(shape)
    yield random(shape, dtype, nonzero)
    yield random((2, *shape), dtype, nonzero)[1]
    if rank >= 1:
        yield random((*shape, 2), dtype, nonzero)[..., 1]
        yield random(shape[1:], dtype, nonzero).expand(shape)
    if rank >= 2:
        backwards = list(reversed(range(rank)))
        yield permuted(shape, backwards, dtype, nonzero)
        yield permuted((shape[0] + 2, *shape[1:]), backwards, dtype, nonzero)[1:-1]
        yield random((*shape[:-1], 1), dtype, nonzero).expand(shape)
    if rank >= 3:
        yield permuted(shape, [0, *range(2, rank), 1], dtype, nonzero)


def all_layouts(shapes=SHAPES, dtype=torch.float32):
    return itertools.chain.from_iterable(layouts(shape, dtype) for shape in shapes)


def extremes(dtype):
    if dtype == torch.bool:
        return torch.tensor([False, True])
    if not dtype.is_floating_point:
        low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
        return torch.tensor([low, low + 1, -1, 1, 2, high - 1, high]).to(dtype)
    info = torch.finfo(dtype)
    values = [0.0, 0.5, 1.0, 7.0, 30.0, 88.5, 100.0, 200.0, 720.0, info.tiny, info.max, math.inf]
    return torch.tensor([*values, *(-value for value in values), math.nan], dtype=dtype)
