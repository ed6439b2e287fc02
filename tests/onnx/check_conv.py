"""Int8 convolutions against QLinearConv, within one step: random layers, and every layer of two pretrained ResNets."""

import ctypes
from ctypes import c_bool, c_float, c_int, c_size_t, c_void_p
from dataclasses import dataclass

import convert
import numpy as np
from common import call, library, pointer, run_nodes
from network import CONVOLVE, Layer, quantised_weights
from onnx import helper

NHWC, NCHW = 0, 1
DTYPES = {"int8": 1, "uint8": 5}
random = np.random.default_rng(1)


class Encoding(ctypes.Structure):
    _fields_ = [("type", c_int), ("scale", c_float), ("zero_point", c_int)]


class Params(ctypes.Structure):
    _fields_ = [
        *[(name, c_size_t) for name in ["struct_size", "height", "width", "channels", "filters", "groups"]],
        ("window", c_size_t * 10),
        ("layout", c_int),
        *[(name, Encoding) for name in ["input", "output", "residual"]],
        ("direct", c_bool),
        ("clamp", c_bool),
        ("range", c_float * 2),
        *[(name, c_void_p) for name in ["weights", "weight_scales", "bias"]],
    ]


@dataclass
class Case:
    x: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    scales: np.ndarray
    # Each a scale and a zero point.
    input: tuple[float, int]
    output: tuple[float, int]
    strides: list[int]
    dilations: list[int]
    pads: list[int]

    @property
    def groups(self) -> int:
        return self.x.shape[1] // self.weights.shape[1]


def ours(case: Case, layout: int, shape: tuple[int, ...]) -> np.ndarray:
    batch, channels, height, width = case.x.shape
    params = Params(ctypes.sizeof(Params), height, width, channels, len(case.weights), case.groups, layout=layout)
    params.window = (*case.weights.shape[2:], *case.strides, *case.dilations, *case.pads)
    params.input, params.output = (Encoding(DTYPES[case.x.dtype.name], *pair) for pair in (case.input, case.output))
    params.weights, params.weight_scales, params.bias = map(pointer, (case.weights, case.scales, case.bias))
    order = [0, 2, 3, 1] if layout == NHWC else [0, 1, 2, 3]
    conv, output = c_void_p(), np.empty([shape[axis] for axis in order], case.x.dtype)
    call("cpukern_conv_create", ctypes.byref(params), ctypes.byref(conv))
    call("cpukern_conv_run", conv, batch, case.x.transpose(order).copy(), None, output, None)
    library.cpukern_conv_free(conv)
    return output.transpose(np.argsort(order))


def theirs(case: Case) -> np.ndarray:
    signed = case.x.dtype == np.int8
    constants = {
        "x_scale": np.array(case.input[0], np.float32),
        "x_zero": np.array(case.input[1], case.x.dtype),
        # Unsigned weights keep its sums from saturating on CPUs without VNNI. Signed inputs need signed ones.
        "weights": case.weights if signed else case.weights.view(np.uint8) ^ 128,
        "scales": case.scales,
        "zeros": np.full(len(case.scales), 0 if signed else 128, case.x.dtype),
        "y_scale": np.array(case.output[0], np.float32),
        "y_zero": np.array(case.output[1], case.x.dtype),
        "bias": case.bias,
    }
    window = {"strides": case.strides, "dilations": case.dilations, "pads": case.pads}
    node = helper.make_node(
        "QLinearConv", ["x", *constants], ["y"], None, None, None, None, group=case.groups, **window
    )
    return run_nodes([node], {"x": case.x}, constants)


def random_case() -> Case:
    def pair(lowest: int, highest: int) -> list[int]:
        return random.integers(lowest, highest + 1, 2).tolist()

    dtype = np.iinfo(random.choice(["int8", "uint8"]))
    groups, (depth, filters) = int(random.choice([1, 1, 2, 5])), pair(1, 70)
    if random.random() < 0.25:
        groups, depth, filters = depth, 1, 1
    kernel, dilations = pair(1, 5), pair(1, 2)
    size = [(taps - 1) * dilation + more for taps, dilation, more in zip(kernel, dilations, pair(1, 20))]
    x = random.integers(dtype.min, dtype.max + 1, (random.integers(1, 4), groups * depth, *size), dtype.dtype)
    weights = random.integers(-128, 128, (groups * filters, depth, *kernel), np.int8)
    spread = 100 * weights[0].size ** 0.5
    bias = (random.normal(0, 30, len(weights)) * spread).astype(np.int32)
    scales = (random.uniform(0.5, 1.5, len(weights)) / spread).astype(np.float32)
    source, target = ((random.uniform(0.02, 0.03), zero_point) for zero_point in pair(dtype.min, dtype.max))
    return Case(x, weights, bias, scales, source, target, pair(1, 3), dilations, pair(0, 3) + pair(0, 3))


def real_case(layer: Layer) -> Case:
    source = layer.input
    assert source
    x = np.clip(random.normal(source.zero_point, 20, (1, *source.shape)), 0, 255).astype(np.uint8)
    encodings = (source.scale, source.zero_point), (layer.scale, layer.zero_point)
    return Case(x, *quantised_weights(layer), *encodings, [layer.stride] * 2, [1, 1], [layer.kernel // 2] * 4)


def check(name: str, cases: list[Case]) -> None:
    outputs = different = 0
    for index, case in enumerate(cases):
        want = theirs(case)
        for layout in NHWC, NCHW:
            steps = abs(ours(case, layout, want.shape).astype(np.int16) - want)
            assert steps.max() <= 1, f"{name}, case {index}, layout {layout}: {steps.max()} steps apart"
            outputs, different = outputs + steps.size, different + int(steps.sum())
    print(f"  {name}: {len(cases)} layers in both layouts; {different} of {outputs} outputs are one step apart")


if __name__ == "__main__":
    check("random", [random_case() for _ in range(300)])
    for model in ["resnet18", "resnet50"]:
        check(model, [real_case(layer) for layer in convert.pretrained(model) if layer.kind == CONVOLVE])
