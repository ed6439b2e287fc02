//! Memory that holds strided matrices.
//!
//! A slice would claim what lies between the rows, which another thread may be writing. A span is only an address and a bound.

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use crate::dtype::DType;
use crate::error::{Error, Result, invalid};
use crate::view::{Layout, Matrix, MatrixMut};

/// Memory to read matrices from. Any slice converts into one.
#[derive(Clone, Copy, Debug)]
pub struct Span<'a> {
    start: *const u8,
    bytes: usize,
    borrow: PhantomData<&'a [u8]>,
}

/// Memory to write matrices to. Any mutable slice converts into one.
#[derive(Debug)]
pub struct SpanMut<'a>(Span<'a>);

impl<'a, T: Pod> From<&'a [T]> for Span<'a> {
    fn from(slice: &'a [T]) -> Self {
        Self { start: slice.as_ptr().cast(), bytes: size_of_val(slice), borrow: PhantomData }
    }
}

impl<'a, T: Pod> From<&'a mut [T]> for SpanMut<'a> {
    fn from(slice: &'a mut [T]) -> Self {
        Self(Span { start: slice.as_mut_ptr().cast(), bytes: size_of_val(slice), borrow: PhantomData })
    }
}

impl<'a> Span<'a> {
    /// All memory from `start` on, which may be null.
    ///
    /// # Safety
    /// The elements that an operation is told to read must be readable, and not be written during `'a`.
    #[inline]
    pub unsafe fn from_raw<T>(start: *const T) -> Self {
        let bytes = if start.is_null() { 0 } else { (!start.addr()).min(isize::MAX as usize) };
        Self { start: start.cast(), bytes, borrow: PhantomData }
    }

    /// The matrices that messages call `name`, and the addresses from their first element to their last.
    #[inline(always)]
    pub(crate) fn locate(self, name: &str, dtype: DType, layout: Layout) -> Result<(Matrix<'a>, Range<usize>)> {
        let bytes = layout.extent().and_then(|extent| extent.checked_mul(dtype.size()));
        match bytes {
            Some(bytes) if bytes == 0 || (bytes <= self.bytes && self.start.addr() & (dtype.size() - 1) == 0) => {
                // SAFETY: the layout is inside the span.
                let matrix = unsafe { Matrix::from_raw(self.start, dtype, layout) };
                Ok((matrix, self.start.addr()..self.start.addr() + bytes))
            }
            _ => Err(self.refusal(name, dtype, bytes)),
        }
    }

    #[cold]
    fn refusal(self, name: &str, dtype: DType, bytes: Option<usize>) -> Error {
        let (start, size) = (self.start, dtype.size());
        match bytes {
            None => invalid!("the size of {name}, with its strides, overflows"),
            _ if start.is_null() => invalid!("{name} is null"),
            _ if !start.addr().is_multiple_of(size) => {
                invalid!("{name} is {start:p}; it must be aligned to {size} bytes")
            }
            Some(bytes) => invalid!("{name} has room for {} bytes, but with its strides it takes {bytes}", self.bytes),
        }
    }
}

impl<'a> SpanMut<'a> {
    /// All memory from `start` on, which may be null.
    ///
    /// # Safety
    /// The elements that an operation is told to write must be writable, and no other thread may use them during `'a`.
    #[inline]
    pub unsafe fn from_raw<T>(start: *mut T) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Span::from_raw(start) })
    }

    /// The same memory, for a while.
    #[inline(always)]
    pub(crate) fn reborrow(&mut self) -> SpanMut<'_> {
        SpanMut(self.0)
    }

    /// As [`Span::locate`]. The caller has checked that no two elements are the same.
    #[inline(always)]
    pub(crate) fn locate(self, name: &str, dtype: DType, layout: Layout) -> Result<(MatrixMut<'a>, Range<usize>)> {
        let (_, addresses) = self.0.locate(name, dtype, layout)?;
        // SAFETY: the layout is inside the span.
        Ok((unsafe { MatrixMut::from_raw(self.0.start.cast_mut(), dtype, layout) }, addresses))
    }
}
