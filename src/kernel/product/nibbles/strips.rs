//! Signed nibbles in *strips* of 8 columns, as `kernel_cblas.h` takes them.
//!
//! For every 64 of depth, a strip has 32 bytes of each column in turn: the first 32 elements are their high nibbles, and
//! the others their low ones. Both readers here flip each nibble's top bit, which adds 8 and makes it unsigned.

use std::ops::Range;

use super::run::{Totals, begin_run, end_run, nibbles};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::product::feed::Streamed;
use crate::kernel::product::tile::{MAX_WIDTH, Tile};
use crate::kernel::product::{Operands, Panels, Tiles};

pub const STRIP_COLUMNS: usize = 8;
/// The depth of one piece of a strip.
pub const STRIP_DEPTH: usize = 64;
const COLUMN_BYTES: usize = STRIP_DEPTH / 2;
const PIECE_BYTES: usize = STRIP_COLUMNS * COLUMN_BYTES;
const TOP_BITS: u32 = 0x8888_8888;

impl Panels {
    /// Strips of this whole depth, as panels whose step is a piece.
    #[inline]
    pub fn strips(start: *const u8, columns: usize, depth: usize) -> Self {
        let stride = depth / STRIP_DEPTH * PIECE_BYTES;
        let panel = Self::single(start, columns, COLUMN_BYTES, PIECE_BYTES);
        Self { width: STRIP_COLUMNS, stride, ..panel }
    }
}

/// Tiles that read strips in place. With more rows than these, packing pays.
pub(super) const fn tiles<M: Mac>() -> Tiles {
    const fn one_strip<M: Mac, const ROWS: usize>() -> [Option<Tile>; MAX_WIDTH] {
        [Some(sweep::<M, ROWS>), None, None, None]
    }
    let none = [None; MAX_WIDTH];
    let sizes = [one_strip::<M, 1>(), one_strip::<M, 2>(), one_strip::<M, 3>(), one_strip::<M, 4>(), none, none];
    Tiles::from_sizes(STRIP_COLUMNS, sizes)
}

unsafe fn sweep<M: Mac, const ROWS: usize>(operands: &mut Operands, columns: Range<usize>) {
    assert!(operands.group_stride == 4 && operands.segments == [0], "strips take contiguous rows");
    // SAFETY: the promises made to `Tiles::run`.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                for column in columns.step_by(STRIP_COLUMNS) {
                    tile::<M, ROWS>(M::Simd::assume(), operands, column);
                }
            },
        )
    }
}

/// Here the lanes run along the depth, and are added up at the end.
#[inline(always)]
unsafe fn tile<M: Mac, const ROWS: usize>(simd: M::Simd, operands: &Operands, column: usize) {
    let bytes = M::Simd::BYTES;
    // A vector holds several columns, or a column takes several vectors.
    let (columns_each, parts) = (bytes.div_ceil(COLUMN_BYTES), COLUMN_BYTES.div_ceil(bytes));
    // SAFETY: the promises made to `Tiles::run`; `rows` has `ROWS` entries, since that chose this tile.
    unsafe {
        let rows = operands.rows.as_ptr().cast::<[*const u8; ROWS]>().read();
        let mut totals: [[Totals<M>; STRIP_COLUMNS]; ROWS] = [[Vector::zero(simd); STRIP_COLUMNS]; ROWS];
        let strip = operands.right.column(column);
        for piece in 0..4 * operands.steps / STRIP_DEPTH {
            let right = strip.add(piece * PIECE_BYTES);
            Streamed::prefetch(right, PIECE_BYTES);
            for part in 0..parts {
                for index in 0..STRIP_COLUMNS / columns_each {
                    let packed = Groups::read(simd, right.add((index * parts + part) * bytes).cast());
                    let packed = packed ^ Vector::splat(simd, TOP_BITS);
                    for row in 0..ROWS {
                        let left = rows[row].add(piece * STRIP_DEPTH + part * bytes);
                        let mut sums = begin_run::<M>(totals[row][index]);
                        sums = M::accumulate(sums, for_each_column(simd, left), nibbles(packed, true));
                        sums = M::accumulate(sums, for_each_column(simd, left.add(32)), nibbles(packed, false));
                        totals[row][index] = end_run::<M>(totals[row][index], sums);
                    }
                }
            }
        }

        for row in 0..ROWS {
            let place = operands.sums.add(row * operands.sums_stride).cast::<i32>().add(column);
            let sums = &mut *place.cast::<[i32; STRIP_COLUMNS]>();
            let (row_totals, lanes) = (totals[row], bytes / 4 / columns_each);
            for index in 0..STRIP_COLUMNS {
                let lanes = &row_totals[index / columns_each].lanes()[index % columns_each * lanes..][..lanes];
                let total = lanes.iter().fold(0, |total: i32, &lane| total.wrapping_add(lane)) << 4;
                sums[index] = if operands.resume { sums[index].wrapping_add(total) } else { total };
            }
        }
    }
}

