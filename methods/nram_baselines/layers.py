"""Residual layers over example × cell × width, each with its normalisation first."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from nram_baselines.encoding import OFFSETS, RELATIONS, Pairs

_OFFSET_GAIN = 3  # Offsets are what carries over to larger sizes, so they learn faster than contents.


class Attention(nn.Module):
    """Self-attention with relative positions (Shaw et al., 2018), and one head for each relation."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.project = nn.Linear(width, 3 * width)
        self.offsets = nn.Linear(width, RELATIONS * OFFSETS)
        self.out = nn.Linear(width, width)
        self.embed_offsets = nn.Linear(RELATIONS * OFFSETS, width, bias=False)

    def forward(self, state: Tensor, pairs: Pairs) -> Tensor:
        normal = self.norm(state)
        queries, keys, values = map(by_relation, self.project(normal).chunk(3, dim=2))
        queries = queries * (pairs.sharpness * queries.shape[3] ** -0.5)
        keys = keys.contiguous().mT
        values = values.contiguous()
        wanted = by_relation(self.offsets(normal)) * (pairs.sharpness * _OFFSET_GAIN)
        # Filled in place: small results that outlive each part's large arrays would fragment the heap.
        read = torch.empty_like(values)
        found = torch.empty_like(wanted)  # The share of attention that fell on each offset.
        for cells, offsets in pairs:
            biases = wanted[:, :, cells]
            shares = (queries[:, :, cells] @ keys).add_(biases.gather(3, offsets)).softmax(3)
            read[:, :, cells] = shares @ values
            found[:, :, cells] = torch.zeros_like(biases).scatter_add_(3, offsets, shares)
        return state + self.out(_by_cell(read)) + self.embed_offsets(_by_cell(found))


class Pointer(nn.Module):
    """Logits with which each cell picks another, by its contents and its offsets."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, 2 * width)
        self.offsets = nn.Linear(width, RELATIONS * OFFSETS)

    def forward(self, state: Tensor, pairs: Pairs) -> Callable[[slice, Tensor], Tensor]:
        """Make a function from a part of `pairs` to its logits: example × cell × other cell."""
        queries, keys = self.project(state).chunk(2, dim=2)
        scale = pairs.sharpness * keys.shape[2] ** -0.5
        wanted = by_relation(self.offsets(state)) * (pairs.sharpness * _OFFSET_GAIN)

        def point(cells: slice, offsets: Tensor) -> Tensor:
            near = wanted[:, :, cells].gather(3, offsets).sum(1)
            return near.baddbmm(queries[:, cells], keys.mT, alpha=scale)

        return point


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.hidden = nn.Linear(width, 2 * width)
        self.out = nn.Linear(2 * width, width)

    def forward(self, state: Tensor, pairs: Pairs) -> Tensor:
        return state + self.out(self.hidden(self.norm(state)).relu())


class Recurrence(nn.Module):
    """An LSTM that runs along the memory in both directions."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.lstm = nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
        self.out = nn.Linear(width, width)

    def forward(self, state: Tensor, pairs: Pairs) -> Tensor:
        return state + self.out(self.lstm(self.norm(state))[0])


def by_relation(features: Tensor) -> Tensor:
    """From example × cell × feature to example × relation × cell × feature."""
    return torch.unflatten(features, 2, (RELATIONS, -1)).transpose(1, 2)


def _by_cell(features: Tensor) -> Tensor:
    return features.transpose(1, 2).flatten(2)
