//! The largest magnitudes of floats: of all, of each row and of each column.
//!
//! They are compared as integers `T` of their size. That needs no widening, and puts NaN and the infinities on top.

use std::sync::{Mutex, PoisonError};

use super::elementwise::{Streams, fold, fold_parts, split_range, workers_and_tasks};
use crate::error::Result;
use crate::isa::{Integer, Simd, Vector, with_simd};
use crate::operand::Operand;
use crate::threads::Threads;

/// Rows that are read side by side, for one load and store of their columns' maxima.
const ROWS_AT_ONCE: usize = 8;
/// Columns whose maxima a task keeps on its stack.
const COLUMNS_AT_ONCE: usize = 1024;
const MOST_LANES: usize = 32;

#[inline(always)]
fn magnitude<S: Simd, T: Integer>(bits: Vector<S, T>) -> Vector<S, T> {
    bits & Vector::splat(bits.simd(), T::HIGHEST)
}

#[inline(always)]
fn largest_in_each_lane<S: Simd, T: Integer>(simd: S, values: &[T]) -> Vector<S, T> {
    fold(
        simd,
        [values],
        Vector::zero(simd),
        #[inline(always)]
        |largest, [bits]| largest.max(magnitude(bits)),
        #[inline(always)]
        |a, b| a.max(b),
    )
}

pub fn largest<T: Integer>(values: &[T]) -> T {
    fold_parts(values.len(), size_of::<T>(), Ord::max, |range| {
        with_simd!(|simd| {
            let lanes = largest_in_each_lane(simd, &values[range]);
            lanes.lanes().iter().copied().fold(T::default(), Ord::max)
        })
    })
}

/// `values` has one row of `length`, which is not 0, for each of `maxima`.
pub fn largest_in_rows<T: Integer>(values: &[T], length: usize, maxima: &mut [T]) -> Result {
    if let [only] = maxima {
        *only = largest(values);
        return Ok(());
    }
    let (workers, tasks) = workers_and_tasks(size_of_val(values));
    let rows = maxima.len().div_ceil(tasks);
    Threads::Pool.for_each_chunk(workers, maxima, rows, 0, |task, maxima, _| {
        with_simd!(|simd| reduce_rows(simd, &values[task * rows * length..], length, maxima));
    })
}

/// Takes as many rows as a vector has lanes, so that they share the work across lanes.
#[inline(always)]
fn reduce_rows<S: Simd, T: Integer>(simd: S, values: &[T], length: usize, maxima: &mut [T]) {
    let lanes = Vector::<S, T>::LANES;
    let mut vectors = [Vector::zero(simd); MOST_LANES];
    for (batch, maxima) in maxima.chunks_mut(lanes).enumerate() {
        for row in 0..maxima.len() {
            vectors[row] = largest_in_each_lane(simd, &values[(batch * lanes + row) * length..][..length]);
        }
        // Each round halves the vectors, and the lanes that each row has in them.
        for round in 1..=lanes.ilog2() {
            for index in 0..lanes >> round {
                let (a, b) = (vectors[2 * index], vectors[2 * index + 1]);
                vectors[index] = a.unzip_even(b).max(a.unzip_odd(b)).in_order::<2>();
            }
        }
        vectors[0].store(maxima);
    }
}

/// `values` starts `rows` rows, `stride` apart, with one column for each of `maxima`, which are not empty.
pub fn largest_in_columns<T: Integer>(values: &[T], rows: usize, stride: usize, maxima: &mut [T]) {
    let (columns, row_bytes) = (maxima.len(), size_of_val(maxima));
    maxima.fill(T::default());
    let shared = Mutex::new(maxima);
    split_range(rows, row_bytes, |range| {
        // Short rows are read several at a time, as one.
        let joined = if stride == columns { (COLUMNS_AT_ONCE / columns).min(range.len() / 16).max(1) } else { 1 };
        // Memory delivers whole rows fastest, and a lone task can keep their maxima in place.
        if joined == 1 && range.len() == rows {
            return raise(&mut shared.lock().unwrap_or_else(PoisonError::into_inner), values, rows - 1, 1, stride);
        }
        let mut own = [T::default(); COLUMNS_AT_ONCE];
        for first in (0..columns).step_by(COLUMNS_AT_ONCE) {
            let width = COLUMNS_AT_ONCE.min(columns - first);
            let own = &mut own[..joined * width];
            own.fill(T::default());
            raise(own, &values[range.start * stride + first..], range.len() - joined, joined, stride);
            let mut maxima = shared.lock().unwrap_or_else(PoisonError::into_inner);
            raise(&mut maxima[first..][..width], own, joined - 1, 1, width);
        }
    });
}

/// Raises `maxima` to the magnitudes in the runs of their length that start at every `step`th row, and at row `last`.
fn raise<T: Integer>(maxima: &mut [T], values: &[T], last: usize, step: usize, stride: usize) {
    with_simd!(|simd| {
        for first in (0..last + step).step_by(ROWS_AT_ONCE * step) {
            let mut inputs = [Operand::Output; ROWS_AT_ONCE + 1];
            for row in 0..ROWS_AT_ONCE {
                inputs[row] = Operand::Slice(&values[last.min(first + row * step) * stride..][..maxima.len()]);
            }
            Streams::new(inputs, maxima).within(size_of_val(values)).map(
                simd,
                #[inline(always)]
                |step| {
                    let mut largest = step.load(ROWS_AT_ONCE, 0);
                    for row in 0..ROWS_AT_ONCE {
                        largest = largest.max(magnitude(step.load(row, 0)));
                    }
                    [largest]
                },
            );
        }
    });
}
