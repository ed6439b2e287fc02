//! The C forms of what describes the tensors of prepared layers.

use std::ffi::{c_int, c_void};

use crate::capi::arguments::{self, check_apart, check_array};
use crate::capi::raw;
use crate::dtype::DType;
use crate::error::{Result, invalid};
use crate::ops::layers::{Encoding, Extent, TensorLayout, Window};

/// The order of a dense tensor's dimensions, the outermost first.
#[repr(C)]
#[allow(dead_code, reason = "it is for the header: exports take the number")]
pub enum cpukern_layout {
    /// Batch, height, width, channels: the faster one for prepared layers.
    CPUKERN_NHWC = 0,
    /// Batch, channels, height, width.
    CPUKERN_NCHW = 1,
}

/// What the elements of a tensor mean: floats, or bytes `q` that stand for `(q - zero_point) * scale`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cpukern_encoding {
    /// `CPUKERN_F32`, `CPUKERN_U8` or `CPUKERN_I8`.
    pub r#type: raw::cpukern_dtype,
    /// Positive and finite. Ignored for floats.
    pub scale: f32,
    /// A value of the type. Ignored for floats.
    pub zero_point: i32,
}

/// A window that slides over a map, with the attributes of ONNX. Pairs are for the height, then the width, and hold 1 or
/// more. Each axis has `(size + its two pads - (kernel - 1) * dilation - 1) / stride + 1` outputs.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cpukern_window {
    pub kernel: [usize; 2],
    pub strides: [usize; 2],
    pub dilations: [usize; 2],
    /// Top, left, bottom, right.
    pub pads: [usize; 4],
}

#[inline]
pub(super) fn layout(name: &str, number: raw::cpukern_layout) -> Result<TensorLayout> {
    let layout = [TensorLayout::Nhwc, TensorLayout::Nchw].get(number as usize).copied();
    layout.ok_or_else(|| invalid!("{name} is {}; it must be CPUKERN_NHWC or CPUKERN_NCHW", number as c_int))
}

impl cpukern_encoding {
    /// `name` is that of the `type` field.
    #[inline]
    pub(super) fn read(self, name: &str) -> Result<Encoding> {
        Ok(Encoding {
            dtype: DType::from_number(name, self.r#type as c_int)?,
            scale: self.scale,
            zero_point: self.zero_point,
        })
    }
}

impl From<cpukern_window> for Window {
    fn from(cpukern_window { kernel, strides, dilations, pads }: cpukern_window) -> Self {
        Self { kernel, strides, dilations, pads }
    }
}

/// Refuses a tensor that is not aligned for its elements.
#[inline]
pub(super) fn check_aligned(name: &str, start: *const c_void, extent: Extent) -> Result {
    match extent.dtype.size() {
        4 if extent.elements > 0 => check_array(name, start.cast::<u32>(), extent.elements),
        2 if extent.elements > 0 => check_array(name, start.cast::<u16>(), extent.elements),
        _ => Ok(()),
    }
}

/// The bytes of an input, once it and the output are known to be aligned and to lie apart.
///
/// # Safety
/// As for [`arguments::input`].
#[inline]
pub(super) unsafe fn input_beside<'a>(
    input: *const c_void,
    output: *mut c_void,
    extents: [Extent; 2],
) -> Result<&'a [u8]> {
    check_aligned("input", input, extents[0])?;
    check_aligned("output", output, extents[1])?;
    // SAFETY: the caller's promise.
    let input = unsafe { arguments::input("input", input.cast(), extents[0].bytes()) }?;
    check_apart("output", output.cast::<u8>(), extents[1].bytes(), "input", input)?;
    Ok(input)
}
