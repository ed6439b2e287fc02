//! The prepared linear layer.

use std::ffi::{c_int, c_void};

use super::tensor::input_beside;
use super::threads::{ThreadsArgument, cpukern_threads};
use crate::capi::arguments::{self, growable, optional_input, product};
use crate::capi::boundary::status;
use crate::capi::{handle, raw};
use crate::dtype::DType;
use crate::error::{Result, ensure};
use crate::ops::layers::{Int4Weights, LinearLayer, LinearParams, LinearWeights};

/// A linear layer with its weights packed. It never changes, so any number of threads may run it at once.
pub struct cpukern_linear(LinearLayer);

/// Everything about a linear layer but the number of rows. Zero the fields that you do not set.
///
/// A weight stands for `weight * scale` with 8 bits, and for `(weight - zero_point) * scale` with 4.
/// 4-bit weights are laid out as for ONNX Runtime's MatMulNBits, with `groups = ceil(input_features / group_size)`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cpukern_linear_params {
    /// `sizeof(cpukern_linear_params)`.
    pub struct_size: usize,
    /// 1 to 131072.
    pub input_features: usize,
    pub output_features: usize,
    /// `CPUKERN_F32`, `CPUKERN_F16` or `CPUKERN_BF16`.
    pub input_type: raw::cpukern_dtype,
    /// One of the same three.
    pub output_type: raw::cpukern_dtype,
    /// 8 or 4.
    pub weight_bits: usize,
    /// 32, 64 or 128 for 4-bit weights, and 0 for 8-bit ones.
    pub group_size: usize,
    /// 8 bits: `int8_t [output_features][input_features]`. 4 bits: `uint8_t [output_features][groups][group_size / 2]`,
    /// with two unsigned weights in each byte, the first in the low half.
    pub weights: *const c_void,
    /// Finite, and of either sign. 8 bits: `[output_features]`. 4 bits: `[output_features][groups]`.
    pub scales: *const f32,
    /// For 4-bit weights only: `[output_features][(groups + 1) / 2]`, packed as the weights are. Null makes them all 8.
    pub zero_points: *const u8,
    /// Null, or `[output_features]`.
    pub bias: *const f32,
}

impl cpukern_linear_params {
    /// # Safety
    /// The arrays are as the fields say, and last for `'a`.
    unsafe fn read<'a>(&self) -> Result<LinearParams<'a>> {
        let Self { weight_bits, group_size, output_features, .. } = *self;
        ensure!(matches!(weight_bits, 4 | 8), "weight_bits is {weight_bits}; it must be 4 or 8");
        let weights = if weight_bits == 8 {
            ensure!(group_size == 0, "group_size is {group_size}; it must be 0 for 8-bit weights");
            ensure!(self.zero_points.is_null(), "zero_points is given, but 8-bit weights take none");
            LinearWeights::Int8 { weights: &[], scales: &[] }
        } else {
            LinearWeights::Int4(Int4Weights { group_size, weights: &[], scales: &[], zero_points: None })
        };
        let params = LinearParams {
            input_features: self.input_features,
            output_features,
            input_type: DType::from_number("input_type", self.input_type as c_int)?,
            output_type: DType::from_number("output_type", self.output_type as c_int)?,
            weights,
            bias: None,
        };
        let [weight_bytes, scale_count, zero_point_bytes] = params.lengths()?;
        let weight_bytes = product("weights", [output_features, weight_bytes])?;
        // SAFETY: the caller's promise. No array has more elements than the weights have bytes.
        unsafe {
            let bytes = arguments::input("weights", self.weights.cast(), weight_bytes)?;
            let scales = arguments::input("scales", self.scales, output_features * scale_count)?;
            let zero_points = optional_input("zero_points", self.zero_points, output_features * zero_point_bytes)?;
            let weights = match weight_bits {
                8 => LinearWeights::Int8 { weights: bytemuck::cast_slice(bytes), scales },
                _ => LinearWeights::Int4(Int4Weights { group_size, weights: bytes, scales, zero_points }),
            };
            Ok(LinearParams { weights, bias: optional_input("bias", self.bias, output_features)?, ..params })
        }
    }
}

/// Checks the parameters, packs the weights, and sets `*linear` to the new layer. It keeps no pointer to the parameters or
/// their arrays. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_linear_create(
    params: *const cpukern_linear_params,
    linear: *mut *mut cpukern_linear,
) -> c_int {
    // SAFETY: the caller's arguments are as described.
    status("cpukern_linear_create", move || unsafe {
        handle::create("linear", linear, || Ok(cpukern_linear(LinearLayer::new(&growable("params", params)?.read()?)?)))
    })
}

/// Frees a layer that no thread is running. Null is allowed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_linear_free(linear: *mut cpukern_linear) {
    // SAFETY: the caller's promise.
    unsafe { handle::free(linear) }
}

/// `output[rows][output_features] = input[rows][input_features] * transposed weights + bias`. The two may not overlap.
/// Returns a status.
///
/// Each row is quantised to int8, in the groups of 4-bit weights or as a whole for 8-bit ones. Its results depend on
/// neither the other rows nor the threads. A row that holds a NaN or an infinity gives a row of NaN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_linear_run(
    linear: *const cpukern_linear,
    rows: usize,
    input: *const c_void,
    output: *mut c_void,
    threads: *const cpukern_threads,
) -> c_int {
    // SAFETY: the caller's arguments are as described; the output is borrowed once it is known to lie apart.
    status("cpukern_linear_run", move || unsafe {
        let (layer, threads) = (&handle::get("linear", linear)?.0, ThreadsArgument::read(threads)?);
        let extents = layer.extents(rows)?;
        let input = input_beside(input, output, extents)?;
        layer.run_checked(rows, input, arguments::output("output", output.cast(), extents[1].bytes())?, threads.get())
    })
}
