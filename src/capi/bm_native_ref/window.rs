//! The arguments that depthwise convolution and pooling have in common.

use std::ffi::c_int;

use crate::capi::arguments::{check_apart, input, output, positive, product, size};
use crate::error::Result;
use crate::ops::window::WindowShape;
use crate::shape::{Axis, Overhang};

/// Input, kernel, stride, dilation, both pads, insertion and last insertion.
pub(super) type AxisArguments = [c_int; 8];

/// The input and the output of a call, and their shape.
pub struct Maps<'a, T> {
    pub shape: WindowShape,
    pub input: &'a [T],
    start: *mut T,
    len: usize,
    names: &'static Names,
}

/// What an export calls its arguments.
pub struct Names {
    pub maps: [&'static str; 2],
    pub sizes: [&'static str; 4],
}

pub const POOLING: Names = Names { maps: ["i_fmap", "o_fmap"], sizes: ["input_n", "input_c", "input_h", "input_w"] };

impl<'a, T> Maps<'a, T> {
    /// # Safety
    /// Unless they are refused, the arrays have the sizes that the other arguments give.
    #[inline(always)]
    pub unsafe fn new(
        names: &'static Names,
        (source, target): (*const T, *mut T),
        [batch, channels]: [c_int; 2],
        [y, x]: [AxisArguments; 2],
        overhang: Overhang,
    ) -> Result<Self> {
        let Names { maps: [input_name, output_name], sizes: [n, c, h, w] } = *names;
        let (batch, channels) = (size(n, batch)?, size(c, channels)?);
        let y = axis([h, "kh", "stride_h", "dh", "pad_h_t", "pad_h_b", "ins_h", "ins_h_last"], y)?;
        let x = axis([w, "kw", "stride_w", "dw", "pad_w_l", "pad_w_r", "ins_w", "ins_w_last"], x)?;
        let shape = WindowShape { batch, channels, y, x };
        let [height, width] = shape.outputs(overhang)?;
        let len = product(output_name, [batch, channels, height, width])?;
        // SAFETY: the caller's promise.
        let input = unsafe { input(input_name, source, product(input_name, [batch, channels, y.input, x.input])?) }?;
        let maps = Self { shape, input, start: target, len, names };
        maps.apart(input_name, input)?;
        Ok(maps)
    }

    /// Refuses an input that overlaps the output.
    #[inline(always)]
    pub fn apart<'b, I>(&self, name: &str, input: &'b [I]) -> Result<&'b [I]> {
        check_apart(self.names.maps[1], self.start, self.len, name, input).map(|()| input)
    }

    /// # Safety
    /// Every other input has been found [`apart`](Self::apart).
    #[inline(always)]
    pub unsafe fn output(self) -> Result<&'a mut [T]> {
        // SAFETY: the promises of the callers of this and of `new`.
        unsafe { output(self.names.maps[1], self.start, self.len) }
    }
}

#[inline(always)]
fn axis(names: [&str; 8], values: AxisArguments) -> Result<Axis> {
    Ok(Axis {
        input: size(names[0], values[0])?,
        kernel: positive(names[1], values[1])?,
        stride: positive(names[2], values[2])?,
        dilation: positive(names[3], values[3])?,
        pad_before: size(names[4], values[4])?,
        pad_after: size(names[5], values[5])?,
        insert: size(names[6], values[6])?,
        insert_last: size(names[7], values[7])?,
    })
}
