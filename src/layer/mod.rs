//! Convolutions whose weights are packed once: the routes that they take, and the epilogue that all routes share.
//!
//! A [`Route`] is chosen at creation, from the shape of one image, so results depend on neither the batch nor the threads.
//! It computes sums and hands them to the [`Sink`] of an [`Epilogue`].

mod across;
mod dense;
mod depthwise;
mod epilogue;
mod grouping;
pub mod linear;
mod patterns;
mod planar;
mod sliding;
mod staging;
mod transformed;
mod weights;
mod windows;

use across::Across;
use dense::Dense;
use depthwise::Depthwise;
pub use epilogue::{Epilogue, Scales};
use planar::Planar;
use sliding::Sliding;
use transformed::Transformed;

use crate::dtype::DType;
use crate::error::Result;
use crate::gemm::Convolution;
use crate::kernel::layer::Sink;
use crate::operand::Operand;
use crate::tensor::{Encoding, TensorLayout};
use crate::threads::Threads;

/// The buffers of one call, as bytes that are aligned for their elements.
pub struct Tensors<'a> {
    pub input: &'a [u8],
    pub residual: Option<Operand<'a, u8>>,
    pub output: &'a mut [u8],
}

pub enum Route {
    /// NHWC: a product of windows and packed weights.
    Dense(Dense),
    /// NHWC, with one input and one output channel in each group.
    Depthwise(Depthwise),
    /// The same for the commonest windows, with no copy of the input.
    Sliding(Sliding),
    /// What takes its place with AVX2's few registers.
    Across(Across),
    /// NCHW, by the routes of the calls that take raw weights.
    Planar(Planar),
    /// 3 x 3 at stride 1, in either layout, by Winograd's method.
    Transformed(Transformed),
}

impl Route {
    /// `weights` are OIHW: f32 for an input of f32, and otherwise i8. No size of `shape` is 0, and its batch is 1.
    /// `direct` rules out Winograd's method.
    pub fn new(
        shape: &Convolution,
        layout: TensorLayout,
        input: Encoding,
        weights: &[u8],
        direct: bool,
    ) -> Result<Self> {
        let depthwise = shape.input_channels == 1 && shape.output_channels == 1;
        Ok(match layout {
            _ if !direct && Transformed::is_faster(shape, layout, input.dtype) => {
                Self::Transformed(Transformed::new(shape, layout, input, weights)?)
            }
            TensorLayout::Nhwc if depthwise => match Sliding::new(shape, input, weights)? {
                Some(route) => Self::Sliding(route),
                None => match Across::new(shape, input, weights)? {
                    Some(route) => Self::Across(route),
                    None => Self::Depthwise(Depthwise::new(shape, input, weights)?),
                },
            },
            TensorLayout::Nhwc => Self::Dense(Dense::new(shape, input, weights)?),
            TensorLayout::Nchw => Self::Planar(Planar::new(shape, input, weights)?),
        })
    }

    /// The integer that stands for zero in the inputs as this route multiplies them. The epilogue takes its share out.
    pub fn zero(&self) -> i32 {
        match self {
            Self::Dense(route) => route.zero(),
            Self::Depthwise(route) => route.zero(),
            Self::Sliding(route) => route.zero(),
            Self::Across(route) => route.zero(),
            Self::Planar(route) => route.zero(),
            Self::Transformed(_) => 0,
        }
    }

    /// How many times over it needs the terms of the channels.
    pub fn repeats(&self) -> usize {
        if let Self::Dense(route) = self { route.repeats() } else { 1 }
    }

    /// `shape` is that of [`Self::new`], with at least one image.
    ///
    /// # Panics
    /// If a tensor is too short.
    #[inline]
    pub fn run(&self, shape: &Convolution, epilogue: &Epilogue, tensors: Tensors, threads: Threads) -> Result {
        match self {
            Self::Dense(route) => {
                route.run(shape, tensors.input, &epilogue.sink(tensors.residual, tensors.output), threads)
            }
            Self::Depthwise(route) => {
                route.run(shape, tensors.input, &epilogue.sink(tensors.residual, tensors.output), threads)
            }
            Self::Sliding(route) => {
                route.run(shape, tensors.input, &epilogue.sink(tensors.residual, tensors.output), threads)
            }
            Self::Across(route) => {
                route.run(shape, tensors.input, &epilogue.sink(tensors.residual, tensors.output), threads)
            }
            Self::Transformed(route) => {
                route.run(shape, tensors.input, &epilogue.sink(tensors.residual, tensors.output), threads)
            }
            Self::Planar(route) => route.run(shape, epilogue, tensors, threads),
        }
    }
}

/// Checks what the routes' unsafe code relies on: that the input and the sink are as large as the shape says.
fn assert_fits(shape: &Convolution, dtype: DType, input: &[u8], sink: &Sink) {
    let bytes = |pixels: usize, channels: usize| shape.images * pixels * shape.groups * channels * dtype.size();
    assert!(bytes(shape.y.input * shape.x.input, shape.input_channels) <= input.len());
    assert!(sink.covers(shape.groups * shape.output_channels, bytes(shape.pixels(), shape.output_channels)));
}
