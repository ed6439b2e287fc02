//! Weight preparation.

use std::ffi::{c_int, c_void};

use super::convert::same_or_apart;
use crate::capi::arguments::{self, check_apart, growable, positive, product};
use crate::capi::boundary::status;
use crate::capi::raw;
use crate::dtype::DType;
use crate::error::Result;
use crate::operand::Operand;
use crate::ops::weights::{self, Granularity, Prepared, Weights};

/// A matrix of weights, and where its prepared form goes. A *channel* is a row of the output.
///
/// `output` may be `data` if its type is no wider. No other two buffers may overlap.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cpukern_weights {
    /// `sizeof(cpukern_weights)`.
    pub struct_size: usize,
    /// Row-major `[rows, columns]`.
    pub data: *const c_void,
    pub rows: usize,
    pub columns: usize,
    /// The type of `data`.
    pub dtype: raw::cpukern_dtype,
    /// Whether `output` is `[columns, rows]`. In place, that takes a temporary copy.
    pub transpose: raw::bool,
    pub output: *mut c_void,
    /// Every entry gets the tensor's maximum, or 1.0 where each channel has its own.
    pub weight_max: *mut f32,
    /// At least 1.
    pub weight_max_count: usize,
    /// Gets each channel's maximum. Where the tensor has only one, it is unused and may be null.
    pub scale_max: *mut f32,
}

/// Quantises f32, f16 or bf16 weights to `to`, which is i8 or i16.
///
/// Each becomes `x * (R / m)`, computed in f32 and rounded to nearest, ties to even. `R` is 127 or 32767, and the maximum
/// `m` is the largest magnitude in the tensor or, with `per_channel`, in the channel. Where `m` is 0 the results are 0;
/// where `R / m` overflows they are `x * R / m`, computed in f64. NaN and infinities are refused. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_quantize_weights(
    weights: *const cpukern_weights,
    to: raw::cpukern_dtype,
    per_channel: raw::bool,
) -> c_int {
    status("cpukern_quantize_weights", move || {
        // SAFETY: the caller's struct and buffers are as the header describes them.
        unsafe {
            let given = growable("weights", weights)?;
            let (matrix, to) = (given.matrix()?, DType::from_number("to", to as c_int)?);
            weights::check_quantized_types(matrix.dtype, to)?;
            let granularity = if per_channel == 0 { Granularity::PerTensor } else { Granularity::PerChannel };
            let (matrix, prepared) = given.borrow(matrix, to, granularity, &[])?;
            weights::quantize(matrix, to, granularity, prepared)
        }
    })
}

/// Prepares weights without changing their values.
///
/// i8 and i16 keep their type. Their maxima are the `scales`: one for the tensor, or one for each of two or more
/// channels. f32, f16 and bf16 become f32, and must be finite; the tensor's maximum is their largest magnitude, and
/// `scales` is ignored. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_pass_weights(
    weights: *const cpukern_weights,
    scales: *const f32,
    scale_count: usize,
) -> c_int {
    status("cpukern_pass_weights", move || {
        // SAFETY: the caller's struct and buffers are as the header describes them.
        unsafe {
            let given = growable("weights", weights)?;
            let matrix = given.matrix()?;
            let (to, granularity) = (matrix.passed_dtype()?, weights::passed_granularity(&matrix, scale_count)?);
            let scales = arguments::input("scales", scales, if to == DType::F32 { 0 } else { scale_count })?;
            let (matrix, prepared) = given.borrow(matrix, to, granularity, scales)?;
            weights::pass_through(matrix, scales, prepared)
        }
    })
}

/// Sets `*result` to whether `count` maxima, at least one, describe a whole tensor: it is false exactly when one differs
/// from the first by more than 1e-6. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_is_per_tensor(maxima: *const f32, count: usize, result: *mut raw::bool) -> c_int {
    status("cpukern_is_per_tensor", move || {
        // SAFETY: the caller's array has `count` elements, and is no longer borrowed when the result is.
        unsafe {
            let answer = weights::is_per_tensor(arguments::input("maxima", maxima, positive("count", count)?)?)?;
            arguments::output("result", result, 1)?[0] = answer.into();
        }
        Ok(())
    })
}

impl cpukern_weights {
    /// The matrix, as yet without its data.
    fn matrix(&self) -> Result<Weights<'static>> {
        let dtype = DType::from_number("dtype", self.dtype as c_int)?;
        Ok(Weights {
            data: Operand::Slice(&[]),
            dtype,
            rows: self.rows,
            columns: self.columns,
            transpose: self.transpose != 0,
        })
    }

    /// # Safety
    /// Unless they are refused, the buffers have the sizes that these arguments imply, and nobody else uses them in `'a`.
    unsafe fn borrow<'a>(
        &self,
        matrix: Weights,
        to: DType,
        granularity: Granularity,
        scales: &[f32],
    ) -> Result<(Weights<'a>, Prepared<'a>)> {
        let bytes = |name, dtype: DType| product(name, [self.rows, self.columns, dtype.size()]);
        let bytes = [bytes("data", matrix.dtype)?, bytes("output", to)?];
        let copies = positive("weight_max_count", self.weight_max_count)?;
        let channels = if granularity == Granularity::PerChannel { matrix.channels() } else { 0 };
        check_apart(
            "output",
            self.output.cast::<u8>(),
            bytes[usize::from(self.data != self.output)],
            "scales",
            scales,
        )?;
        // SAFETY: the caller's promise; each output is borrowed once it is known to lie apart from all the others.
        unsafe {
            let (data, output) = same_or_apart("data", self.data, self.output, bytes)?;
            let maxima = |name, start: *mut f32, count, weight_max: &[f32]| {
                check_apart(name, start, count, "data", data.or(output))?;
                check_apart(name, start, count, "output", output)?;
                check_apart(name, start, count, "scales", scales)?;
                check_apart(name, start, count, "weight_max", weight_max)?;
                arguments::output(name, start, count)
            };
            let weight_max = maxima("weight_max", self.weight_max, copies, &[])?;
            let scale_max = maxima("scale_max", self.scale_max, channels, weight_max)?;
            Ok((Weights { data, ..matrix }, Prepared { output, weight_max, scale_max }))
        }
    }
}
