//! What becomes of finished sums.

mod accumulate;
mod layer;
mod scale_float;
mod scale_int;
mod shift;

use std::ops::Range;

pub use accumulate::Accumulate;
pub use layer::IntoSink;
pub use scale_float::ScaleFloats;
pub use scale_int::{OutputOffset, ScaleInts};
pub use shift::{ShiftToBytes, ShiftToInts};

use crate::dtype::DType;
use crate::isa::{Simd, Vector};
use crate::kernel::product::Finish;
use crate::numeric::Saturation;
use crate::view::MatrixMut;

pub trait Epilogue: Sync {
    /// # Safety
    /// Nothing else may use the outputs of these sums meanwhile.
    unsafe fn apply(&self, sums: &Sums);

    /// Its output, if the rows and columns of the sums are those of a matrix. It may then be prefetched.
    fn output(&self) -> Option<&MatrixMut<'_>> {
        None
    }

    /// What tiles can do in its place, if anything, for sums that still lack their rows' `terms`.
    fn in_registers<'t>(
        &self,
        _product: usize,
        _rows: &Range<usize>,
        _columns: &Range<usize>,
        _terms: &'t mut [i32],
    ) -> Option<Finish<'t>> {
        None
    }

    /// Its output, if all that it does is copy the sums there, row by row. The tiles may then sum straight into it.
    fn plain_output(&self) -> Option<&MatrixMut<'_>> {
        None
    }
}

/// The epilogue of a general product.
pub enum Scaling<'a> {
    Floats(ScaleFloats<'a>),
    Ints(ScaleInts<'a>),
}

impl Epilogue for Scaling<'_> {
    #[inline(always)]
    unsafe fn apply(&self, sums: &Sums) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Floats(floats) => floats.apply(sums),
                Self::Ints(integers) => integers.apply(sums),
            }
        }
    }

    fn output(&self) -> Option<&MatrixMut<'_>> {
        let (Self::Floats(ScaleFloats { output, .. }) | Self::Ints(ScaleInts { output, .. })) = self;
        Some(output)
    }

    #[inline(always)]
    fn plain_output(&self) -> Option<&MatrixMut<'_>> {
        match self {
            Self::Floats(floats) => floats.plain_output(),
            Self::Ints(integers) => integers.plain_output(),
        }
    }
}

#[inline]
fn finish_into<'t>(
    output: &MatrixMut,
    dtype: DType,
    product: usize,
    rows: &Range<usize>,
    columns: &Range<usize>,
    terms: &'t [i32],
    saturation: Option<Saturation>,
) -> Finish<'t> {
    let matrix = output.matrix();
    assert!(matrix.dtype() == dtype && !matrix.layout().transposed);
    Finish { outputs: matrix.corner(product, rows, columns).cast_mut(), stride: matrix.line_bytes(), terms, saturation }
}

/// The finished sums of some rows and columns of one product.
pub struct Sums<'a> {
    pub product: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    /// Floats lie here as their bits.
    pub(super) values: &'a [i32],
    pub(super) stride: usize,
    /// What is still to be added to each integer of a row, and of a column.
    pub(super) row_terms: &'a [i32],
    pub(super) column_terms: Option<&'a [i32]>,
}

impl Sums<'_> {
    /// How many values may be read past the last column: four of the widest vectors.
    pub const SLACK: usize = 64;

    /// Each row, with the address of its outputs in `target`, which must hold `dtype`.
    #[inline(always)]
    fn rows_into<S: Simd, T>(&self, simd: S, target: &MatrixMut, dtype: DType) -> Rows<'_, S, T> {
        assert!(!target.matrix().layout().transposed);
        self.rows_into_any_layout(simd, target, dtype)
    }

    /// As [`Self::rows_into`], but if `target` is transposed, the outputs of a row are its stride apart.
    #[inline(always)]
    fn rows_into_any_layout<S: Simd, T>(&self, simd: S, target: &MatrixMut, dtype: DType) -> Rows<'_, S, T> {
        let matrix = target.matrix();
        assert!(matrix.dtype() == dtype && dtype.size() == size_of::<T>());
        let outputs = matrix.corner(self.product, &self.rows, &self.columns).cast_mut().cast();
        let stride = if matrix.layout().transposed { 1 } else { matrix.layout().stride };
        Rows { outputs, stride, ..self.rows(simd) }
    }

    /// Each row, for an epilogue that finds the outputs itself.
    #[inline(always)]
    fn rows<S: Simd, T>(&self, simd: S) -> Rows<'_, S, T> {
        let reach = self.columns.len() + Self::SLACK;
        assert!((self.rows.len() - 1) * self.stride + reach <= self.values.len());
        assert!(self.column_terms.is_none_or(|terms| reach <= terms.len()));
        Rows { simd, sums: self, outputs: std::ptr::null_mut(), stride: 0, next: 0 }
    }
}

