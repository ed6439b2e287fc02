//! Writing out a plane with its padding and inserted cells.
//!
//! One value, the background, is laid down in whole vectors just ahead of the input's rows, which are then put on top.

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut};

use super::elementwise::workers_and_tasks;
use super::spreader::Spreader;
use crate::error::Result;
use crate::isa::{Simd, Vector, opaque, with_simd};
use crate::shape::Axis;
use crate::threads::Threads;

/// Rows from which the C library's copy, which aligns its stores, repays its call.
const LONG_ROW_BYTES: usize = 1024;

/// A plane that is not empty, and how to extend it.
pub struct Plane<'a, T> {
    pub input: &'a [T],
    pub height: &'a Axis,
    pub width: &'a Axis,
    /// Elements in a row of the output.
    pub columns: usize,
    pub padding: T,
    pub inserted: T,
}

impl<T: Pod + Send + Sync> Plane<'_, T> {
    #[inline(always)]
    pub fn extend(&self, output: &mut [T]) -> Result {
        let (workers, tasks) = workers_and_tasks(size_of_val(self.input) + size_of_val(output));
        if workers == 1 {
            self.write_band(0, output);
            return Ok(());
        }
        let rows = (output.len() / self.columns).div_ceil(tasks);
        let task = |index, band: &mut [T], _: &mut [u8]| self.write_band(index * rows, band);
        Threads::Pool.for_each_chunk(workers, output, rows * self.columns, 0, task)
    }

    /// Writes whole rows of the output.
    #[inline(always)]
    fn write_band(&self, first_row: usize, band: &mut [T]) {
        let Self { height, width, padding, inserted, .. } = *self;
        let inserts = (height.insert | height.insert_last | width.insert | width.insert_last) != 0;
        let background = if inserts { inserted } else { padding };
        let rows = &mut *band;
        with_simd!(|simd| self.place_rows(repeated(simd, background), first_row, rows));
        if bytes_of(&background) != bytes_of(&padding) {
            self.paint_padding(first_row, band);
        }
    }

    #[inline(always)]
    fn place_rows<S: Simd>(&self, background: Vector<S, u8>, first_row: usize, band: &mut [T]) {
        let Axis { input: count, insert, .. } = *self.width;
        let (simd, cells) = (background.simd(), (count - 1) * insert + count);
        macro_rules! each_row {
            ($cells:expr, $covered:expr, |$source:ident, $row:ident| $place:expr) => {
                self.for_each_row(
                    background,
                    first_row,
                    band,
                    [$cells, $covered],
                    #[inline(always)]
                    |$source, $row| $place,
                )
            };
        }
        if cells == count && count < S::BYTES / size_of::<T>() {
            each_row!(count, count, |source, row| Vector::<S, u8>::load(simd, cast_slice(&source[..count]))
                .store(cast_slice_mut(row)));
        } else if cells == count {
            each_row!(count, count, |source, row| copy(simd, cast_slice(&source[..count]), cast_slice_mut(row)));
        } else if let Some(spreader) = Spreader::new::<T>(self.width, background) {
            each_row!(cells, cells, |source, row| spreader.spread(cast_slice(source), cast_slice_mut(row)));
        } else {
            each_row!(cells, 0, |source, row| {
                let mut cell = 0;
                for &element in &source[..count] {
                    // SAFETY: the row has `cells` cells, of which the last element takes the last.
                    unsafe { *row.get_unchecked_mut(cell) = element };
                    // Otherwise the compiler makes a scatter of this, which is slower.
                    cell = opaque(cell.wrapping_add(insert + 1));
                }
            });
        }
    }

    /// Fills `band` with the background, and calls `place` with the input from each row on and that row's `cells` cells.
    /// It writes the last `covered` of those itself.
    #[inline(always)]
    fn for_each_row<S: Simd>(
        &self,
        background: Vector<S, u8>,
        first_row: usize,
        band: &mut [T],
        [cells, covered]: [usize; 2],
        place: impl Fn(&[T], &mut [T]),
    ) {
        let Self { input: mut source, height, width, columns, .. } = *self;
        // Where there is a second row, these do not overflow.
        let (period, count) = (height.insert.saturating_add(1), width.input);
        let (mut row, pitch) = (height.pad_before, period.wrapping_mul(columns));
        if first_row > row {
            let rows_done = (first_row - row).div_ceil(period);
            (row, source) =
                (row.wrapping_add(rows_done.wrapping_mul(period)), &source[rows_done.min(height.input) * count..]);
        }
        let (mut filled, mut start) =
            (0, row.wrapping_sub(first_row).wrapping_mul(columns).wrapping_add(width.pad_before));
        if let Some(last_start) = band.len().checked_sub(cells) {
            while source.len() >= count && start <= last_start {
                filled = fill(background, band, filled, start + cells - covered).max(start + cells);
                // SAFETY: the cells end within the band, by the loop's condition.
                place(source, unsafe { band.get_unchecked_mut(start..start + cells) });
                (source, start) = (&source[count..], start.wrapping_add(pitch));
            }
        }
        fill(background, band, filled, band.len());
    }

    #[inline(never)]
    fn paint_padding(&self, first_row: usize, band: &mut [T]) {
        let Self { height, width, columns, padding, .. } = *self;
        let inner_rows = (height.input - 1) * height.insert + height.input + height.insert_last;
        for (row, cells) in (first_row..).zip(band.chunks_mut(columns)) {
            let inside = (height.pad_before..height.pad_before + inner_rows).contains(&row);
            cells[..if inside { width.pad_before } else { columns - width.pad_after }].fill(padding);
            cells[columns - width.pad_after..].fill(padding);
        }
    }
}

#[inline(always)]
fn repeated<S: Simd, T: Pod>(simd: S, value: T) -> Vector<S, u8> {
    const { assert!(matches!(size_of::<T>(), 1 | 2 | 4 | 8)) };
    Vector::splat(simd, bytemuck::pod_read_unaligned::<u64>(&cast_slice(&[value; 8])[..8])).cast()
}

/// Fills `band` from `start` to at least `end`, and says how far it went, which may be past the band.
#[inline(always)]
fn fill<S: Simd, T: Pod>(value: Vector<S, u8>, band: &mut [T], mut start: usize, end: usize) -> usize {
    while start < end {
        value.store(cast_slice_mut(&mut band[start..]));
        start += S::BYTES / size_of::<T>();
    }
    start
}

/// Copies a vector or more.
#[inline(always)]
fn copy<S: Simd>(simd: S, source: &[u8], target: &mut [u8]) {
    let bytes = source.len();
    if bytes < LONG_ROW_BYTES {
        let (last, target) = (bytes - S::BYTES, &mut target[..bytes]);
        let mut position = 0;
        while position < last {
            Vector::load(simd, &source[position..][..S::BYTES]).store(&mut target[position..][..S::BYTES]);
            position += S::BYTES;
        }
        Vector::load(simd, &source[last..]).store(&mut target[last..]);
    } else {
        target.copy_from_slice(source);
    }
}