/// The left bytes that go with a vector of a strip.
///
/// # Safety
/// `source` must be readable for 32 bytes, or for a vector if that is less.
#[inline(always)]
unsafe fn for_each_column<S: Simd>(simd: S, source: *const u8) -> Groups<S> {
    // SAFETY: the caller's promise.
    unsafe {
        if S::BYTES > COLUMN_BYTES {
            let half = Groups::read_for::<u64>(simd, source.cast());
            half.join_lower_halves(half)
        } else {
            Groups::read(simd, source.cast())
        }
    }
}

/// Turns `depth` of each of the strips into panels of nibbles.
///
/// # Safety
/// `strips` must be readable, and `target` writable for as many columns rounded up to a whole vector.
pub unsafe fn pack_strips(strips: Panels, depth: usize, target: Panels) {
    with_simd!(|simd| {
        for column in (0..strips.columns).step_by(Groups::zero(simd).lanes().len()) {
            // SAFETY: the caller's promise.
            unsafe { pack_vector(simd, &strips, column, depth, target.column(column).cast_mut(), target.step) };
        }
    })
}

/// Packs one vector's worth of columns. Past the last strip, it repeats that one.
#[inline(always)]
unsafe fn pack_vector<S: Simd>(simd: S, strips: &Panels, column: usize, depth: usize, target: *mut u8, line: usize) {
    let first = strips.column(column);
    let second = if column + STRIP_COLUMNS < strips.columns { first.wrapping_add(strips.stride) } else { first };
    let (high_mask, top_bits) = (Groups::splat(simd, 0xF0F0_F0F0), Groups::splat(simd, TOP_BITS));
    for piece in 0..depth / STRIP_DEPTH {
        let mut words = [Groups::zero(simd); 8];
        for index in 0..8 {
            let strip = if index * S::BYTES < PIECE_BYTES { first } else { second };
            let source = strip.wrapping_add(piece * PIECE_BYTES + index * S::BYTES % PIECE_BYTES);
            // SAFETY: the caller vouches for the strips.
            words[index] = unsafe { Groups::read(simd, source.cast()) };
        }
        // Each vector now gets the same word of every column.
        let words = deal(deal(deal(words)));
        for pair in 0..4 {
            let (even, odd) = (words[2 * pair], words[2 * pair + 1]);
            let (early, late) = (nibbles(even, true) | odd & high_mask, nibbles(even, false) | odd << 4 & high_mask);
            // SAFETY: the caller vouches for the target.
            unsafe {
                (early ^ top_bits).write(target.add((8 * piece + pair) * line).cast());
                (late ^ top_bits).write(target.add((8 * piece + pair + 4) * line).cast());
            }
        }
    }
}

/// The even lanes of all eight, and then the odd ones.
#[inline(always)]
fn deal<S: Simd>(vectors: [Groups<S>; 8]) -> [Groups<S>; 8] {
    let mut dealt = vectors;
    for pair in 0..4 {
        [dealt[pair], dealt[pair + 4]] = vectors[2 * pair].deinterleave(vectors[2 * pair + 1]);
    }
    dealt
}
