"""usage: convert.py MODEL FOLDER [PHOTO]...

Fetches one of timm's ResNets, and writes f32.net, int8.net and the photos as PPM files into the folder.
"""

import sys
from pathlib import Path

import numpy as np
import skimage.data
from huggingface_hub import hf_hub_download
from network import (
    AVERAGE_POOL,
    CONVERT,
    CONVOLVE,
    MAX_POOL,
    RELU,
    Layer,
    calibrate,
    in_order,
    serialise,
)
from PIL import Image, ImageOps
from safetensors.numpy import load_file

# Names in skimage.data. The sample photos are not among those that set the ranges of the bytes.
SAMPLES, CALIBRATION = ["chelsea", "coffee"], ["astronaut", "rocket", "retina", "camera", "grass", "coins"]


def resnet(tensors: dict[str, np.ndarray]) -> list[Layer]:
    def convolve(x: Layer, name: str, norm: str, stride: int) -> Layer:
        """With its batch normalisation folded in."""
        factor = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
        weights = tensors[f"{name}.weight"] * factor[:, None, None, None]
        bias = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * factor
        return Layer(CONVOLVE, x, weights.shape[-1], stride, weights, bias)

    x = convolve(Layer(CONVERT), "conv1", "bn1", 2)
    x.clamp = RELU
    x = Layer(MAX_POOL, x, 3, 2)
    blocks = [name.removesuffix(".conv1.weight") for name in tensors if name.endswith(".conv1.weight")]
    for block in sorted(blocks, key=lambda name: (name[:6], int(name[7:]))):
        shortcut, stride = x, 2 if block.endswith(".0") and block != "layer1.0" else 1
        if f"{block}.downsample.0.weight" in tensors:
            shortcut = convolve(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        # The first 3x3 convolution takes the stride.
        for number, step in enumerate([1, stride, 1] if f"{block}.conv3.weight" in tensors else [stride, 1], 1):
            x = convolve(x, f"{block}.conv{number}", f"{block}.bn{number}", step)
            x.clamp = RELU
        x.residual = shortcut
    x = Layer(CONVOLVE, Layer(AVERAGE_POOL, x), weights=tensors["fc.weight"][..., None, None], bias=tensors["fc.bias"])
    return in_order(Layer(CONVERT, x))


def photo(name: str) -> Image.Image:
    """The middle of a file or of a photo in skimage.data, at 224 x 224."""
    image = Image.open(name) if Path(name).is_file() else Image.fromarray(getattr(skimage.data, name)())
    return ImageOps.fit(image.convert("RGB"), (224, 224), Image.Resampling.BICUBIC, bleed=0.025)


def normalised(names: list[str]) -> np.ndarray:
    pixels = np.stack([np.asarray(photo(name)) for name in names]) / 255
    return ((pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).transpose(0, 3, 1, 2).astype(np.float32, "C")


def pretrained(model: str) -> list[Layer]:
    layers = resnet(load_file(hf_hub_download(f"timm/{model}.a1_in1k", "model.safetensors")))
    calibrate(layers, normalised(CALIBRATION))
    return layers


def main(model: str, folder: Path, photos: list[str]) -> None:
    layers = pretrained(model)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "f32.net").write_bytes(serialise(layers, int8=False))
    (folder / "int8.net").write_bytes(serialise(layers, int8=True))
    for name in photos or SAMPLES:
        photo(name).save(folder / f"{Path(name).stem}.ppm")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
