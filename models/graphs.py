"""Builds ONNX graphs from arithmetic written as Python's."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from models.architecture import Architecture, Parameters
from models.atomic import write_files

# Those of ONNX 1.8, from 2020. Words are looked up by the machine-learning set, as Equal took none before opset 19.
_IR_VERSION, _OPSET, _ML, _ML_OPSET = 7, 13, "ai.onnx.ml", 2


def _operator(kind: str, swapped: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    return lambda one, other: one.graph.node(kind, *((other, one) if swapped else (one, other)))


@dataclass(frozen=True, eq=False)
class Tensor:
    """A Python number beside it is a float64."""

    graph: "Graph"
    name: str

    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swapped=True)
    __truediv__ = _operator("Div")
    __and__, __or__ = _operator("And"), _operator("Or")
    __ge__, __le__, __gt__ = _operator("GreaterOrEqual"), _operator("LessOrEqual"), _operator("Greater")
    equals = _operator("Equal")

    def then(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.node(kind, self, *others, **attributes)

    def cast(self, dtype: str = "float64") -> "Tensor":
        return self.then("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def pick(self, if_true: Any, if_false: Any) -> "Tensor":
        return self.then("Where", if_true, if_false)

    def take(self, lines: Any) -> "Tensor":
        return self.then("Gather", np.array(lines, np.int64))

    def reshape(self, *shape: int) -> "Tensor":
        return self.then("Reshape", np.array(shape, np.int64))


class Graph:
    """Each input and output has one entry for each row."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="piterbarg-bench")

    def numbers(self, name: str) -> Tensor:
        return self._input(name, TensorProto.DOUBLE)

    def words(self, name: str, meanings: Mapping[str, float]) -> Tensor:
        """Each word's whole number, and NaN for any other word."""
        table = {"keys_strings": list(meanings), "values_floats": [float(number) for number in meanings.values()]}
        text = self._input(name, TensorProto.STRING)
        return text.then("LabelEncoder", domain=_ML, default_float=np.nan, **table).cast()

    def output(self, name: str, tensor: Tensor) -> None:
        """A graph cannot use a name twice, so `_output` is added to one that is an input's."""
        taken = {"", *(each.name for each in (*self._graph.input, *self._graph.output, *self._graph.initializer))}
        while name in taken.union(node.output[0] for node in self._graph.node):
            name += "_output"
        self._graph.node.append(helper.make_node("Identity", [tensor.name], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows"]))

    def node(self, kind: str, *operands: Any, **attributes: Any) -> Tensor:
        names = [each.name if isinstance(each, Tensor) else self._constant(each) for each in operands]
        name = f"{kind}.{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(kind, names, [name], **attributes))
        return Tensor(self, name)

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        return self.node("Concat", *parts, axis=0) if len(parts) > 1 else parts[0]

    def stacked(self, lines: Sequence[Tensor]) -> Tensor:
        return self.joined(lines).reshape(len(lines), -1)

    def members(self, architecture: Architecture, members: Parameters, features: Tensor, batched: bool) -> Tensor:
        """From a line for each feature, a line for each member's output. `batched` runs them all in each node."""
        arrays = [architecture.split(parameters) for parameters in members]
        features = features if architecture.dtype == "float64" else features.cast(architecture.dtype)
        groups = [[np.stack(same) for same in zip(*arrays, strict=True)]] if batched else arrays
        lines = self.joined([_network(architecture, group, features) for group in groups]).reshape(len(members), -1)
        return lines if architecture.dtype == "float64" else lines.cast()

    def content(self, metadata: Mapping[str, Any]) -> bytes:
        """Metadata that is not text is held as JSON."""
        opsets = [helper.make_opsetid("", _OPSET)]
        opsets += [helper.make_opsetid(_ML, _ML_OPSET)] * any(node.domain == _ML for node in self._graph.node)
        model = helper.make_model(self._graph, ir_version=_IR_VERSION, opset_imports=opsets)
        model.producer_name = self._graph.name
        helper.set_model_props(model, {k: v if isinstance(v, str) else json.dumps(v) for k, v in metadata.items()})
        onnx.checker.check_model(model, full_check=True)
        return model.SerializeToString()

    def write(self, path: Path, metadata: Mapping[str, Any]) -> None:
        write_files({path: self.content(metadata)})

    def _input(self, name: str, kind: int) -> Tensor:
        self._graph.input.append(helper.make_tensor_value_info(name, kind, ["rows"]))
        return Tensor(self, name)

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, None if isinstance(value, np.ndarray | np.generic) else np.float64)
        name = f"constant.{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name


def _network(architecture: Architecture, arrays: Sequence[Parameters], units: Tensor) -> Tensor:
    """Squareplus leaves its halving to the next layer's weights, which is exact and saves a pass."""
    graph, real, share = units.graph, np.dtype(architecture.dtype).type, 1.0
    for kernel, bias, activation in zip(arrays[::2], arrays[1::2], architecture.activations, strict=True):
        weights, biases = real(share) * kernel.mT, bias[..., None]
        if kernel.ndim == 2:
            units = graph.node("Gemm", weights, units, biases)
        else:
            units = graph.node("MatMul", weights, units) + biases
        if activation == "squareplus":
            units, share = units + (units * units + real(1)).then("Sqrt"), 0.5
        elif activation == "softplus":  # ONNX Runtime's own is in single precision alone
            small = units.cast().then("Abs").then("Neg").then("Exp")
            units = (units.cast().then("Relu") + (small + 1).then("Log")).cast(architecture.dtype)
        elif activation != "linear":
            units = units.then({"tanh": "Tanh", "relu": "Relu"}[activation])
    return units
