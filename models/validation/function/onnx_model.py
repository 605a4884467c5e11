"""An .onnx file as a function of named inputs."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnx
import onnxruntime

from models.box import Box, box_of
from models.validation.function.tensors import Port, TensorModel


def load(path: Path) -> tuple[TensorModel, Box | None, set[str]]:
    """The model; its ranges, if we exported it; and the files that hold its weights."""
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level, settings.intra_op_num_threads = 4, 1
    content = path.read_bytes()
    try:
        graph = onnx.load_model_from_string(content).graph
        session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors have no base of their own
        raise ValueError(f"ONNX Runtime cannot load {path}: {error}") from None
    inputs = [_port(given) for given in session.get_inputs()]
    outputs, box = [output.name for output in session.get_outputs()], None
    metadata = session.get_modelmeta().custom_metadata_map
    with contextlib.suppress(
        KeyError, ValueError, msgspec.MsgspecError
    ):  # another's file may use these keys for anything
        box = box_of(json.loads(metadata["inputs"]))
        names = msgspec.json.decode(metadata["outputs"], type=list[str])  # which a graph cannot share with its inputs
        outputs = names if len(set(names)) == len(outputs) else outputs

    def run(tensors: list[Any]) -> dict[str, Any]:
        values = session.run(None, {port.name: tensor for port, tensor in zip(inputs, tensors, strict=True)})
        return dict(zip(outputs, values, strict=True))

    return TensorModel(path.name, inputs, run), box, {str(path.parent / file) for file in _external_files(graph)}


def _port(given: Any) -> Port:
    kind = given.type.removeprefix("tensor(").removesuffix(")").upper()
    if kind not in onnx.TensorProto.DataType.keys():  # noqa: SIM118
        raise ValueError(f"the input {given.name} is a {given.type}, and only tensors can be fed")
    dtype = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(kind))
    return Port(given.name, np.dtype(dtype), tuple(size if isinstance(size, int) else None for size in given.shape))


def _external_files(graph: Any) -> Iterator[str]:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in (*graph.initializer, *(attribute.t for attribute in attributes)):
        yield from (entry.value for entry in tensor.external_data if entry.key == "location")
    for attribute in attributes:
        if attribute.HasField("g"):
            yield from _external_files(attribute.g)
