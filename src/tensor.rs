//! How the tensors of prepared layers are described.

use std::ops::RangeInclusive;

use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::shape::{Axis, Overhang};

/// The order of a dense tensor's dimensions, the outermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorLayout {
    /// Batch, height, width, channels: the faster one for prepared layers.
    Nhwc,
    /// Batch, channels, height, width.
    Nchw,
}

/// What the elements of a tensor mean: floats, or bytes `q` that stand for `(q - zero_point) * scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Encoding {
    /// `F32`, `U8` or `I8`.
    pub dtype: DType,
    /// Positive and finite. Ignored for floats.
    pub scale: f32,
    /// A value of the type. Ignored for floats.
    pub zero_point: i32,
}

impl Encoding {
    pub const F32: Self = Self { dtype: DType::F32, scale: 1.0, zero_point: 0 };

    /// Checks the encoding, which messages call `name`, and resets what floats ignore.
    #[inline]
    pub(crate) fn checked(self, name: &str) -> Result<Self> {
        let Self { dtype, scale, zero_point } = self;
        if dtype == DType::F32 {
            return Ok(Self::F32);
        }
        ensure!(matches!(dtype, DType::U8 | DType::I8), "{name}.type is {dtype}; it must be f32, u8 or i8");
        ensure!(scale > 0.0 && scale.is_finite(), "{name}.scale is {scale:?}; it must be positive and finite");
        let (lowest, highest) = self.values().into_inner();
        ensure!(
            self.values().contains(&zero_point),
            "{name}.zero_point is {zero_point}; it must be {lowest} to {highest}"
        );
        Ok(self)
    }

    /// Those of its bytes.
    #[inline]
    pub(crate) fn values(&self) -> RangeInclusive<i32> {
        if self.dtype == DType::I8 { -128..=127 } else { 0..=255 }
    }

    /// The most steps between a byte and the zero point.
    pub(crate) fn largest_distance(&self) -> u64 {
        (self.zero_point - self.values().start()).max(self.values().end() - self.zero_point) as u64
    }
}

/// A window that slides over a map, with the attributes of ONNX. Pairs are for the height, then the width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub kernel: [usize; 2],
    pub strides: [usize; 2],
    pub dilations: [usize; 2],
    /// Top, left, bottom, right.
    pub pads: [usize; 4],
}

impl Window {
    /// A square kernel with no dilation, and the same stride and padding all round.
    pub const fn square(kernel: usize, stride: usize, pad: usize) -> Self {
        Self { kernel: [kernel; 2], strides: [stride; 2], dilations: [1; 2], pads: [pad; 4] }
    }

    /// Checks the window and the map's height and width, and gives each axis with its number of outputs.
    #[inline]
    pub(crate) fn axes(&self, map: [usize; 2]) -> Result<[(Axis, usize); 2]> {
        const MOST: usize = i32::MAX as usize;
        let Self { kernel, strides, dilations, pads } = *self;
        for (name, pair) in [("kernel", kernel), ("strides", strides), ("dilations", dilations)] {
            ensure!(
                pair.iter().all(|size| (1..=MOST).contains(size)),
                "window.{name} is {pair:?}; each must be 1 to 2^31 - 1"
            );
        }
        ensure!(pads.iter().all(|&pad| pad <= MOST), "window.pads is {pads:?}; each must be below 2^31");
        let axis = |index: usize, name: &str| {
            let (stride, dilation, input) = (strides[index], dilations[index], map[index]);
            let (pad_before, pad_after) = (pads[index], pads[index + 2]);
            let axis = Axis { stride, dilation, pad_before, pad_after, ..Axis::new(input, kernel[index]) };
            ensure!(input >= 1, "{name} is 0; it must be at least 1");
            Ok((axis, axis.outputs(name, Overhang::Refused)?))
        };
        Ok([axis(0, "height")?, axis(1, "width")?])
    }
}

/// A type that tensors of prepared layers hold.
pub trait TensorElement: bytemuck::Pod {
    const DTYPE: DType;
}

impl TensorElement for f32 {
    const DTYPE: DType = DType::F32;
}

impl TensorElement for half::f16 {
    const DTYPE: DType = DType::F16;
}

impl TensorElement for half::bf16 {
    const DTYPE: DType = DType::Bf16;
}

impl TensorElement for u8 {
    const DTYPE: DType = DType::U8;
}

impl TensorElement for i8 {
    const DTYPE: DType = DType::I8;
}
