//! Moving between a few long rows and *records*, which lie end to end and hold one element of every row.
//!
//! Records are read or written 16 bytes at a time, and transposed within blocks. Where several fit a block, a byte shuffle
//! sorts them by row, and each row's elements then move as one wider lane: so at least half of every block is of use.

use std::ptr;

use super::job::Lookahead;
use super::{LINE, block_lanes, transpose_blocks};
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::kernel::unrolling::unrolled;

pub const BLOCK: usize = 16;

/// Byte shuffles between records and lanes, by the elements' size and then the number of rows, for each direction.
static ORDERS: [[[[u8; BLOCK]; 2]; BLOCK / 2 + 1]; 3] = orders();

/// The widest lane of which a block holds one for each row.
const fn lane_size(rows: usize, size: usize) -> usize {
    let widest = BLOCK / rows.next_power_of_two();
    if widest > 8 {
        8
    } else if widest > size {
        widest
    } else {
        size
    }
}

const fn orders() -> [[[[u8; BLOCK]; 2]; BLOCK / 2 + 1]; 3] {
    let mut orders = [[[[0; BLOCK]; 2]; BLOCK / 2 + 1]; 3];
    let mut entry = 0;
    while entry < 3 * (BLOCK / 2) * BLOCK {
        let (size_log, rows, sorted) = (entry / BLOCK % 3, entry / BLOCK / 3 + 1, entry % BLOCK);
        let (size, lane) = (1 << size_log, lane_size(rows, 1 << size_log));
        if sorted / lane < rows {
            let in_records = (sorted % lane / size * rows + sorted / lane) * size + sorted % size;
            orders[size_log][rows][0][sorted] = in_records as u8;
            orders[size_log][rows][1][in_records] = sorted as u8;
        }
        entry += 1;
    }
    orders
}

#[derive(Clone, Copy)]
pub struct Records {
    pub rows: usize,
    /// Bytes in an element.
    pub size: usize,
    /// Whether the records are the source; otherwise they are the target.
    pub splits: bool,
}

impl Records {
    /// # Safety
    /// One side has `lines` of each row, its pitch apart. The other has their records and, if those are shorter than a
    /// block, one block more.
    pub unsafe fn move_lines(
        self,
        source: (*const u8, usize),
        target: (*mut u8, usize),
        lines: usize,
        ahead: Lookahead,
    ) {
        let in_lanes = match lane_size(self.rows, self.size) {
            1 => Self::move_lanes::<u8>,
            2 => Self::move_lanes::<u16>,
            4 => Self::move_lanes::<u32>,
            _ => Self::move_lanes::<u64>,
        };
        // SAFETY: the caller's promise.
        unsafe { in_lanes(self, source, target, lines, ahead) }
    }

    /// # Safety
    /// As for [`Self::move_lines`].
    unsafe fn move_lanes<T: Lane>(
        self,
        source: (*const u8, usize),
        target: (*mut u8, usize),
        lines: usize,
        ahead: Lookahead,
    ) {
        // SAFETY: the caller's promise.
        with_simd!(|simd| unsafe { self.move_vectors::<_, T>(simd, source, target, lines, ahead) });
    }

    /// # Safety
    /// As for [`Self::move_lines`].
    #[inline(always)]
    unsafe fn move_vectors<S: Simd, T: Lane>(
        self,
        simd: S,
        (source, source_pitch): (*const u8, usize),
        (target, target_pitch): (*mut u8, usize),
        lines: usize,
        mut ahead: Lookahead,
    ) {
        let (rows, side) = (self.rows, block_lanes::<T>());
        let order = if size_of::<T>() > self.size {
            Some(Vector::splat_block(simd, &ORDERS[self.size.ilog2() as usize][rows][usize::from(!self.splits)]))
        } else {
            None
        };
        let band = Band { rows: rows.min(side), group: rows * size_of::<T>(), order };
        for offset in (0..lines * LINE / S::BYTES).map(|vector| vector * S::BYTES) {
            if offset.is_multiple_of(LINE) {
                ahead.fetch(rows * LINE);
            }
            let mut first = 0;
            loop {
                let in_records = offset * rows + first * size_of::<T>();
                // SAFETY: the caller's promise.
                unsafe {
                    if self.splits {
                        band.split::<T>(
                            simd,
                            source.add(in_records),
                            target.add(first * target_pitch + offset),
                            target_pitch,
                        );
                    } else {
                        band.merge::<T>(
                            simd,
                            source.add(first * source_pitch + offset),
                            source_pitch,
                            target.add(in_records),
                        );
                    }
                }
                if first + side >= rows {
                    break;
                }
                // The last band overlaps the one before it.
                first = (first + side).min(rows - side);
            }
        }
    }
}

/// A vector of each of some rows: at most as many as a block has lanes.
#[derive(Clone, Copy)]
struct Band<S: Simd> {
    rows: usize,
    /// Bytes of the records that make one lane of each row.
    group: usize,
    order: Option<Vector<S, u8>>,
}

impl<S: Simd> Band<S> {
    #[inline(always)]
    fn sorted<T: Lane>(self, blocks: Vector<S, u8>) -> Vector<S, u8> {
        match self.order {
            Some(order) if size_of::<T>() > 1 => blocks.shuffle_bytes(order),
            _ => blocks,
        }
    }

    /// # Safety
    /// A block is readable in the group of every lane, and a vector is writable in each row.
    #[inline(always)]
    unsafe fn split<T: Lane>(self, simd: S, records: *const u8, rows: *mut u8, pitch: usize) {
        let side = block_lanes::<T>();
        // SAFETY: the caller's promise.
        unsafe {
            let vectors = transpose_blocks(
                simd,
                #[inline(always)]
                |lane| {
                    let blocks = Vector::read_blocks(simd, records.add(lane * self.group), side * self.group);
                    self.sorted::<T>(blocks).cast::<T>()
                },
            );
            unrolled!(row < block_lanes::<T>() => if row < self.rows {
                vectors[row].write(rows.add(row * pitch).cast());
            });
        }
    }

    /// Blocks are written in rising order, so that each covers what the one before wrote beyond its group.
    ///
    /// # Safety
    /// A vector is readable in each row, and a block is writable in the group of every lane.
    #[inline(always)]
    unsafe fn merge<T: Lane>(self, simd: S, rows: *const u8, pitch: usize, records: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe {
            let mut vectors = transpose_blocks(
                simd,
                #[inline(always)]
                |row| Vector::<S, T>::read(simd, rows.add(row.min(self.rows - 1) * pitch).cast()),
            );
            unrolled!(lane < block_lanes::<T>() => vectors[lane] = self.sorted::<T>(vectors[lane].cast()).cast());
            unrolled!(block < S::BYTES / BLOCK => unrolled!(lane < block_lanes::<T>() => {
                let target = records.add((block * block_lanes::<T>() + lane) * self.group);
                ptr::copy_nonoverlapping(vectors[lane].lanes().as_ptr().cast::<u8>().add(block * BLOCK), target, BLOCK);
            }));
        }
    }
}
