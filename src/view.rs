//! Strided matrices of any element type, alone or in batches.

use std::marker::PhantomData;
use std::ops::Range;

use crate::dtype::DType;

/// Where the matrices of a batch lie: up to three nested counts with their strides in elements, the outermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch(pub [(usize, usize); 3]);

impl Batch {
    pub const ONE: Self = Self([(1, 0); 3]);

    pub fn count(&self) -> usize {
        self.0.iter().map(|&(count, _)| count).product()
    }

    #[inline(always)]
    fn offset(&self, mut index: usize) -> usize {
        let mut offset = 0;
        for &(count, stride) in self.0.iter().rev() {
            if index < count {
                return offset + index * stride;
            }
            if count != 1 {
                (index, offset) = (index / count, offset + index % count * stride);
            }
        }
        panic!("no such matrix in the batch")
    }
}

/// Where each element of a batch of matrices lies. Strides count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub rows: usize,
    pub columns: usize,
    /// From one row to the next or, if `transposed`, from one column to the next.
    pub stride: usize,
    /// Whether the elements of a column, and not those of a row, are contiguous.
    pub transposed: bool,
    pub batch: Batch,
}

impl Layout {
    /// One matrix whose rows follow each other.
    pub const fn dense(rows: usize, columns: usize) -> Self {
        Self { rows, columns, stride: columns, transposed: false, batch: Batch::ONE }
    }

    /// How many contiguous lines there are, and their length.
    #[inline(always)]
    pub fn lines(&self) -> (usize, usize) {
        if self.transposed { (self.columns, self.rows) } else { (self.rows, self.columns) }
    }

    /// As [`Matrix::corner`], in elements from the first.
    #[inline(always)]
    pub fn corner(&self, index: usize, rows: &Range<usize>, columns: &Range<usize>) -> usize {
        assert!(rows.end <= self.rows && columns.end <= self.columns);
        let (line, within) = if self.transposed { (columns.start, rows.start) } else { (rows.start, columns.start) };
        self.batch.offset(index) + line * self.stride + within
    }

    /// Elements from the first to the last, if they can be counted.
    #[inline(always)]
    pub fn extent(&self) -> Option<usize> {
        let ((lines, length), [a, b, c]) = (self.lines(), self.batch.0);
        let dimensions = [(length, 1), (lines, self.stride), a, b, c];
        if dimensions.iter().any(|&(count, _)| count == 0) {
            return Some(0);
        }
        dimensions
            .iter()
            .try_fold(1usize, |extent, &(count, stride)| extent.checked_add((count - 1).checked_mul(stride)?))
    }
}

/// Matrices to read. Only their elements are borrowed, not what lies between the rows.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    start: *const u8,
    dtype: DType,
    layout: Layout,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: it only hands out addresses; whoever uses one answers for it.
unsafe impl Sync for Matrix<'_> {}

impl<'a> Matrix<'a> {
    /// # Panics
    /// If the layout reaches past `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8], dtype: DType, layout: Layout) -> Self {
        assert!(layout.extent().is_some_and(|extent| extent.saturating_mul(dtype.size()) <= bytes.len()));
        Self { start: bytes.as_ptr(), dtype, layout, borrow: PhantomData }
    }

    /// # Safety
    /// The elements of the layout must be readable, and nobody may write them during `'a`.
    #[inline]
    pub unsafe fn from_raw(start: *const u8, dtype: DType, layout: Layout) -> Self {
        Self { start, dtype, layout, borrow: PhantomData }
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Bytes from one contiguous line to the next.
    #[inline(always)]
    pub fn line_bytes(&self) -> usize {
        self.layout.stride.wrapping_mul(self.dtype.size())
    }

    /// The address of the first element of a part of one matrix.
    ///
    /// # Panics
    /// If the part is not inside.
    #[inline(always)]
    pub fn corner(&self, index: usize, rows: &Range<usize>, columns: &Range<usize>) -> *const u8 {
        self.start.wrapping_add(self.layout.corner(index, rows, columns) * self.dtype.size())
    }
}

/// Matrices to write, in parts that may go to different threads. No two of their elements may be the same.
#[derive(Debug)]
pub struct MatrixMut<'a>(Matrix<'a>);

impl<'a> MatrixMut<'a> {
    /// # Panics
    /// If the layout reaches past `bytes`.
    #[inline]
    pub fn new(bytes: &'a mut [u8], dtype: DType, layout: Layout) -> Self {
        Matrix::new(bytes, dtype, layout);
        Self(Matrix { start: bytes.as_mut_ptr(), dtype, layout, borrow: PhantomData })
    }

    /// # Safety
    /// The elements of the layout must be writable, and nothing else may use them during `'a`.
    #[inline]
    pub unsafe fn from_raw(start: *mut u8, dtype: DType, layout: Layout) -> Self {
        Self(Matrix { start, dtype, layout, borrow: PhantomData })
    }

    /// The same elements; their addresses may be written through.
    #[inline]
    pub fn matrix(&self) -> &Matrix<'a> {
        &self.0
    }
}
