//! The floats of a linear layer: its inputs become bytes with scales, and its sums become outputs.

use std::ops::Range;

use bytemuck::cast_slice;
use half::{bf16, f16};

use super::convert::Real;
use super::product::nibbles::{GroupHeader, RUN};
use crate::dtype::DType;
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::view::MatrixMut;

const LARGEST_STEP: f32 = 127.0;
/// 2^-120. The steps of a group that stays below this could not be counted in f32, so it is taken for zeros.
const SMALLEST_MAGNITUDE_BITS: i32 = 7 << 23;
const MOST_LANES: usize = 16;

/// The form that quantised bytes take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ByteForm {
    /// In order.
    Plain,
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
        let (order, zero_point) = match form {
            ByteForm::Plain => ([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15], 0),
            ByteForm::ForNibbles { zero_point } => ([0, 2, 4, 6, 1, 3, 5, 7, 8, 10, 12, 14, 9, 11, 13, 15], zero_point),
        };
        let order = Vector::splat_block(simd, &order);
        let (lanes, group_bytes) = (Vector::<S, f32>::LANES, Self::HEADER_BYTES + group);
        let mut by_group = [Vector::zero(simd); MOST_LANES];
        for (row, values) in input.chunks_exact(depth).enumerate() {
            let mut headers = target.as_mut_ptr();
            // As many groups as a vector has lanes share the work across lanes.
            for batch in values.chunks(lanes * group) {
                let count = batch.len().div_ceil(group);
                for index in 0..count {
                    // Compared as integers, NaN and the infinities come out on top.
                    let mut largest = Vector::zero(simd);
                    for run in 0..group / RUN {
                        for values in &read_run(simd, batch, index * group + run * RUN)[..RUN / lanes] {
                            largest = largest.max(values.cast() & Vector::splat(simd, i32::MAX));
                        }
                    }
                    by_group[index] = largest;
                }
                let (scales, inverses) = scales_and_inverses(fold_each::<S, true>(&mut by_group));

                for index in 0..count {
                    let (inverse, mut sums) = (Vector::splat(simd, inverses.lanes()[index]), Vector::zero(simd));
                    for run in 0..group / RUN {
                        let values = read_run(simd, batch, index * group + run * RUN);
                        let place = headers
                            .wrapping_add(rows * (index * group_bytes + Self::HEADER_BYTES + run * RUN) + row * RUN);
                        for first in (0..RUN / lanes).step_by(4) {
                            let mut steps = [Vector::zero(simd); 4];
                            for vector in 0..4.min(RUN / lanes) {
                                steps[vector] = (values[first + vector] * inverse).round_to_i32();
                                sums = sums + steps[vector];
                            }
                            let bytes = steps[0].pack::<i16>(steps[1]).pack::<i8>(steps[2].pack(steps[3]));
                            let bytes = bytes.in_order::<4>().cast().shuffle_bytes(order);
                            // SAFETY: the target was checked to hold every group of every row.
                            unsafe { bytes.write_first(place.add(first * lanes), RUN) };
                        }
                    }
                    by_group[index] = sums;
                }
                let corrections = fold_each::<S, false>(&mut by_group) * Vector::splat(simd, -zero_point);
                for index in 0..count {
                    let header = GroupHeader { scale: scales.lanes()[index], correction: corrections.lanes()[index] };
                    // SAFETY: as above.
                    unsafe { headers.cast::<GroupHeader>().add(row).write_unaligned(header) };
                    headers = headers.wrapping_add(rows * group_bytes);
                }
            }
        }
    }
}

/// The vectors of one [`RUN`] from `position` on, with zeros past the end.
#[inline(always)]
fn read_run<S: Simd, T: Real>(simd: S, values: &[T], position: usize) -> [Vector<S, f32>; RUN / 4] {
    let (lanes, mut vectors) = (Vector::<S, f32>::LANES, [Vector::zero(simd); RUN / 4]);
    let (start, left) = (values.as_ptr().wrapping_add(position), values.len().saturating_sub(position));
    macro_rules! read {
        ($left:expr) => {
            for index in 0..RUN / lanes {
                // SAFETY: no more than the slice is read.
                vectors[index] = unsafe {
                    T::read_first(simd, start.wrapping_add(index * lanes), $left.saturating_sub(index * lanes))
                };
            }
        };
    }
    if left >= RUN {
        read!(RUN);
    } else {
        read!(left);
    }
    vectors
}

