"""A network from a memory to each cell's final value. The two baselines differ in its layers alone."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn

from nram_baselines.encoding import FEATURES, Pairs, encode_numbers
from nram_baselines.layers import Attention, FeedForward, Pointer, Recurrence
from nram_bench import UNSCORED


def layers(width: int, depth: int, *, recurrent: bool) -> list[nn.Module]:
    """Blocks of attention and then an LSTM, or else a transformer's blocks."""
    kinds = [Attention, Recurrence if recurrent else FeedForward] * depth
    return [kind(width) for kind in kinds]


class Network(nn.Module):
    """A pointer-generator: each cell names a number, or a cell to copy from, which may be itself."""

    def __init__(
        self, width: int, body: Sequence[nn.Module], registers: int, modulus: int | None, *, absolute: bool
    ) -> None:
        """A task without memory has `registers` columns and a fixed `modulus`."""
        super().__init__()
        self.registers, self.fixed_modulus = registers, modulus
        self.absolute = absolute
        self.embed_value = nn.Linear(FEATURES, width)
        self.embed_address = nn.Linear(FEATURES, width)
        self.body = nn.ModuleList(body)
        self.norm = nn.LayerNorm(width)
        self.generate = nn.Linear(width, FEATURES)
        self.pick_value = Pointer(width)
        # With a memory, each number is some cell's address, and can be pointed at.
        self.pick_address = None if modulus else Pointer(width)

    def forward(self, start: Tensor) -> Iterator[Tensor]:
        """Logits for some cells at a time: example × cell × choice. The M numbers come before the cells."""
        codes = encode_numbers(self._modulus(start), self.registers, absolute=self.absolute)
        table = self.norm.weight.new_tensor(codes)
        numbers, pairs = table[self.registers :], Pairs(start, self.registers)
        state = nn.functional.embedding(start, self.embed_value(numbers))
        state = state + self.embed_address(table[: start.shape[1]])
        for layer in self.body:
            state = layer(state, pairs)
        state = self.norm(state)
        described = self.generate(state) * (pairs.sharpness / 2)
        pick_value = self.pick_value(state, pairs)
        pick_address = self.pick_address(state, pairs) if self.pick_address else None
        for cells, offsets in pairs:
            named = described[:, cells] @ numbers.T
            if pick_address:
                named = named + pick_address(cells, offsets)[..., self.registers :]
            yield torch.cat([named, pick_value(cells, offsets)], dim=2)

    def loss(self, start: Tensor, expected: Tensor) -> Tensor:
        """The scored cells' cross-entropy. Every choice that gives the right value counts."""
        examples, cells = (expected != UNSCORED).nonzero(as_tuple=True)
        logits = torch.cat(list(self(start)), dim=1)[examples, cells]
        wrong = self._choices(start)[examples] != expected[examples, cells, None]
        return (logits.logsumexp(1) - logits.masked_fill(wrong, -math.inf).logsumexp(1)).mean()

    def predict(self, start: Tensor) -> Tensor:
        """Each cell's most probable value."""
        modulus, final, done = self._modulus(start), torch.empty_like(start), 0
        for logits in self(start):
            chances = logits.softmax(2)
            named, copied = chances[..., :modulus], chances[..., modulus:]
            best = named.scatter_add(2, start[:, None].expand_as(copied), copied).argmax(2)
            final[:, done : done + best.shape[1]] = best
            done += best.shape[1]
        return final

    def matrices(self) -> list[Tensor]:
        """The weights from one hidden layer to another."""
        return [
            weight
            for name, weight in self.named_parameters()
            if name.startswith(("body", "pick")) and weight.ndim == 2 and "offsets" not in name
        ]

    def _modulus(self, start: Tensor) -> int:
        return self.fixed_modulus or start.shape[1] - self.registers

    def _choices(self, start: Tensor) -> Tensor:
        """The value that each choice stands for: example × choice."""
        return torch.cat([torch.arange(self._modulus(start)).expand(len(start), -1), start], dim=1)