struct Rows<'a, S, T> {
    simd: S,
    sums: &'a Sums<'a>,
    outputs: *mut T,
    stride: usize,
    next: usize,
}

impl<S: Simd, T> Iterator for Rows<'_, S, T> {
    type Item = Row<S, T>;

    #[inline(always)]
    fn next(&mut self) -> Option<Row<S, T>> {
        let (sums, index) = (self.sums, self.next);
        let term = *sums.row_terms.get(index)?;
        self.next += 1;
        Some(Row {
            simd: self.simd,
            number: sums.rows.start + index,
            values: sums.values.as_ptr().wrapping_add(index * sums.stride),
            term,
            column_terms: sums.column_terms.map(<[i32]>::as_ptr),
            outputs: self.outputs.wrapping_add(index * self.stride),
        })
    }
}

/// One row of [`Sums`]. Its columns count from the first of those.
struct Row<S, T> {
    simd: S,
    /// Its place in the product.
    number: usize,
    values: *const i32,
    /// Added to each integer; an epilogue adds its own bias here.
    term: i32,
    column_terms: Option<*const i32>,
    outputs: *mut T,
}

impl<S: Simd, T> Row<S, T> {
    /// # Safety
    /// The vector must end within [`Sums::SLACK`] of the last column.
    #[inline(always)]
    unsafe fn integers(&self, column: usize) -> Vector<S, i32> {
        // SAFETY: `rows` checked that reach.
        unsafe {
            let sums = Vector::read(self.simd, self.values.add(column)) + Vector::splat(self.simd, self.term);
            match self.column_terms {
                Some(terms) => sums + Vector::read(self.simd, terms.add(column)),
                None => sums,
            }
        }
    }

    /// # Safety
    /// As for [`Self::integers`].
    #[inline(always)]
    unsafe fn floats(&self, column: usize) -> Vector<S, f32> {
        // SAFETY: `rows` checked that reach.
        unsafe { Vector::read(self.simd, self.values.add(column).cast()) }
    }
}

/// Runs `$body` for each run of `$width` columns, with a `$count` that is a constant in all but the last.
macro_rules! for_each_run {
    ($columns:expr, $width:expr, |$column:ident, $count:ident| $body:expr) => {{
        let (columns, mut $column) = ($columns, 0);
        while $column + $width <= columns {
            let $count = $width;
            $body;
            $column += $width;
        }
        if $column < columns {
            let $count = columns - $column;
            $body;
        }
    }};
}

use for_each_run;

/// For products whose columns are the pixels of a whole batch: hands `inner` each image's sums as a product of their own.
pub struct AcrossImages<'a> {
    pub inner: &'a dyn Epilogue,
    pub pixels: usize,
    /// Products for each image.
    pub groups: usize,
}

impl Epilogue for AcrossImages<'_> {
    unsafe fn apply(&self, sums: &Sums) {
        let (mut image, mut pixel, mut done) = (sums.columns.start / self.pixels, sums.columns.start % self.pixels, 0);
        while done < sums.columns.len() {
            let count = (self.pixels - pixel).min(sums.columns.len() - done);
            let part = Sums {
                product: image * self.groups + sums.product,
                rows: sums.rows.clone(),
                columns: pixel..pixel + count,
                values: &sums.values[done..],
                column_terms: sums.column_terms.map(|terms| &terms[done..]),
                ..*sums
            };
            // SAFETY: these are some of the caller's outputs.
            unsafe { self.inner.apply(&part) };
            (image, pixel, done) = (image + 1, 0, done + count);
        }
    }
}
