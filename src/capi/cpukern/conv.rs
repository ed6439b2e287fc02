//! The prepared convolution.

use std::ffi::{c_int, c_void};

use super::tensor::{check_aligned, cpukern_encoding, cpukern_window, input_beside, layout};
use super::threads::{ThreadsArgument, cpukern_threads};
use crate::capi::arguments::{self, growable, operand, optional_input, product};
use crate::capi::boundary::status;
use crate::capi::{handle, raw};
use crate::dtype::DType;
use crate::error::Result;
use crate::layer::Tensors;
use crate::ops::layers::{ConvLayer, ConvParams, ConvWeights};

/// A convolution with its weights packed. It never changes, so any number of threads may run it at once.
pub struct cpukern_conv(ConvLayer);

/// Everything about a convolution but the batch. Zero the fields that you do not set.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cpukern_conv_params {
    /// `sizeof(cpukern_conv_params)`.
    pub struct_size: usize,
    /// Of the input.
    pub height: usize,
    pub width: usize,
    pub input_channels: usize,
    pub output_channels: usize,
    /// It divides both numbers of channels: 1 for an ordinary convolution, and `input_channels` for a depthwise one.
    pub groups: usize,
    pub window: cpukern_window,
    /// Of the input, the residual and the output.
    pub layout: raw::cpukern_layout,
    /// Floats make a float layer, and bytes an int8 one. Padding stands for 0: bytes get their zero point.
    pub input: cpukern_encoding,
    /// Floats if and only if the input is.
    pub output: cpukern_encoding,
    /// For an int8 layer whose calls pass a residual. A scale of 0 means that they do not.
    pub residual: cpukern_encoding,
    /// Rules out Winograd's method, which 3x3 layers at stride 1 take where it is faster. It is exact for int8. With floats
    /// it has about twice the rounding error, and a NaN or an infinity makes NaN of up to 8x8 pixels around it.
    pub direct: raw::bool,
    /// Whether to keep outputs between `output_min` and `output_max`.
    pub clamp: raw::bool,
    /// Real values, which may be infinite: 0 and `INFINITY` make a ReLU. An int8 layer quantises them.
    pub output_min: f32,
    pub output_max: f32,
    /// `[output_channels][input_channels / groups][kernel height][kernel width]` in either layout: `float` for a float
    /// layer, and otherwise `int8_t` with a zero point of 0.
    pub weights: *const c_void,
    /// For an int8 layer, the scale of each output channel's weights: finite, and not negative.
    pub weight_scales: *const f32,
    /// Null, or one for each output channel: `float`, or `int32_t` in steps of `input.scale * weight_scales[channel]`.
    pub bias: *const c_void,
}

impl cpukern_conv_params {
    /// # Safety
    /// The arrays are as the fields say, and last for `'a`.
    unsafe fn read<'a>(&self) -> Result<ConvParams<'a>> {
        let mut params = ConvParams {
            layout: layout("layout", self.layout)?,
            height: self.height,
            width: self.width,
            input_channels: self.input_channels,
            output_channels: self.output_channels,
            groups: self.groups,
            window: self.window.into(),
            weights: ConvWeights::F32 { weights: &[], bias: None },
            input: self.input.read("input.type")?,
            output: self.output.read("output.type")?,
            residual: (self.residual.scale != 0.0).then(|| self.residual.read("residual.type")).transpose()?,
            clamp: (self.clamp != 0).then_some([self.output_min, self.output_max]),
            direct: self.direct != 0,
        };
        let (shape, channels) = (params.shape()?, self.output_channels);
        let count = product("weights", [channels, shape.input_channels, shape.y.kernel, shape.x.kernel])?;
        // SAFETY: the caller's promise.
        params.weights = unsafe {
            match params.input.dtype {
                DType::F32 => ConvWeights::F32 {
                    weights: arguments::input("weights", self.weights.cast(), count)?,
                    bias: optional_input("bias", self.bias.cast(), channels)?,
                },
                _ => ConvWeights::I8 {
                    weights: arguments::input("weights", self.weights.cast(), count)?,
                    scales: arguments::input("weight_scales", self.weight_scales, channels)?,
                    bias: optional_input("bias", self.bias.cast(), channels)?,
                },
            }
        };
        Ok(params)
    }
}

/// Checks the parameters, packs the weights, and sets `*conv` to the new layer. It keeps no pointer to the parameters or
/// their arrays. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_conv_create(
    params: *const cpukern_conv_params,
    conv: *mut *mut cpukern_conv,
) -> c_int {
    // SAFETY: the caller's arguments are as described.
    status("cpukern_conv_create", move || unsafe {
        handle::create("conv", conv, || Ok(cpukern_conv(ConvLayer::new(&growable("params", params)?.read()?)?)))
    })
}

/// Frees a layer that no thread is running. Null is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_conv_free(conv: *mut cpukern_conv) {
    // SAFETY: the caller's promise.
    unsafe { handle::free(conv) }
}

/// Sets the height and the width of the layer's output. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_conv_output_size(
    conv: *const cpukern_conv,
    height: *mut usize,
    width: *mut usize,
) -> c_int {
    // SAFETY: the caller's arguments are as described.
    status("cpukern_conv_output_size", move || unsafe {
        let [rows, columns] = handle::get("conv", conv)?.0.output_size();
        arguments::check_array("height", height, 1)?;
        arguments::check_array("width", width, 1)?;
        (*height, *width) = (rows, columns);
        Ok(())
    })
}

/// `output = clamp(convolution of input + bias + residual)`, for `batch` images. The residual has the output's shape; it may
/// be null, or the output itself. The output overlaps nothing otherwise. Returns a status.
///
/// In an int8 layer each sum is exact. Then, in `float` with each step rounded,
/// `(sum + bias) * (input.scale * weight_scale / output.scale) + (residual - its zero point) * (its scale / output.scale)`
/// is rounded to an integer with ties to even, and the output's zero point is added: the same bytes on every CPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_conv_run(
    conv: *const cpukern_conv,
    batch: usize,
    input: *const c_void,
    residual: *const c_void,
    output: *mut c_void,
    threads: *const cpukern_threads,
) -> c_int {
    // SAFETY: the caller's arguments are as described; the output is borrowed once it is known to lie apart.
    status("cpukern_conv_run", move || unsafe {
        let (layer, threads) = (&handle::get("conv", conv)?.0, ThreadsArgument::read(threads)?);
        let extents = layer.extents(batch)?;
        let (input, bytes) = (input_beside(input, output, extents)?, extents[1].bytes());
        let residual = (!residual.is_null()).then(|| {
            check_aligned("residual", residual, extents[1])?;
            operand("residual", residual.cast(), "output", output.cast::<u8>(), bytes)
        });
        let (residual, output) = (residual.transpose()?, arguments::output("output", output.cast(), bytes)?);
        layer.run_checked(batch, Tensors { input, residual, output }, threads.get())
    })
}
