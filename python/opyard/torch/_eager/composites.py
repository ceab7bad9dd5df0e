"""Operators that PyTorch calls only on an accelerator, in terms of those that every device has."""

from typing import Any

import torch
from torch import Tensor

from opyard.torch._support import untraced

aten: Any = torch.ops.aten


def _biased(gates: Tensor, bias: Tensor | None) -> Tensor:
    return gates if bias is None else gates + bias


@untraced
def _dropout(values: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    """Only the mask passes through the host."""
    if train is False:
        return values.clone(), torch.ones_like(values, dtype=torch.bool)
    mask = torch.empty_like(values, dtype=torch.bool).bernoulli_(1 - p)
    return _dropout_backward(values, mask, 0 if p == 1 else 1 / (1 - p)), mask


@untraced
def _dropout_backward(gradient: Tensor, mask: Tensor, scale: float) -> Tensor:
    return gradient * mask.to(gradient.dtype) * scale


@untraced
def _lstm_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    cell: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    gates = _biased(from_input, input_bias) + _biased(from_hidden, hidden_bias)
    i, f, g, o = gates.chunk(4, 1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    new_cell = f * cell + i * g
    return o * new_cell.tanh(), new_cell, torch.cat([i, f, g, o], 1)


@untraced
def _lstm_cell_backward(
    d_hidden: Tensor | None,
    d_cell: Tensor | None,
    cell: Tensor,
    new_cell: Tensor,
    gates: Tensor,
    has_bias: bool,
) -> tuple[Tensor, Tensor, Tensor | None]:
    i, f, g, o = gates.chunk(4, 1)
    squashed = new_cell.tanh()
    d_hidden = torch.zeros_like(cell) if d_hidden is None else d_hidden
    d_total = _biased(d_hidden * o * (1 - squashed * squashed), d_cell)
    d_gates = torch.cat(
        [
            d_total * g * i * (1 - i),
            d_total * cell * f * (1 - f),
            d_total * i * (1 - g * g),
            d_hidden * squashed * o * (1 - o),
        ],
        1,
    )
    return d_gates, d_total * f, d_gates.sum(0) if has_bias else None


@untraced
def _gru_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    hidden: Tensor,
    input_bias: Tensor | None = None,
    hidden_bias: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    input_r, input_z, input_n = _biased(from_input, input_bias).chunk(3, 1)
    hidden_r, hidden_z, hidden_n = _biased(from_hidden, hidden_bias).chunk(3, 1)
    r, z = (input_r + hidden_r).sigmoid(), (input_z + hidden_z).sigmoid()
    n = (input_n + r * hidden_n).tanh()
    return n + z * (hidden - n), torch.cat([r, z, n, hidden, hidden_n], 1)


@untraced
def _gru_cell_backward(d_out: Tensor, saved: Tensor, has_bias: bool) -> tuple[Tensor | None, ...]:
    r, z, n, hidden, hidden_n = saved.chunk(5, 1)
    d_n = d_out * (1 - z) * (1 - n * n)
    d_z = d_out * (hidden - n) * z * (1 - z)
    d_r = d_n * hidden_n * r * (1 - r)
    d_input, d_hidden = torch.cat([d_r, d_z, d_n], 1), torch.cat([d_r, d_z, d_n * r], 1)
    d_biases = (d_input.sum(0), d_hidden.sum(0)) if has_bias else (None, None)
    return d_input, d_hidden, d_out * z, *d_biases


KERNELS = {
    # TransformerEncoder asks this before it makes a nested tensor of a padded batch.
    aten._nested_tensor_from_mask_left_aligned.default: untraced(lambda values, mask: False),
    aten._thnn_fused_gru_cell.default: _gru_cell,
    aten._thnn_fused_gru_cell_backward.default: _gru_cell_backward,
    aten._thnn_fused_lstm_cell.default: _lstm_cell,
    aten._thnn_fused_lstm_cell_backward_impl.default: _lstm_cell_backward,
    aten.native_dropout.default: _dropout,
    aten.native_dropout_backward.default: _dropout_backward,
}
