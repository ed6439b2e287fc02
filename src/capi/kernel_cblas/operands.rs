//! From CBLAS's way of describing operands to views.

use std::ffi::c_uint;

use super::enums::{KERNEL_CBLAS_OFFSET, offset_mode};
use crate::capi::arguments::{check_array, optional_input, overlap};
use crate::dtype::DType;
use crate::error::{Result, invalid};
use crate::gemm::OutputOffset;
use crate::view::{Batch, Layout, Matrix, MatrixMut};

/// A matrix argument whose leading dimension and address have been checked.
#[derive(Clone, Copy)]
pub(super) struct Strided<T> {
    name: &'static str,
    start: *const T,
    layout: Layout,
    /// Elements from the first to the last.
    extent: usize,
}

impl<T> Strided<T> {
    /// `name` is "a", "b" or "c".
    #[inline(always)]
    pub(super) fn new(
        name: &'static str,
        start: *const T,
        [rows, columns]: [usize; 2],
        stride: usize,
        by_columns: bool,
    ) -> Result<Self> {
        let layout = Layout { rows, columns, stride, transposed: by_columns, batch: Batch::ONE };
        let (lines, length) = layout.lines();
        if lines == 0 || length == 0 {
            return Ok(Self { name, start, layout, extent: 0 });
        }
        if stride < length {
            return Err(short_stride(name, stride, length));
        }
        let extent = (lines - 1).checked_mul(stride).and_then(|last| last.checked_add(length));
        let extent =
            extent.ok_or_else(move || invalid!("ld{name} is {stride}, so {lines} lines of {name} overflow"))?;
        check_array(name, start, extent)?;
        Ok(Self { name, start, layout, extent })
    }

    /// Refuses an array that lies between the first and the last element.
    #[inline(always)]
    pub(super) fn check_apart_from<O>(&self, name: &str, start: *const O, len: usize) -> Result {
        let own = self.name;
        if overlap(self.start, self.extent, start, len) { Err(overlapping(name, start.addr(), own)) } else { Ok(()) }
    }
}

#[cold]
fn short_stride(name: &str, stride: usize, length: usize) -> crate::Error {
    invalid!("ld{name} is {stride}; it must be at least {length}")
}

#[cold]
fn overlapping(name: &str, address: usize, other: &str) -> crate::Error {
    invalid!("{name} ({address:#x}) overlaps {other}")
}

impl Strided<i8> {
    /// # Safety
    /// Its elements must be readable, and nobody may write them during `'a`.
    #[inline(always)]
    pub(super) unsafe fn input<'a>(&self) -> Matrix<'a> {
        // SAFETY: the caller's promise.
        unsafe { Matrix::from_raw(self.start.cast(), DType::I8, self.layout) }
    }
}

impl Strided<i32> {
    /// # Safety
    /// Its elements must be writable, and nothing else may use them during `'a`.
    #[inline(always)]
    pub(super) unsafe fn output<'a>(&self) -> MatrixMut<'a> {
        // SAFETY: the caller's promise; `new` checked that no two elements are the same.
        unsafe { MatrixMut::from_raw(self.start.cast_mut().cast(), DType::I32, self.layout) }
    }

    #[inline(always)]
    pub(super) fn check_apart_from_matrix(&self, input: &Strided<i8>) -> Result {
        self.check_apart_from(input.name, input.start, input.extent)
    }

    /// The offsets to add to this output.
    ///
    /// # Safety
    /// `oc` is null, or points to as many values as `offsetc` says, which nobody writes during `'a`.
    #[inline(always)]
    pub(super) unsafe fn offsets<'a>(&self, offsetc: c_uint, oc: *const i32) -> Result<OutputOffset<'a>> {
        use KERNEL_CBLAS_OFFSET::*;
        let mode = offset_mode(offsetc)?;
        let count = match mode {
            KernelCblasRowOffset => self.layout.columns,
            KernelCblasColOffset => self.layout.rows,
            KernelCblasFixOffset => 1,
        };
        // SAFETY: the caller's promise.
        let Some(values) = unsafe { optional_input("oc", oc, count) }?.filter(|_| self.extent > 0) else {
            return Ok(OutputOffset::Fixed(0));
        };
        self.check_apart_from("oc", oc, count)?;
        Ok(match mode {
            KernelCblasRowOffset => OutputOffset::PerColumn(values),
            KernelCblasColOffset => OutputOffset::PerRow(values),
            KernelCblasFixOffset => OutputOffset::Fixed(values[0]),
        })
    }
}
