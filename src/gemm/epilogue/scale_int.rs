//! The epilogue of an integer GEMM: alpha, beta and an offset.

use super::{Epilogue, Sums, for_each_run};
use crate::dtype::DType;
use crate::isa::{Simd, Vector, with_simd};
use crate::view::MatrixMut;

/// What is added to each output, after scaling.
#[derive(Clone, Copy, Debug)]
pub enum OutputOffset<'a> {
    Fixed(i32),
    PerRow(&'a [i32]),
    PerColumn(&'a [i32]),
}

/// `output = (alpha * sum + beta * output) + offset`. With a beta of 0 the output is not read.
///
/// If alpha is 1 and beta is 0 or 1, it wraps. Otherwise it is computed in f64, rounded once with ties away from zero,
/// and saturated.
pub struct ScaleInts<'a> {
    /// i32, or u32, which makes the sums unsigned too. It may be transposed, at some cost in speed.
    pub output: MatrixMut<'a>,
    pub alpha: f32,
    pub beta: f32,
    pub offset: OutputOffset<'a>,
}

impl Epilogue for ScaleInts<'_> {
    #[inline(always)]
    fn plain_output(&self) -> Option<&MatrixMut<'_>> {
        let copies = self.alpha == 1.0 && self.beta == 0.0 && matches!(self.offset, OutputOffset::Fixed(0));
        (copies && !self.output.matrix().layout().transposed).then_some(&self.output)
    }

    unsafe fn apply(&self, sums: &Sums) {
        let wraps = self.alpha == 1.0 && (self.beta == 0.0 || self.beta == 1.0);
        // SAFETY: the caller's promise.
        unsafe {
            if wraps && !self.output.matrix().layout().transposed {
                with_simd!(|simd| self.apply_with::<_, true>(simd, sums, true))
            } else {
                with_simd!(|simd| self.apply_with::<_, false>(simd, sums, wraps))
            }
        }
    }
}

impl ScaleInts<'_> {
    /// `PLAIN` promises that it wraps and that rows are contiguous.
    #[inline(always)]
    unsafe fn apply_with<S: Simd, const PLAIN: bool>(&self, simd: S, sums: &Sums, wraps: bool) {
        let matrix = self.output.matrix();
        let unsigned = matrix.dtype() == DType::U32;
        let spacing = if !PLAIN && matrix.layout().transposed { matrix.layout().stride } else { 1 };
        let per_column = match self.offset {
            OutputOffset::PerColumn(offsets) => Some(&offsets[sums.columns.clone()]),
            _ => None,
        };
        let reads_output = self.beta != 0.0;
        let dtype = if unsigned { DType::U32 } else { DType::I32 };
        for mut row in sums.rows_into_any_layout::<S, i32>(simd, &self.output, dtype) {
            let row_offset = match self.offset {
                OutputOffset::Fixed(offset) => offset,
                OutputOffset::PerRow(offsets) => offsets[row.number],
                OutputOffset::PerColumn(_) => 0,
            };
            if PLAIN && !reads_output && per_column.is_none() {
                // The usual case, which the branches of the other loop would slow to half.
                row.term = row.term.wrapping_add(row_offset);
                // SAFETY: `count` outputs from this column are the row's, and the caller's alone.
                for_each_run!(sums.columns.len(), Vector::<S, i32>::LANES, |column, count| unsafe {
                    row.integers(column).write_first(row.outputs.add(column), count)
                });
                continue;
            }
            // SAFETY: `count` outputs from this column are the row's, and the caller's alone; so many offsets are left.
            for_each_run!(sums.columns.len(), Vector::<S, i32>::LANES, |column, count| unsafe {
                let (values, outputs) = (row.integers(column), row.outputs.add(column * spacing));
                let old = if reads_output { gather(simd, outputs, spacing, count) } else { Vector::zero(simd) };
                let offsets = match per_column {
                    Some(offsets) => Vector::read_first(simd, offsets.as_ptr().add(column), count),
                    None => Vector::splat(simd, row_offset),
                };
                let results = if wraps { values + old + offsets } else { self.scaled(unsigned, values, old, offsets) };
                scatter(results, outputs, spacing, count);
            });
        }
    }

    #[inline(always)]
    fn scaled<S: Simd>(
        &self,
        unsigned: bool,
        sums: Vector<S, i32>,
        old: Vector<S, i32>,
        offsets: Vector<S, i32>,
    ) -> Vector<S, i32> {
        let simd = sums.simd();
        let (alpha, beta) = (f64::from(self.alpha), f64::from(self.beta));
        // Unsigned values are converted as signed ones, 2^31 lower.
        let (top, shift) = if unsigned { (i32::MIN, -f64::from(i32::MIN)) } else { (0, 0.0) };
        let (lowest, highest) = (f64::from(i32::MIN) + shift, f64::from(i32::MAX) + shift);
        let (sums, old) = (sums ^ Vector::splat(simd, top), old ^ Vector::splat(simd, top));
        let mut results = [0; 16];
        for lane in 0..Vector::<S, i32>::LANES {
            let (sum, old) = (f64::from(sums.lanes()[lane]) + shift, f64::from(old.lanes()[lane]) + shift);
            let value = (alpha * sum + beta * old) + f64::from(offsets.lanes()[lane]);
            let value = if value > lowest { value } else { lowest };
            results[lane] = round_half_away(if value < highest { value } else { highest });
        }
        Vector::load(simd, &results)
    }
}

/// The low 32 bits of the rounded value, which must be below 2^51. Unlike `round` and `as`, this is vectorised.
#[inline(always)]
fn round_half_away(value: f64) -> i32 {
    // Adding this leaves the nearest integer in the low bits.
    const UNITS_LAST: f64 = (3u64 << 51) as f64;
    // A tie has a last bit of 0, so setting that bit moves it away from zero, and moves nothing else past a tie.
    (f64::from_bits(value.to_bits() | 1) + UNITS_LAST).to_bits() as i32
}

/// # Safety
/// `count` elements, `spacing` apart, must be readable; `count` is at most a vector's lanes.
#[inline(always)]
unsafe fn gather<S: Simd>(simd: S, source: *const i32, spacing: usize, count: usize) -> Vector<S, i32> {
    if spacing == 1 {
        // SAFETY: the caller's promise.
        return unsafe { Vector::read_first(simd, source, count) };
    }
    let mut lanes = [0; 16];
    for lane in 0..count {
        // SAFETY: the caller's promise.
        lanes[lane] = unsafe { source.add(lane * spacing).read() };
    }
    Vector::load(simd, &lanes)
}

/// # Safety
/// `count` elements, `spacing` apart, must be writable; `count` is at most a vector's lanes.
#[inline(always)]
unsafe fn scatter<S: Simd>(values: Vector<S, i32>, target: *mut i32, spacing: usize, count: usize) {
    if spacing == 1 {
        // SAFETY: the caller's promise.
        return unsafe { values.write_first(target, count) };
    }
    for lane in 0..count {
        // SAFETY: the caller's promise.
        unsafe { target.add(lane * spacing).write(values.lanes()[lane]) };
    }
}
