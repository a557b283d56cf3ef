"""A backend to plant bugs in."""

import numpy as np

from nram_bench.backend import Backend
from nram_bench.machine.arrays import State
from nram_bench.machine.gates import READ, WRITE


class Host(Backend):
    """A right backend with a hand-written backward pass, cut into pieces that a bug can replace."""

    name = "host"

    def table(self, gate, modulus):
        return gate.table(modulus)

    def gate(self, gate, arguments, memory):
        count, _, modulus = memory.shape
        one_hot = np.eye(modulus, dtype=self.dtype)
        if gate == READ:
            return np.einsum("bi,biv->bv", arguments[0], memory), memory
        if gate == WRITE:
            pointer, value = arguments[0][:, :, None], arguments[1][:, None]
            return one_hot[[0] * count], (1 - pointer) * memory + pointer * value
        if gate.arity == 2:
            chances = (arguments[0][:, :, None] * arguments[1][:, None]).reshape(count, -1)
            values = self.table(gate, modulus).flatten()
            results = [np.bincount(values, row, modulus) for row in chances]
            return np.array(results, self.dtype), memory
        table = one_hot[self.table(gate, modulus)]
        return arguments[0] @ table if arguments else np.tile(table, (count, 1)), memory

    def gate_vjp(self, gate, arguments, memory, d_result, d_memory):
        if gate == READ:
            d_pointer = np.einsum("bv,biv->bi", d_result, memory)
            return [d_pointer], d_memory + arguments[0][:, :, None] * d_result[:, None]
        if gate == WRITE:
            pointer, value = arguments[0][:, :, None], arguments[1][:, None]
            d_arguments = [(d_memory * (value - memory)).sum(axis=2), (d_memory * pointer).sum(axis=1)]
            return d_arguments, (1 - pointer) * d_memory
        d_table = d_result[:, gate.table(memory.shape[2])]
        if gate.arity == 2:
            first, second = arguments
            return [
                np.einsum("bij,bj->bi", d_table, second),
                np.einsum("bij,bi->bj", d_table, first),
            ], d_memory
        return [d_table] * gate.arity, d_memory

    def softmax(self, logits):
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return weights / weights.sum(axis=1, keepdims=True)

    def new_registers(self, sources, wirings):
        return np.stack([average(sources, weights) for weights in wirings], axis=1)

    def divide(self, slots):
        return slots / slots.sum(axis=2, keepdims=True)

    def through_division(self, undivided, d_next, clip):
        d_slots = d_next - (d_next * self.divide(undivided)).sum(axis=2, keepdims=True)
        return np.clip(d_slots / undivided.sum(axis=2, keepdims=True), -clip, clip)

    def circuit(self, machine, state, logits):
        wirings = [self.softmax(logits[:, wire]) for wire in machine.wires]
        (sources, memory), tape = state, []
        for gate, wires in zip(machine.gates, machine.argument_wires, strict=True):
            tape.append((gate, [average(sources, wirings[wire]) for wire in wires], memory))
            result, memory = self.gate(*tape[-1])
            sources = np.concatenate([sources, result[:, None]], axis=1)
        registers = self.new_registers(sources, wirings[-machine.registers :])
        return State(registers, memory).slots(), sources, wirings, tape

    def step(self, machine, state, logits):
        return State(
            *np.split(self.divide(self.circuit(machine, state, logits)[0]), [machine.registers], axis=1)
        )

    def step_vjp(self, machine, state, logits, d_next, clip=0.0):
        undivided, sources, wirings, tape = self.circuit(machine, state, logits)
        d_slots = self.through_division(undivided, d_next.slots(), clip or np.inf)
        d_sources, d_logits, d_memory = (
            np.zeros_like(sources),
            np.zeros_like(logits),
            d_slots[:, machine.registers :],
        )

        def pull(wire, d_average):
            weights = wirings[wire]
            d_sources[:, : weights.shape[1]] += weights[:, :, None] * d_average[:, None]
            d_weights = np.einsum("bsv,bv->bs", sources[:, : weights.shape[1]], d_average)
            d_logits[:, machine.wires[wire]] = weights * (
                d_weights - (weights * d_weights).sum(1, keepdims=True)
            )

        for register, wire in enumerate(machine.register_wires):
            pull(wire, d_slots[:, register])
        for position in reversed(range(len(tape))):
            d_result = d_sources[:, machine.registers + position]
            d_arguments, d_memory = self.gate_vjp(*tape[position], d_result, d_memory)
            for wire, d_argument in zip(machine.argument_wires[position], d_arguments, strict=True):
                pull(wire, d_argument)
        return State(d_sources[:, : machine.registers], d_memory), d_logits

    def optimizer(self, rule):
        return rule


def average(sources, weights):
    return np.einsum("bs,bsv->bv", weights, sources[:, : weights.shape[1]])
