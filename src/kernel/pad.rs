//! Writing out a plane with its padding and inserted cells.
//!
//! One value, the background, is laid down in whole vectors just ahead of the input's rows, which are then put on top.

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut};

use super::elementwise::workers_and_tasks;
use crate::error::Result;
use crate::isa::{Simd, Vector, with_simd};
use crate::shape::Axis;
use crate::threads::Threads;

/// Bytes that one shuffle can reach.
const BLOCK: usize = 16;
/// The index with which a shuffle picks no byte.
const NO_BYTE: u8 = 0x80;
/// The most inserted cells between two elements for which there is a shuffle.
const MAX_SHUFFLED_INSERT: usize = 7;
/// Elements in a row, and in one shuffle, below which storing them one by one is as fast.
const MIN_SHUFFLED_ROW: usize = 8;
const MIN_SHUFFLED_STEP: usize = 4;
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
            ($covered:expr, |$source:ident, $row:ident| $place:expr) => {
                self.for_each_row(
                    background,
                    first_row,
                    band,
                    [cells, $covered],
                    #[inline(always)]
                    |$source, $row| $place,
                )
            };
        }
        if cells == count {
            each_row!(cells, |source, row| copy(simd, cast_slice(&source[..count]), cast_slice_mut(row)));
        } else if let Some(spreader) = Spreader::new::<T>(self.width, background) {
            each_row!(cells, |source, row| spreader.spread(cast_slice(source), cast_slice_mut(row)));
        } else {
            each_row!(0, |source, row| {
                for (index, &element) in source[..count].iter().enumerate() {
                    row[index * (insert + 1)] = element;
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
        let Self { input, height, width, columns, .. } = *self;
        // Where there is a second row, these do not overflow.
        let period = height.insert.saturating_add(1);
        let rows_done =
            if first_row > height.pad_before { (first_row - height.pad_before).div_ceil(period) } else { 0 };
        let mut filled = 0;
        if rows_done < height.input {
            let mut source = &input[rows_done * width.input..];
            let mut start = (height.pad_before + rows_done * period - first_row) * columns + width.pad_before;
            while !source.is_empty() && start < band.len() {
                let end = start + cells;
                filled = fill(background, band, filled, end - covered).max(end);
                place(source, &mut band[start..end]);
                (source, start) = (&source[width.input..], start.wrapping_add(period.wrapping_mul(columns)));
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

#[inline(always)]
fn copy<S: Simd>(simd: S, source: &[u8], target: &mut [u8]) {
    let bytes = source.len();
    if bytes < S::BYTES {
        Vector::load(simd, source).store(&mut target[..bytes]);
    } else if bytes < LONG_ROW_BYTES {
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

/// Puts inserted cells between the elements of a row.
struct Spreader<S: Simd> {
    indices: Vector<S, u8>,
    /// The inserted cells, with zeros where elements go.
    between: Vector<S, u8>,
    /// Bytes that one vector takes from the input.
    taken: usize,
    /// Bytes that they become.
    given: usize,
}

impl<S: Simd> Spreader<S> {
    /// Gives none where shuffling would not pay.
    #[inline(always)]
    fn new<T>(width: &Axis, inserted: Vector<S, u8>) -> Option<Self> {
        if width.input < MIN_SHUFFLED_ROW {
            return None;
        }
        let (simd, pitch) = (inserted.simd(), width.insert + 1);
        let indices = Vector::load(simd, const { &spreading_indices(size_of::<T>()) }.get(width.insert - 1)?);
        let elements = (S::BYTES / pitch).min(BLOCK) / size_of::<T>();
        let (between, taken) = (indices.equal(Vector::splat(simd, NO_BYTE)) & inserted, elements * size_of::<T>());
        (elements >= MIN_SHUFFLED_STEP).then_some(Self { indices, between, taken, given: taken * pitch })
    }

    /// Fills `target` from the start of `source`.
    #[inline(always)]
    fn spread(&self, source: &[u8], target: &mut [u8]) {
        let (simd, mut read, mut written) = (self.indices.simd(), 0, 0);
        while written < target.len() {
            let rest = &source[read..];
            let block = if rest.len() >= BLOCK {
                Vector::splat_block(simd, rest)
            } else {
                Vector::splat_block(simd, Vector::load(simd, rest).lanes())
            };
            (block.shuffle_bytes(self.indices) | self.between).store(&mut target[written..]);
            (read, written) = (read + self.taken, written + self.given);
        }
    }
}

/// For each count of inserted cells from 1, the shuffle that spreads a block over the widest vector.
const fn spreading_indices(element_bytes: usize) -> [[u8; 64]; MAX_SHUFFLED_INSERT] {
    let (mut tables, mut entry) = ([[NO_BYTE; 64]; MAX_SHUFFLED_INSERT], 0);
    while entry < MAX_SHUFFLED_INSERT * BLOCK {
        let (insert, from) = (entry / BLOCK + 1, entry % BLOCK);
        let to = from + from / element_bytes * insert * element_bytes;
        if to < 64 {
            tables[insert - 1][to] = from as u8;
        }
        entry += 1;
    }
    tables
}
