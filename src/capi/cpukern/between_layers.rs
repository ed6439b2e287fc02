//! What lies between the layers of a network: conversion and pooling.

use std::ffi::{c_int, c_void};

use super::tensor::{cpukern_encoding, cpukern_window, input_beside, layout};
use super::threads::{ThreadsArgument, cpukern_threads};
use crate::capi::arguments::{self, growable};
use crate::capi::boundary::status;
use crate::capi::raw;
use crate::dtype::DType;
use crate::error::Result;
use crate::ops::layers::{ConvertTensor, GlobalAveragePool, MaxPool, TensorOperation};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct cpukern_convert_tensor_params {
    /// `sizeof(cpukern_convert_tensor_params)`.
    pub struct_size: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub input_layout: raw::cpukern_layout,
    pub output_layout: raw::cpukern_layout,
    pub input: cpukern_encoding,
    pub output: cpukern_encoding,
}

/// Quantises or dequantises `batch` images, changes their layout, or does both in one pass. The tensors do not overlap.
///
/// Quantising divides by the scale, rounds with ties to even, adds the zero point and saturates; NaN gives the lowest byte.
/// Between two encodings of bytes, values are dequantised and quantised again. Equal encodings keep every bit. Returns a
/// status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_convert_tensor(
    params: *const cpukern_convert_tensor_params,
    batch: usize,
    input: *const c_void,
    output: *mut c_void,
    threads: *const cpukern_threads,
) -> c_int {
    // SAFETY: the caller's arguments are as described.
    status("cpukern_convert_tensor", move || unsafe {
        let params = growable("params", params)?;
        let conversion = ConvertTensor {
            batch,
            height: params.height,
            width: params.width,
            channels: params.channels,
            input_layout: layout("input_layout", params.input_layout)?,
            output_layout: layout("output_layout", params.output_layout)?,
            input: params.input.read("input.type")?,
            output: params.output.read("output.type")?,
        };
        run(&conversion, input, output, threads)
    })
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct cpukern_max_pool_params {
    /// `sizeof(cpukern_max_pool_params)`.
    pub struct_size: usize,
    /// Of the input.
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub window: cpukern_window,
    pub layout: raw::cpukern_layout,
    /// `CPUKERN_F32`, `CPUKERN_U8` or `CPUKERN_I8`. Bytes keep their scale and zero point.
    pub r#type: raw::cpukern_dtype,
}

/// The largest element of each window of `batch` images. Padding is the type's lowest value, and NaN is skipped.
/// The tensors do not overlap. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_max_pool(
    params: *const cpukern_max_pool_params,
    batch: usize,
    input: *const c_void,
    output: *mut c_void,
    threads: *const cpukern_threads,
) -> c_int {
    // SAFETY: the caller's arguments are as described.
    status("cpukern_max_pool", move || unsafe {
        let params = growable("params", params)?;
        let pool = MaxPool {
            layout: layout("layout", params.layout)?,
            dtype: DType::from_number("type", params.r#type as c_int)?,
            batch,
            height: params.height,
            width: params.width,
            channels: params.channels,
            window: params.window.into(),
        };
        run(&pool, input, output, threads)
    })
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct cpukern_global_average_pool_params {
    /// `sizeof(cpukern_global_average_pool_params)`.
    pub struct_size: usize,
    pub layout: raw::cpukern_layout,
    /// Of the input. Bytes can be averaged over at most 2^23 pixels.
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    pub input: cpukern_encoding,
    /// Floats if and only if the input is.
    pub output: cpukern_encoding,
}

/// The mean of each channel of `batch` images, as `[batch][channels]`. The tensors do not overlap.
///
/// With bytes, the exact sum of their distances from the zero point is multiplied in `float` by
/// `input.scale / (output.scale * pixels)`, and rounded with ties to even. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_global_average_pool(
    params: *const cpukern_global_average_pool_params,
    batch: usize,
    input: *const c_void,
    output: *mut c_void,
    threads: *const cpukern_threads,
) -> c_int {
    // SAFETY: the caller's arguments are as described.
    status("cpukern_global_average_pool", move || unsafe {
        let params = growable("params", params)?;
        let pool = GlobalAveragePool {
            layout: layout("layout", params.layout)?,
            batch,
            height: params.height,
            width: params.width,
            channels: params.channels,
            input: params.input.read("input.type")?,
            output: params.output.read("output.type")?,
        };
        run(&pool, input, output, threads)
    })
}

/// # Safety
/// The tensors are as the operation says, and `threads` as its type does.
#[inline]
unsafe fn run(
    operation: &impl TensorOperation,
    input: *const c_void,
    output: *mut c_void,
    threads: *const cpukern_threads,
) -> Result {
    let extents = operation.extents()?;
    // SAFETY: the caller's promise; the output is borrowed once it is known to lie apart.
    unsafe {
        let (threads, input) = (ThreadsArgument::read(threads)?, input_beside(input, output, extents)?);
        match arguments::output("output", output.cast(), extents[1].bytes())? {
            [] => Ok(()),
            output => operation.run_checked(input, output, threads.get()),
        }
    }
}
