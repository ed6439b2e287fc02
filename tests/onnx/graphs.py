"""The networks of examples/resnet/network.py as ONNX models, in floats or in the usual quantise-dequantise form."""

import numpy as np
from network import (
    AVERAGE_POOL,
    CONVOLVE,
    IMAGE_SHAPE,
    MAX_POOL,
    RELU,
    UNBOUNDED,
    Layer,
    quantised_weights,
)
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper


class Graph:
    def __init__(self, int8: bool, rounds_before_adding: bool) -> None:
        self.int8, self.rounds_before_adding = int8, rounds_before_adding
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.outputs: dict[Layer | None, str] = {None: "image"}

    def node(self, operator: str, *inputs: str | np.ndarray | np.generic, **attributes: int | list[int]) -> str:
        output = f"{operator}{len(self.nodes)}"
        names = [value if isinstance(value, str) else f"{output}.{index}" for index, value in enumerate(inputs)]
        for name, value in zip(names, inputs):
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        self.nodes.append(helper.make_node(operator, names, [output], output, None, None, None, **attributes))
        return output

    def rounded(self, x: str, scale: float, zero_point: int) -> str:
        if not self.int8:
            return x
        encoding = np.float32(scale), np.uint8(zero_point)
        return self.node("DequantizeLinear", self.node("QuantizeLinear", x, *encoding), *encoding)

    def convolve(self, layer: Layer, source: Layer, window: dict[str, list[int]]) -> str:
        x, fully_connected = self.outputs[source], source.kind == AVERAGE_POOL
        shape = layer.weights.shape[: 2 if fully_connected else 4]
        operands: list[str | np.ndarray] = [layer.weights.reshape(shape), layer.bias]
        if self.int8:
            weights, bias, scales = quantised_weights(layer)
            operands = [
                self.node("DequantizeLinear", values, steps, np.zeros(len(steps), values.dtype), axis=0)
                for values, steps in [(weights.reshape(shape), scales), (bias, scales * np.float32(source.scale))]
            ]
        if fully_connected:
            x = self.rounded(self.node("Flatten", x), source.scale, source.zero_point)
            x = self.node("Gemm", x, *operands, transB=1)
        else:
            x = self.node("Conv", x, *operands, group=source.shape[0] // shape[1], **window)
        if layer.residual:
            if self.rounds_before_adding:
                x = self.rounded(x, 2 * layer.scale, 128)
            x = self.node("Add", x, self.outputs[layer.residual])
        if layer.clamp == RELU:
            return self.node("Relu", x)
        return x if layer.clamp == UNBOUNDED else self.node("Clip", x, *map(np.float32, layer.clamp))

    def add(self, layer: Layer) -> None:
        x = self.outputs[layer.input]
        window = {"kernel_shape": [layer.kernel] * 2, "strides": [layer.stride] * 2, "pads": [layer.kernel // 2] * 4}
        if layer.kind == CONVOLVE and layer.input:
            x = self.convolve(layer, layer.input, window)
        elif layer.kind == MAX_POOL:
            x = self.node("MaxPool", x, **window)
        elif layer.kind == AVERAGE_POOL:
            x = self.node("GlobalAveragePool", x)
        self.outputs[layer] = self.rounded(x, layer.scale, layer.zero_point)


def onnx_model(layers: list[Layer], int8: bool = False, rounds_before_adding: bool = True) -> ModelProto:
    """ONNX Runtime fuses only convolutions whose outputs are rounded; OpenVINO fuses an addition if they are not."""
    graph = Graph(int8, rounds_before_adding)
    for layer in layers[:-1]:
        graph.add(layer)
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, *IMAGE_SHAPE])
    logits = helper.make_tensor_value_info(graph.outputs[layers[-2]], TensorProto.FLOAT, [1, layers[-1].shape[0]])
    body = helper.make_graph(graph.nodes, "network", [image], [logits], graph.constants)
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
