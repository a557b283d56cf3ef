"""A whole run, to be compiled as one function: its fuzzy output, or its loss and gradient.

The loops run to the batch's longest limit, which is data. A `scan` would compile anew for each length, and
`grad` can reverse no other loop, so a second loop walks back along the tape.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array as Tensor
from jax import lax

from nram_bench.machine.controllers import Controller
from nram_bench.machine.model import Model, weight_count
from nram_jax import losses
from nram_jax.circuit import Circuit
from nram_jax.controllers import NETWORKS, Weights


class Design(NamedTuple):
    """All that compiled code depends on, besides shapes."""

    circuit: Circuit
    controller: Controller

    def __repr__(self) -> str:
        return f"Design({self.circuit}, {type(self.controller).__name__}{self.controller.hidden})"


class Examples(NamedTuple):
    """Padding is UNSCORED, and has a limit of 0."""

    start: Any  # slot × example
    expected: Any  # slot × example
    limits: Any  # example


class Techniques(NamedTuple):
    bound: Any  # Of the activations' gradients.
    entropy_bonus: float
    noise: Any  # step × logit × example. It also gives the tape its length.


def output(design: Design, tables: Tensor, flat: Tensor, examples: Examples, halt: bool) -> Tensor:
    """Each state, weighted by its chance of being last."""
    circuit, network, weights = design.circuit, NETWORKS[type(design.controller)], _named(design, flat)

    def goes_on(loop: Any) -> Tensor:
        done, _, _, running, _ = loop
        return (done < examples.limits.max()) & running.any()

    def advance(loop: Any) -> Any:
        done, state, carry, running, total = loop
        logits, carry = network(weights, state[: circuit.machine.registers, 0], carry)
        state, _ = circuit.forward(tables, state, logits)
        willing = jnp.where(done + 1 < examples.limits, jnp.where(halt, logits[-1], -jnp.inf), jnp.inf)
        stop, running = running * jax.nn.sigmoid(willing), running * jax.nn.sigmoid(-willing)
        return done + 1, state, carry, running, total + stop * state

    state, carry = _start(design, tables, examples)
    start = 0, state, carry, jnp.ones_like(state[0, 0]), jnp.zeros_like(state)
    return lax.while_loop(goes_on, advance, start)[-1]


def gradient(
    design: Design,
    tables: Tensor,
    flat: Tensor,
    examples: Examples,
    loss: losses.LossChoice,
    techniques: Techniques,
) -> tuple[Tensor, Tensor, Tensor]:
    """The examples' summed loss, its gradient, and each step's state before the division."""
    circuit, network, weights = design.circuit, NETWORKS[type(design.controller)], _named(design, flat)
    expected, longest = _one_hot(tables, examples.expected), examples.limits.max()

    def advance(step: Tensor, state: Tensor, carry: Tensor) -> tuple[Any, Any]:
        inputs = state[: circuit.machine.registers, 0], carry
        logits, carry = network(weights, *inputs)
        state, saved = circuit.forward(tables, state, logits + techniques.noise[step])
        return (state, carry), (inputs, logits, saved, (state * expected).sum(axis=1))

    def forward(step: Tensor, loop: Any) -> Any:
        after, rows = advance(step, *loop[0])
        return after, jax.tree.map(lambda tape, row: tape.at[step].set(row), loop[1], rows)

    def backward(done: Tensor, loop: Any) -> Any:
        value, d_weights, (d_state, d_carry) = loop
        step = longest - 1 - done
        inputs, logits, saved, _ = jax.tree.map(lambda rows: rows[step], tape)
        d_state += d_right[step, :, None] * expected
        d_state, d_logits = circuit.backward(tables, saved, d_state, techniques.bound)

        def with_bonus() -> tuple[Tensor, Tensor]:
            bonus = techniques.entropy_bonus * (step < examples.limits).astype(flat.dtype)
            entropy, d_entropy = circuit.entropy(logits)
            return value - (bonus * entropy).sum(), d_logits - bonus * d_entropy

        value, d_logits = lax.cond(techniques.entropy_bonus != 0, with_bonus, lambda: (value, d_logits))
        _, through_network = jax.vjp(network, weights, *inputs)
        share, d_seen, d_carry = through_network((d_logits.at[-1].set(d_halt[step]), d_carry))
        d_state = d_state.at[: len(d_seen), 0].add(d_seen)
        return value, jax.tree.map(jnp.add, d_weights, share), (d_state, d_carry)

    start = _start(design, tables, examples)
    _, rows = jax.eval_shape(advance, 0, *start)
    blank = jax.tree.map(lambda row: jnp.zeros((len(techniques.noise), *row.shape), row.dtype), rows)
    _, tape = lax.fori_loop(0, longest, forward, (start, blank))
    _, all_logits, all_saved, right = tape
    value, (d_right, d_halt) = jax.value_and_grad(losses.total, (1, 2))(
        loss, right, all_logits[:, -1], examples.expected >= 0, examples.limits
    )
    nothing = jax.tree.map(jnp.zeros_like, (weights, start))
    value, d_weights, _ = lax.fori_loop(0, longest, backward, (value, *nothing))
    return value, jnp.concatenate([d_weights[name].ravel() for name in weights]), all_saved.undivided


def _named(design: Design, flat: Any) -> Weights:
    machine, controller = design.circuit.machine, design.controller
    tensors: Any = Model(machine, controller, np.empty(weight_count(machine, controller))).tensors(flat)
    return tensors


def _start(design: Design, tables: Tensor, examples: Examples) -> tuple[Tensor, Tensor]:
    carry = jnp.zeros((design.controller.carry_size, len(examples.limits)), tables.dtype)
    return _one_hot(tables, examples.start), carry


def _one_hot(tables: Tensor, slots: Tensor) -> Tensor:
    return jax.nn.one_hot(slots, tables.shape[-1], dtype=tables.dtype, axis=1)
