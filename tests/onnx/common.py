"""What the checks share: the library through ctypes, and graphs run by ONNX Runtime."""

import ctypes
import os

import numpy as np
import onnxruntime
from onnx import ModelProto, NodeProto, helper, numpy_helper

library = ctypes.CDLL(os.environ["CPUKERN_LIBRARY"])
library.cpukern_last_error.restype = ctypes.c_char_p


def pointer(array: np.ndarray | None) -> ctypes.c_void_p:
    if array is None:
        return ctypes.c_void_p()
    assert array.flags.c_contiguous
    return ctypes.c_void_p(array.ctypes.data)


def call(name: str, *arguments: object) -> None:
    """Calls a function that returns a status. An array passes as its address, and an int as a size_t."""

    def converted(argument: object) -> object:
        if isinstance(argument, np.ndarray):
            return pointer(argument)
        return ctypes.c_size_t(argument) if isinstance(argument, int) else argument

    if getattr(library, name)(*map(converted, arguments)) != 0:
        raise RuntimeError(library.cpukern_last_error().decode())


def session(model: ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def run_nodes(nodes: list[NodeProto], inputs: dict[str, np.ndarray], constants: dict[str, np.ndarray]) -> np.ndarray:
    """ONNX Runtime's value for the first output of the last node."""
    graph = helper.make_graph(
        nodes,
        "check",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(nodes[-1].output[0])],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    return session(helper.make_model(graph, opset_imports=opsets, ir_version=9)).run(None, inputs)[0]
