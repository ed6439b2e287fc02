"""Prints an ONNX model in which several linear layers, each with weights of its own, take the same input.

Arguments: rows, outputs, inputs, group size (0 for int8 weights), whether there are zero points, and layers.
"""

import sys

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

rows, outputs, inputs, group_size, zero_points, layers = map(int, sys.argv[1:])
random = np.random.default_rng(1)


def random_bytes(*shape: int) -> np.ndarray:
    words = random.bit_generator.random_raw(int(np.prod(shape)) // 8 + 1)
    return words.view(np.uint8)[: np.prod(shape)].reshape(shape)


def layer_arrays() -> dict[str, np.ndarray]:
    if not group_size:
        return {"weights": random_bytes(inputs, outputs).view(np.int8), "scales": random.random(outputs, np.float32)}
    groups = -(-inputs // group_size)
    arrays = {
        "weights": random_bytes(outputs, groups, group_size // 2),
        "scales": random.random((outputs, groups), np.float32),
    }
    return arrays | {"zero_points": random_bytes(outputs, (groups + 1) // 2)} if zero_points else arrays


def tensor(name: str, features: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [rows, features])


model = helper.make_model(
    helper.make_graph([], "linear", [tensor("input", inputs)], []),
    opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
    ir_version=9,
)
for layer in range(layers):
    constants = {f"{name}{layer}": array for name, array in layer_arrays().items()}
    ends = ["input", *constants], [f"output{layer}"]
    if group_size:
        # Accuracy level 4 quantises the input to int8, and is the fastest.
        node = helper.make_node("MatMulNBits", *ends, K=inputs, N=outputs, block_size=group_size, accuracy_level=4)
    else:
        node = helper.make_node("DynamicQuantizeMatMul", *ends)
    node.domain = "com.microsoft"
    model.graph.node.append(node)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
    model.graph.output.append(tensor(f"output{layer}", outputs))
sys.stdout.buffer.write(model.SerializeToString())