/// The largest lane of each vector, or the sum of its lanes, as the lanes of one. It overwrites them.
#[inline(always)]
fn fold_each<S: Simd, const LARGEST: bool>(vectors: &mut [Vector<S, i32>; MOST_LANES]) -> Vector<S, i32> {
    let lanes = Vector::<S, i32>::LANES;
    for round in 1..=lanes.ilog2() {
        for index in 0..lanes >> round {
            let (a, b) = (vectors[2 * index], vectors[2 * index + 1]);
            let (even, odd) = (a.unzip_even(b), a.unzip_odd(b));
            vectors[index] = if LARGEST { even.max(odd) } else { even + odd }.in_order::<2>();
        }
    }
    vectors[0]
}

/// From the bits of the groups' largest magnitudes. The scale of a group that is not finite is NaN.
#[inline(always)]
fn scales_and_inverses<S: Simd>(largest: Vector<S, i32>) -> (Vector<S, f32>, Vector<S, f32>) {
    let simd = largest.simd();
    let countable: Vector<S, f32> = largest.greater(Vector::splat(simd, SMALLEST_MAGNITUDE_BITS - 1)).cast();
    let not_finite: Vector<S, f32> = largest.greater(Vector::splat(simd, f32::MAX.to_bits().cast_signed())).cast();
    let largest = largest.max(Vector::splat(simd, SMALLEST_MAGNITUDE_BITS)).cast::<f32>();
    let steps = Vector::splat(simd, LARGEST_STEP);
    (not_finite.select(Vector::splat(simd, f32::NAN), (largest & countable) / steps), (steps / largest) & countable)
}

/// Finished sums. Each array starts at the first row and column, and is padded to a whole vector.
pub enum Sums<'a> {
    /// As grouped tiles leave them.
    Floats(&'a [f32]),
    /// In rows.
    Integers { values: &'a [i32], stride: usize, scaling: Scaling<'a> },
}

/// `sum * (row's scale * column's scale) + column's bias`, with each step rounded.
pub struct Scaling<'a> {
    pub row_scales: &'a [f32],
    pub row_scale_stride: usize,
    pub column_scales: &'a [f32],
    pub bias: &'a [f32],
}

/// Rounds the sums into a part of `output`, which holds f32, f16 or bf16.
///
/// # Safety
/// Nothing else may use these outputs meanwhile.
pub unsafe fn store_sums(sums: &Sums, output: &MatrixMut, rows: Range<usize>, columns: Range<usize>) {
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
unsafe fn store<S: Simd, T: Real>(simd: S, sums: &Sums, output: &MatrixMut, rows: Range<usize>, columns: Range<usize>) {
    let (matrix, lanes) = (output.matrix(), Vector::<S, f32>::LANES);
    assert!(matrix.dtype().size() == size_of::<T>() && !matrix.layout().transposed);
    let (corner, output_stride) = (matrix.corner(0, &rows, &columns).cast_mut().cast::<T>(), matrix.layout().stride);
    for row in 0..rows.len() {
        for column in (0..columns.len()).step_by(lanes) {
            let outputs = match sums {
                Sums::Floats(values) => {
                    let width = 2 * lanes;
                    vector_at(simd, values, (column / width * rows.len() + row) * width + column % width)
                }
                Sums::Integers { values, stride, scaling } => {
                    let row_scale = Vector::splat(simd, scaling.row_scales[row * scaling.row_scale_stride]);
                    let scale = row_scale * vector_at(simd, scaling.column_scales, column);
                    vector_at(simd, values, row * stride + column).to_f32() * scale
                        + vector_at(simd, scaling.bias, column)
                }
            };
            // SAFETY: `corner` checked these outputs.
            unsafe { T::write_first(outputs, corner.add(row * output_stride + column), columns.len() - column) };
        }
    }
}

#[inline(always)]
fn vector_at<S: Simd, T: Lane>(simd: S, values: &[T], position: usize) -> Vector<S, T> {
    Vector::load(simd, &values[position..position + Vector::<S, T>::LANES])
}
