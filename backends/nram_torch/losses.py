"""The losses on tensors, so that a gradient never leaves its device."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from nram_bench.machine.losses import Loss


def total(loss: Loss, right: Tensor, scored: Tensor, halt_logits: Tensor, limits: Tensor) -> Tensor:
    """The examples' losses, summed. `right` is the chance of each right value: step × slot × example."""
    summed = _total_surprise(loss, right, scored, _log_stop(halt_logits, limits))
    if not loss.overrun_cost:
        return summed
    within = torch.arange(len(halt_logits), device=limits.device)[:, None] < limits
    overruns = logsigmoid(-halt_logits).where(within, 0).sum(dim=0).exp()
    return summed + loss.overrun_cost * overruns.sum()


def _total_surprise(loss: Loss, right: Tensor, scored: Tensor, log_stop: Tensor) -> Tensor:
    def log_all(chances: Tensor) -> Tensor:
        if loss.guard == "add":
            # Rounding in a write can leave a chance a hair below zero. The slope there is the slope at zero.
            guarded = chances - chances.detach().clamp(max=0) + loss.epsilon
        else:
            guarded = chances.where(chances > loss.epsilon, loss.epsilon)
        return (guarded.log() * scored).sum(dim=-2)

    if loss.kind == "paper":
        return -(log_stop.exp() * log_all(right)).sum()
    if loss.kind == "expected":
        return -log_all((log_stop.exp()[:, None] * right).sum(dim=0)).sum()
    return -(log_stop + log_all(right)).logsumexp(dim=0).sum()


def _log_stop(halt_logits: Tensor, limits: Tensor) -> Tensor:
    step = torch.arange(1, len(halt_logits) + 1, device=limits.device)[:, None]
    log_reach = pad(logsigmoid(-halt_logits[:-1]), (0, 0, 1, 0)).cumsum(dim=0)
    return (log_reach + logsigmoid(halt_logits).where(step < limits, 0)).where(step <= limits, -torch.inf)
