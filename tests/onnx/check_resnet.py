"""Pretrained ResNets, run by the example's C code, beside ONNX Runtime in floats and as its own quantiser leaves them."""

import ctypes
import logging
import os
import subprocess
import tempfile
from pathlib import Path

import convert
import numpy as np
import onnx
from common import pointer, session
from graphs import onnx_model
from network import serialise
from onnxruntime import quantization

# None of these is among the photos that calibrate. The first two have known classes.
PHOTOS = ["chelsea", "coffee", "hubble_deep_field", "immunohistochemistry", "clock", "brick", "gravel", "moon"]
CLASSES = [285, 967]


class Photos(quantization.CalibrationDataReader):
    def __init__(self) -> None:
        self.images = iter(convert.normalised(convert.CALIBRATION))

    def get_next(self) -> dict[str, np.ndarray] | None:
        image = next(self.images, None)
        return None if image is None else {"image": image[None]}


def build_runner(folder: Path) -> ctypes.CDLL:
    out, source = Path(os.environ["CPUKERN_LIBRARY"]).parent, Path(convert.__file__).with_name("network.c")
    flags = [f"-I{out}/include", f"-L{out}", f"-Wl,-rpath,{out}", "-lcpukern"]
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "network.so", *flags], check=True)
    runner = ctypes.CDLL(str(folder / "network.so"))
    runner.network_create.restype = ctypes.c_void_p
    return runner


def ours(runner: ctypes.CDLL, file: bytes, images: np.ndarray) -> np.ndarray:
    network = ctypes.c_void_p(runner.network_create(file, ctypes.c_size_t(len(file))))
    logits = np.empty((len(images), 1000), np.float32)
    for image, row in zip(images, logits):
        runner.network_run(network, pointer(image), pointer(row))
    runner.network_free(network)
    return logits


def theirs(model: onnx.ModelProto, images: np.ndarray) -> np.ndarray:
    run = session(model).run
    return np.concatenate([run(None, {"image": image[None]})[0] for image in images])


def cosines(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a - a.mean(1, keepdims=True), b - b.mean(1, keepdims=True)
    return (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def check(name: str, runner: ctypes.CDLL, folder: Path) -> None:
    layers, images = convert.pretrained(name), convert.normalised(PHOTOS)
    model = onnx_model(layers)
    want = theirs(model, images)
    floats, integers = (ours(runner, serialise(layers, int8), images) for int8 in (False, True))
    error = (abs(floats - want).max(1) / np.ptp(want, axis=1)).max()

    quantised = folder / "int8.onnx"
    quantization.quantize_static(
        model, quantised, Photos(), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )
    our_cosines, their_cosines = cosines(integers, want), cosines(theirs(onnx.load(quantised), images), want)
    print(f"  {name}: f32 logits differ by {error:.1e} of their range")
    for who, values in [("cpukern", our_cosines), ("ONNX Runtime", their_cosines)]:
        print(f"  {name}: int8 cosines of {who}: mean {values.mean():.4f}, least {values.min():.4f}")
    assert error < 1e-3
    assert our_cosines.mean() >= their_cosines.mean()
    for logits in floats, integers:
        assert list(logits.argmax(1)[: len(CLASSES)]) == CLASSES, logits.argmax(1)


if __name__ == "__main__":
    # The quantiser warns of each bias for which it raises a scale.
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as temporary:
        built = build_runner(Path(temporary))
        for model_name in ["resnet18", "resnet50"]:
            check(model_name, built, Path(temporary))
