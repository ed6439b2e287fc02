"""The linear layer beside ONNX Runtime's MatMulNBits, on the same arrays."""

import ctypes
import itertools

import numpy as np
from common import call, library, pointer, run_nodes
from onnx import helper

F32 = 11
# MatMulNBits computes in float at the first, and quantises its input as we do at the second.
FLOAT_LEVEL, INT8_LEVEL = 1, 4
random = np.random.default_rng(8)


class Params(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_size_t) for name in ("struct_size", "input_features", "output_features")),
        *((name, ctypes.c_int) for name in ("input_type", "output_type")),
        *((name, ctypes.c_size_t) for name in ("weight_bits", "group_size")),
        *((name, ctypes.c_void_p) for name in ("weights", "scales", "zero_points", "bias")),
    )


def ours(values: np.ndarray, arrays: dict[str, np.ndarray], group_size: int) -> np.ndarray:
    output = np.empty((len(values), len(arrays["bias"])), np.float32)
    sizes = values.shape[1], output.shape[1], F32, F32, 4 if group_size else 8, group_size
    pointers = (pointer(arrays.get(name)) for name in ("weights", "scales", "zero_points", "bias"))
    layer = ctypes.c_void_p()
    call("cpukern_linear_create", ctypes.byref(Params(ctypes.sizeof(Params), *sizes, *pointers)), ctypes.byref(layer))
    call("cpukern_linear_run", layer, len(values), values, output, None)
    library.cpukern_linear_free(layer)
    return output


def theirs(values: np.ndarray, arrays: dict[str, np.ndarray], bits: int, level: int) -> np.ndarray:
    outputs, _, group_bytes = arrays["weights"].shape
    names = ["input", "weights", "scales", "zero_points" if "zero_points" in arrays else "", "", "bias"]
    node = helper.make_node(
        "MatMulNBits",
        names,
        ["output"],
        domain="com.microsoft",
        K=values.shape[1],
        N=outputs,
        bits=bits,
        block_size=group_bytes * 8 // bits,
        accuracy_level=level,
    )
    return run_nodes([node], {"input": values}, arrays)


def distance(got: np.ndarray, want: np.ndarray) -> float:
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


def floats(*shape: int) -> np.ndarray:
    return random.standard_normal(shape, np.float32)


def check_int4(rows: int, inputs: int, outputs: int, group_size: int, zero_points: bool) -> tuple[float, float]:
    groups = -(-inputs // group_size)
    arrays = {
        "weights": random.integers(0, 256, (outputs, groups, group_size // 2), np.uint8),
        "scales": floats(outputs, groups),
        "bias": floats(outputs),
    }
    if zero_points:
        arrays["zero_points"] = random.integers(0, 256, (outputs, (groups + 1) // 2), np.uint8)
    values = floats(rows, inputs)
    got = ours(values, arrays, group_size)
    exact, quantised = (theirs(values, arrays, 4, level) for level in (FLOAT_LEVEL, INT8_LEVEL))
    error, their_error = distance(got, exact), distance(quantised, exact)
    case = f"{rows} x {inputs} to {outputs}, groups of {group_size}, zero points {zero_points}"
    assert error < 0.01 and error < 1.2 * their_error, f"{case}: {error} from float, and ONNX Runtime {their_error}"
    return error, distance(got, quantised)


def check_int8(rows: int, inputs: int, outputs: int) -> float:
    """To MatMulNBits, these weights are unsigned around 128, and all the groups of an output have one scale."""
    weights, scales = random.integers(-128, 128, (outputs, inputs), np.int8), floats(outputs)
    values, bias = floats(rows, inputs), floats(outputs)
    got = ours(values, {"weights": weights, "scales": scales, "bias": bias}, 0)
    grouped = {
        "weights": (weights.view(np.uint8) ^ 128).reshape(outputs, -1, 32),
        "scales": np.repeat(scales[:, None], inputs // 32, 1),
        "bias": bias,
    }
    error = distance(got, theirs(values, grouped, 8, FLOAT_LEVEL))
    assert error < 0.015, f"{rows} x {inputs} to {outputs}, int8: {error} from float"
    return error


shapes = [(1, 4096, 256), (8, 1024, 100), (37, 416, 333), (130, 160, 64)]
cases = itertools.product([*shapes, (5, 1000, 77)], (32, 64, 128), (False, True))
from_float, from_int8 = np.max([check_int4(*shape, size, zero_points) for shape, size, zero_points in cases], 0)
print(f"int4: at most {from_float:.1e} from MatMulNBits in float, and {from_int8:.1e} from its int8 level")
print(f"int8: at most {max(check_int8(*shape) for shape in shapes):.1e} from MatMulNBits in float")
