"""Layers of torch.nn and idioms that the architectures do not reach."""

import torch
from cases import Case
from torch import nn
from torch.export import Dim
from torch.nn import functional


def sequences(batch=2, length=5):
    return {"x": torch.randn(batch, length, 8)}


def images():
    return {"x": torch.randn(2, 4, 8, 8)}


def pixels():
    return {"x": torch.randint(256, (1, 3, 20, 30), dtype=torch.uint8)}


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(
            [
                nn.LSTM(8, 6, num_layers=2, bidirectional=True, batch_first=True),
                nn.LSTM(8, 6, proj_size=3, bias=False),
                nn.GRU(8, 6, bidirectional=True),
                nn.RNN(8, 6, num_layers=2),
                nn.RNN(8, 6, nonlinearity="relu", batch_first=True),
            ]
        )
        self.cells = nn.ModuleList([nn.LSTMCell(8, 6), nn.GRUCell(8, 6), nn.RNNCell(8, 6)])

    def forward(self, x):
        return [layer(x) for layer in self.layers], [cell(x[0]) for cell in self.cells]


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.whole = nn.Transformer(8, 2, 1, 1, 16, batch_first=True)
        self.attention = nn.MultiheadAttention(8, 2)

    def forward(self, x):
        mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1])
        return self.whole(x, x, tgt_mask=mask, tgt_is_causal=True), self.attention(x, x, x)


class SideBySide(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x):
        return [layer(x.clone()) for layer in self.layers]


def activations():
    in_place = "CELU ELU Hardsigmoid Hardswish Hardtanh LeakyReLU Mish ReLU6 SELU SiLU"
    others = "GLU Hardshrink LogSigmoid PReLU Softplus Softshrink Softsign Softmax2d Tanhshrink"
    dropouts = "AlphaDropout Dropout Dropout2d FeatureAlphaDropout"
    return SideBySide(
        *(getattr(nn, name)(inplace=True) for name in f"{in_place} {dropouts}".split()),
        *(getattr(nn, name)() for name in f"{others} {dropouts}".split()),
        nn.Softmin(1),
    )


def image_layers():
    return SideBySide(
        nn.ChannelShuffle(2),
        nn.CircularPad2d(2),
        nn.Conv2d(4, 4, 3, padding=1, padding_mode="reflect"),
        nn.ConvTranspose2d(4, 2, 4, 2, 1),
        nn.InstanceNorm2d(4, affine=True),
        nn.LocalResponseNorm(3),
        nn.LPPool2d(2, 2),
        nn.AdaptiveMaxPool2d(3),
        nn.PixelShuffle(2),
        nn.RMSNorm(8),
        nn.Sequential(nn.Unfold(2), nn.Fold(8, 2)),
        nn.Upsample(scale_factor=1.5, mode="bicubic"),
        nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 2, 1)),
        nn.utils.parametrizations.spectral_norm(nn.Conv2d(4, 2, 1)),
    )


class Idioms(nn.Module):
    def forward(self, x):
        edited = x.clone()
        edited[:, ::2, 1] = 0
        edited.diagonal(0, 1, 2).add_(1)
        edited[edited > 1] = 1
        order = x.argsort(-1)
        return (
            edited,
            x.take_along_dim(order, -1),
            x.cummax(1),
            torch.bucketize(x, torch.linspace(-1, 1, 5)),
            torch.isin(order, torch.tensor([1, 4])),
            functional.cosine_similarity(x, x.flip(0), -1),
            functional.normalize(x, dim=-1),
            functional.one_hot(order, 8),
            torch.linalg.norm(x, dim=-1),
            torch.tensordot(x, x, ([2], [2])),
            torch.vstack([x, x]).moveaxis(0, 2),
            torch.diag_embed(x) + x[0].trace(),
        )


class Resize(nn.Module):
    def forward(self, x):
        return functional.interpolate(x, (9, 14), mode="bicubic", antialias=True)


class Autocast(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.norm = nn.Linear(8, 8), nn.LayerNorm(8)

    def forward(self, x):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            hidden = self.first(x)
            with torch.autocast("cpu", enabled=False):
                exact = self.first(x)
            scores = hidden @ x.mT
            return scores, self.norm(hidden), hidden.prod(-1), torch.cat([hidden, exact])


def cases():
    yield Case("layers.recurrent", Recurrent, sequences)
    yield Case(
        "layers.transformer",
        Transformer,
        sequences,
        {"x": {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}},
        lambda: sequences(3, 7),
    )
    yield Case("layers.activations", activations, images)
    yield Case("layers.images", image_layers, images)
    yield Case("layers.idioms", Idioms, sequences)
    yield Case("layers.resize", Resize, pixels)
    yield Case("layers.autocast", Autocast, sequences, tolerance=2**-6)
