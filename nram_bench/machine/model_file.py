"""Model files: safetensors, with the machine described in the metadata."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, Field, StrictInt, ValidationError

from nram_bench import limits
from nram_bench.errors import InputError, about
from nram_bench.machine.batch import StepLimit
from nram_bench.machine.controllers import Controller, Tensors
from nram_bench.machine.gates import INTEGER_GATES, Gate, gate_named, is_constant
from nram_bench.machine.layout import Machine
from nram_bench.machine.model import Model
from nram_bench.signature import Signature

FORMAT = 1
_KEY = "nram_bench"
_LARGEST = float(np.finfo(np.float32).max)  # Any more is infinite on a float32 backend.
_StepTerm = Annotated[StrictInt, Field(ge=0, le=limits.STEPS)]


class _Description(BaseModel):
    format: StrictInt = Field(ge=1, le=FORMAT)  # First, so that a newer file is refused as that.
    registers: StrictInt
    gates: list[str]
    controller: str
    hidden: list[StrictInt] | None = None  # The built-in controllers' tensors imply it.
    task: str | None = None
    steps: tuple[_StepTerm, _StepTerm] | None = None
    built_in: list[str] | None = None  # The integer gates and constants that are ours, not plug-ins.
    source: str | None = None
    signature: dict[str, list[list[str]]] | None = None


def description_of(model: Model) -> _Description:
    return _Description(
        format=FORMAT,
        registers=model.machine.registers,
        gates=[gate.name for gate in model.machine.gates],
        controller=model.controller.name,
        hidden=list(model.controller.hidden),
        task=model.task,
        steps=model.step_limit,
        built_in=sorted({gate.name for gate in model.machine.gates if _is_listed(gate)}) or None,
        source=model.source,
        signature=model.signature.to_json() if model.signature else None,
    )


def _is_listed(gate: Gate) -> bool:
    """Whether a file must say that the gate is ours: older files use these names for plug-ins."""
    return gate in INTEGER_GATES or is_constant(gate)


def _find_gate(name: str, description: _Description, find_installed: Callable[[str], Gate]) -> Gate:
    if name in (description.built_in or ()) and (ours := gate_named(name)):
        return ours
    gate = find_installed(name)
    if _is_listed(gate):
        raise InputError(
            f"Its gate {name!r} is a plug-in, not the built-in gate of that name. "
            "Name the plug-in's file: --plugin FILE.py, or plugins=[…] in Python."
        )
    return gate


def model_to_bytes(model: Model) -> bytes:
    metadata = {_KEY: json.dumps(description_of(model).model_dump(exclude_none=True))}
    tensors = {**model.tensors(np.ascontiguousarray(model.weights)), **model.fixed_tensors()}
    return safetensors.numpy.save(tensors, metadata)


def read_model(
    source: Path | bytes, find_gate: Callable[[str], Gate], find_controller: Callable[[str], type[Controller]]
) -> Model:
    """From a file, or from what `model_to_bytes` gave."""
    with about(source if isinstance(source, Path) else "The model"):
        description, tensors = _opened(source)
        if description.steps == (0, 0):
            raise InputError("Metadata field 'steps' must allow at least one step.")
        gates = tuple(_find_gate(name, description, find_gate) for name in description.gates)
        machine = Machine(description.registers, gates)
        hidden = _implied_widths(tensors) if description.hidden is None else tuple(description.hidden)
        controller = find_controller(description.controller)(hidden)
        step_limit = StepLimit(*description.steps) if description.steps else None
        model = Model.from_tensors(machine, controller, tensors, description.task, step_limit)
        for name in model.tensors():
            tensor = tensors[name]
            if tensor.dtype.kind != "f" or not (np.abs(tensor, dtype=np.float64) <= _LARGEST).all():
                raise InputError(f"Tensor {name!r} must hold finite floats, in float32's range.")
        signature = None if description.signature is None else Signature.from_json(description.signature)
        return replace(model, source=description.source, signature=signature)


def _opened(source: Path | bytes) -> tuple[_Description, Tensors]:
    if isinstance(source, bytes):  # The library reads metadata from files alone.
        header = json.loads(source[8 : 8 + int.from_bytes(source[:8], "little")])
        return _described(header["__metadata__"]), safetensors.numpy.load(source)
    if not source.is_file():
        raise InputError("There is no such file. Give the path of a .safetensors model.")
    try:
        with safetensors.safe_open(source, framework="numpy") as file:
            description = _described(file.metadata() or {})  # First, since another kind of model may be huge.
            return description, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError, TypeError, AttributeError) as error:
        raise InputError(f"Not a whole safetensors file of NumPy floats ({error}). Save it again.") from error


def _described(metadata: dict[str, str]) -> _Description:
    if _KEY not in metadata:
        raise InputError(f"The metadata has no {_KEY!r} key, so this is not an nram-bench model.")
    try:
        return _Description.model_validate_json(metadata[_KEY])
    except ValidationError as error:
        problem = error.errors()[0]
    if (problem["loc"], problem["type"]) == (("format",), "less_than_equal"):
        raise InputError(f"Model format {problem['input']} is newer than this release's. Upgrade nram-bench.")
    raise InputError(f"metadata field {'.'.join(map(str, problem['loc'])) or _KEY!r}: {problem['msg']}.")


def _implied_widths(tensors: Tensors) -> tuple[int, ...]:
    """A built-in controller's hidden widths are the inputs of every layer but its first."""
    later_layers = [f"layers.{index}.weight" for index in range(1, len(tensors))]
    if "input.weight" in tensors:
        later_layers.append("cell.weight")
    later_layers.append("output.weight")
    return tuple(len(np.atleast_1d(tensors[name])) for name in later_layers if name in tensors)
