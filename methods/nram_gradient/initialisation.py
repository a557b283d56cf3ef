"""Starting weights, and the centring of the controller's inputs."""

from dataclasses import replace
from typing import Any

import numpy as np

from nram_bench import Array, Controller, Machine, Model, Problem
from nram_gradient.settings import InitSettings

_BIASES = ("register_bias", "read_bias", "chain_bias", "keep_bias", "halt_bias")


def beginning(problem: Problem, rng: np.random.RandomState) -> tuple[Model, "Centring", Array]:
    """An attempt's form of model, its centring, and its first parameters."""
    settings, start = problem.settings.init, problem.start
    model = start or problem.empty_model()
    machine, controller = model.machine, model.controller
    if not start and settings.distribution == "own":
        tensors = controller.own_tensors(machine.registers, machine.logits, rng)
        model = start = Model.from_tensors(machine, controller, tensors)
    centring = Centring(model, settings.centre_inputs, 0 if problem.start else settings.tested_registers)
    if start:
        parameters = centring.parameters(start.weights.astype(np.float64))
    else:
        parameters = initial_parameters(model, settings, rng)
        model = replace(model, controller=_with_logit_map(model, settings) or controller)
    return model, centring, parameters.astype(problem.backend.dtype)


def idle_settings(problem: Problem) -> dict[str, Any]:
    """The true value of each setting that the controller cannot take."""
    settings, model = problem.settings.init, problem.start or problem.empty_model()
    true: dict[str, Any] = (
        {} if model.controller.input_layer else {"centre_inputs": False, "tested_registers": 0}
    )
    if problem.start:
        true["tested_registers"] = 0
    drawn = not problem.start and settings.distribution != "own"
    if drawn and not (model.controller.output_layer or _with_logit_map(model, settings)):
        true |= {"output_scale": settings.scale} | dict.fromkeys(_BIASES, 0.0)
    halting = {} if model.controller.output_layer else {"optimizer.halt_delay": 0}
    branching = {} if model.controller.input_layer else {"optimizer.branch_decay": 0.0}
    return halting | branching | {f"init.{name}": value for name, value in true.items()}


def _with_logit_map(empty: Model, settings: InitSettings) -> Controller | None:
    """With no output layer to put them in, the starting biases and the scale stay beside the network."""
    if empty.controller.output_layer:
        return None
    biases = starting_biases(empty.machine, settings)
    scale = settings.output_scale or 1.0  # It is never trained, so 0 would silence the network for good.
    return empty.controller.with_logit_map(empty.machine.registers, scale, biases)


def initial_parameters(empty: Model, settings: InitSettings, rng: np.random.RandomState) -> Array:
    controller = empty.controller
    parameters = np.zeros(len(empty.weights))
    tensors = empty.tensors(parameters)
    output_weight, output_bias = controller.output_layer or (None, None)
    for name, tensor in tensors.items():
        if settings.distribution == "uniform":
            tensor[...] = rng.uniform(-1, 1, tensor.shape)
        else:
            tensor[...] = controller.initial_tensor(name, tensor.shape, rng)
        tensor *= settings.output_scale if name in (output_weight, output_bias) else settings.scale
    if output_bias:
        tensors[output_bias] += starting_biases(empty.machine, settings)
    return parameters


def starting_biases(machine: Machine, settings: InitSettings) -> Array:
    """A lean towards kinds of source, the same on every wire, so that no program's wiring is favoured."""
    by_source = [settings.register_bias] * machine.registers
    by_source += [settings.read_bias if gate.name == "read" else 0.0 for gate in machine.gates]
    biases = np.empty(machine.logits)
    for wire in machine.wires:
        biases[wire] = by_source[: wire.stop - wire.start]
    for wire in machine.wires[: machine.register_wires.start]:
        if wire.stop - wire.start > machine.registers:  # The first gate has none before it.
            biases[wire.stop - 1] += settings.chain_bias
    for register, index in enumerate(machine.register_wires):
        biases[machine.wires[index].start + register] += settings.keep_bias
    biases[-1] = settings.halt_bias
    return biases


class Centring:
    """Trains a first layer on 2p − 1, while every model stays a function of p itself.

    With `tested` above 0, the layer sees only that many registers. The others' weights are 0 in every model.
    """

    def __init__(self, empty: Model, enabled: bool, tested: int = 0) -> None:
        layer = empty.controller.input_layer if enabled or tested else None
        self._layer: Array | slice | None = None
        if layer:
            positions = empty.tensors(np.arange(len(empty.weights)))
            rows = np.vstack([positions[name] for name in layer])  # The bias is a last row.
            self._layer = _select(rows.ravel())
            self._unmasked = np.eye(len(rows), dtype=np.float32)
            if enabled:
                self._unmasked *= 2
                self._unmasked[-1], self._unmasked[-1, -1] = -1, 1
            self._fold = self._unmasked.copy()
            if tested:
                self._fold[:, tested:-1] = 0

    def weights(self, parameters: Array) -> Array:
        return parameters if self._layer is None else _mapped(parameters, self._layer, self._fold)

    def parameters(self, weights: Array) -> Array:
        """The inverse of `weights`, where every register is tested."""
        if self._layer is None:
            return weights
        return _mapped(weights, self._layer, np.linalg.inv(self._unmasked.astype(np.float64)))

    def pull_back(self, d_weights: Array) -> Array:
        return d_weights if self._layer is None else _mapped(d_weights, self._layer, self._fold.T)


def _select(positions: Array) -> Array | slice:
    """A slice where one will do, since indexing by position costs more than the product itself."""
    first = int(positions[0])
    is_run = np.array_equal(positions, first + np.arange(len(positions)))
    return slice(first, first + len(positions)) if is_run else positions


def _mapped(vector: Array, layer: Array | slice, matrix: Array) -> Array:
    mapped = vector.copy()
    mapped[layer] = matrix.dot(vector[layer].reshape(len(matrix), -1)).ravel()
    return mapped
