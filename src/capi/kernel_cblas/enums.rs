//! The engine's enums, and what their numbers mean.

#![allow(non_camel_case_types, clippy::enum_variant_names, clippy::upper_case_acronyms)]
#![allow(dead_code, reason = "they are for the header: exports take the number")]

use std::ffi::c_uint;

use crate::error::{Result, invalid};

/// Whether a matrix is stored transposed. The conjugate values act as their real counterparts.
#[repr(C)]
pub enum KERNEL_CBLAS_TRANSPOSE {
    KernelCblasNoTrans = 111,
    KernelCblasTrans = 112,
    KernelCblasConjTrans = 113,
    KernelCblasConjNoTrans = 114,
}

/// Whether the elements of a row, or those of a column, are contiguous.
#[repr(C)]
pub enum KERNEL_CBLAS_ORDER {
    KernelCblasRowMajor = 101,
    KernelCblasColMajor = 102,
}

pub type KERNEL_CBLAS_LAYOUT = KERNEL_CBLAS_ORDER;

/// No function here takes it; it completes the engine's set.
#[repr(C)]
pub enum KERNEL_CBLAS_SIDE {
    KernelCblasLeft = 141,
    KernelCblasRight = 142,
}

/// What `oc` holds, in either layout.
#[repr(C)]
pub enum KERNEL_CBLAS_OFFSET {
    /// n values: `O[i,j] = oc[j]`.
    KernelCblasRowOffset = 171,
    /// m values: `O[i,j] = oc[i]`.
    KernelCblasColOffset = 172,
    /// One value.
    KernelCblasFixOffset = 173,
}

#[inline(always)]
pub(super) fn is_column_major(layout: c_uint) -> Result<bool> {
    match layout {
        101 | 102 => Ok(layout == KERNEL_CBLAS_ORDER::KernelCblasColMajor as c_uint),
        _ => Err(invalid!("layout is {}; it must be 101 or 102", layout as i32)),
    }
}

#[inline(always)]
pub(super) fn is_transposed(name: &str, transpose: c_uint) -> Result<bool> {
    match transpose {
        111 | 114 => Ok(false),
        112 | 113 => Ok(true),
        _ => Err(invalid!("{name} is {}; it must be 111 to 114", transpose as i32)),
    }
}

#[inline(always)]
pub(super) fn offset_mode(offsetc: c_uint) -> Result<KERNEL_CBLAS_OFFSET> {
    match offsetc {
        171 => Ok(KERNEL_CBLAS_OFFSET::KernelCblasRowOffset),
        172 => Ok(KERNEL_CBLAS_OFFSET::KernelCblasColOffset),
        173 => Ok(KERNEL_CBLAS_OFFSET::KernelCblasFixOffset),
        _ => Err(invalid!("offsetc is {}; it must be 171 to 173", offsetc as i32)),
    }
}
