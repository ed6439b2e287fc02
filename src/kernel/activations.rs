//! The floats of a linear layer: its inputs become bytes with scales, and its sums become outputs.

use std::ops::Range;

use bytemuck::cast_slice;
use half::{bf16, f16};

use super::convert::Real;
use super::product::nibbles::{GroupHeader, RUN};
use crate::dtype::DType;
use crate::isa::{Simd, Vector, with_simd};
use crate::view::MatrixMut;

const LARGEST_STEP: f32 = 127.0;
/// 2^-120. The steps of a group that stays below this could not be counted in f32, so it is taken for zeros.
const SMALLEST_MAGNITUDE: f32 = f32::from_bits(7 << 23);

/// The form that quantised bytes take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ByteForm {
    /// In order, and raised by 128.
    Unsigned,
    /// Of each eight, the even ones and then the odd ones, as the nibbles of four bytes come apart. Each header has the
    /// sum of its group times minus this.
    ForNibbles { zero_point: i32 },
}

/// Turns rows of floats into the left operand of [`GroupedTiles`](super::product::nibbles::GroupedTiles).
#[derive(Clone, Copy)]
pub struct Quantizer {
    /// f32, f16 or bf16.
    pub dtype: DType,
    pub depth: usize,
    /// A multiple of [`RUN`]. Zeros fill up the last group.
    pub group: usize,
    pub form: ByteForm,
}

impl Quantizer {
    pub const HEADER_BYTES: usize = size_of::<GroupHeader>();

    #[inline]
    pub fn row_bytes(&self) -> usize {
        self.depth.div_ceil(self.group) * (Self::HEADER_BYTES + self.group)
    }

    /// Quantises the rows of one tile.
    ///
    /// # Panics
    /// Unless `input` is aligned and whole rows, and `target` has room for them.
    pub fn run(&self, input: &[u8], target: &mut [u8]) {
        match self.dtype {
            DType::F16 => with_simd!(|simd| self.quantize::<_, f16>(simd, cast_slice(input), target)),
            DType::Bf16 => with_simd!(|simd| self.quantize::<_, bf16>(simd, cast_slice(input), target)),
            _ => with_simd!(|simd| self.quantize::<_, f32>(simd, cast_slice(input), target)),
        }
    }

    #[inline(always)]
    fn quantize<S: Simd, T: Real>(&self, simd: S, input: &[T], target: &mut [u8]) {
        let (Self { depth, group, form, .. }, rows) = (*self, input.len() / self.depth);
        assert!(group.is_multiple_of(RUN) && rows * self.row_bytes() <= target.len());
        let (order, top_bits, zero_point) = match form {
            ByteForm::Unsigned => ([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], 0x80, 0),
            ByteForm::ForNibbles { zero_point } => {
                ([0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15], 0, zero_point)
            }
        };
        let (order, top_bits) = (Vector::splat_block(simd, &order), Vector::splat(simd, top_bits));
        let (lanes, piece) = (Vector::<S, f32>::LANES, RUN.min(S::BYTES));
        for (row, values) in input.chunks_exact(depth).enumerate() {
            for (index, values) in values.chunks(group).enumerate() {
                let headers = target.as_mut_ptr().wrapping_add(index * rows * (Self::HEADER_BYTES + group));
                let runs = headers.wrapping_add(rows * Self::HEADER_BYTES + row * RUN);
                let (scale, inverse) = scale_and_inverse(largest_magnitude(simd, values));
                let (inverse, mut sums) = (Vector::splat(simd, inverse), Vector::zero(simd));
                for first in (0..group).step_by(piece) {
                    let mut steps = [Vector::zero(simd); 4];
                    for vector in 0..piece / lanes {
                        steps[vector] = (read_from(simd, values, first + vector * lanes) * inverse).round_to_i32();
                        sums = sums + steps[vector];
                    }
                    let bytes = steps[0].pack::<i16>(steps[1]).pack::<i8>(steps[2].pack(steps[3])).in_order::<4>();
                    let bytes = bytes.cast().shuffle_bytes(order) ^ top_bits;
                    // SAFETY: the target was checked to hold every group of every row.
                    unsafe { bytes.write_first(runs.add(first / RUN * rows * RUN + first % RUN), piece) };
                }
                let header = GroupHeader { scale, correction: sums.sum().wrapping_mul(-zero_point) };
                // SAFETY: as above.
                unsafe { headers.cast::<GroupHeader>().add(row).write_unaligned(header) };
            }
        }
    }
}

/// A vector from `position` on, with zeros past the end.
#[inline(always)]
fn read_from<S: Simd, T: Real>(simd: S, values: &[T], position: usize) -> Vector<S, f32> {
    // SAFETY: no more than the slice is read.
    unsafe { T::read_first(simd, values.as_ptr().wrapping_add(position), values.len().saturating_sub(position)) }
}

/// Compared as integers, NaN and the infinities come out on top.
#[inline(always)]
fn largest_magnitude<S: Simd, T: Real>(simd: S, values: &[T]) -> f32 {
    let mut largest = Vector::<S, i32>::zero(simd);
    for position in (0..values.len()).step_by(Vector::<S, f32>::LANES) {
        largest = largest.max(read_from(simd, values, position).cast() & Vector::splat(simd, i32::MAX));
    }
    f32::from_bits(largest.lanes().iter().copied().fold(0, i32::max).cast_unsigned())
}

#[inline(always)]
fn scale_and_inverse(largest: f32) -> (f32, f32) {
    match largest {
        SMALLEST_MAGNITUDE..=f32::MAX => (largest / LARGEST_STEP, LARGEST_STEP / largest),
        ..SMALLEST_MAGNITUDE => (0.0, 0.0),
        _ => (f32::NAN, 0.0),
    }
}

/// Rounds the sums of a row of grouped tiles into `output`, which holds f32, f16 or bf16. The tiles have the width of
/// two of `with_simd!`'s vectors.
///
/// # Safety
/// Nothing else may use these outputs meanwhile.
pub unsafe fn store_sums(sums: &[f32], output: &MatrixMut, rows: Range<usize>, columns: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe {
        match output.matrix().dtype() {
            DType::F16 => with_simd!(|simd| store::<_, f16>(simd, sums, output, rows, columns)),
            DType::Bf16 => with_simd!(|simd| store::<_, bf16>(simd, sums, output, rows, columns)),
            _ => with_simd!(|simd| store::<_, f32>(simd, sums, output, rows, columns)),
        }
    }
}

#[inline(always)]
unsafe fn store<S: Simd, T: Real>(
    simd: S,
    sums: &[f32],
    output: &MatrixMut,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let (matrix, lanes) = (output.matrix(), Vector::<S, f32>::LANES);
    assert!(matrix.dtype().size() == size_of::<T>() && !matrix.layout().transposed);
    let corner = matrix.corner(0, &rows, &columns).cast_mut().cast::<T>();
    let mut lines = sums.chunks_exact(2 * lanes);
    for column in (0..columns.len()).step_by(2 * lanes) {
        for (row, line) in (0..rows.len()).zip(&mut lines) {
            let values = [Vector::load(simd, line), Vector::load(simd, &line[lanes..])];
            // SAFETY: `corner` checked these outputs.
            unsafe {
                T::write_pair_first(values, corner.add(row * matrix.layout().stride + column), columns.len() - column)
            };
        }
    }
}
