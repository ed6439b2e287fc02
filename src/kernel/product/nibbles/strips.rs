//! Signed nibbles in *strips* of 8 columns, as `kernel_cblas.h` takes them.
//!
//! For every 64 of depth, a strip has 32 bytes of each column in turn: the first 32 elements are their high nibbles, and
//! the others their low ones. Both readers here flip each nibble's top bit, which adds 8 and makes it unsigned.

use std::ops::Range;

use super::run::{RUN_LINES, RunSums, Totals, begin_run, end_run, has_short_sums, is_never, nibbles};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector, opaque, with_simd};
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

/// Tiles that read strips in place. Their lanes run along the depth, and are added up at the end.
pub(super) const fn tiles<M: Mac>() -> Tiles {
    const fn one_strip<M: Mac, const ROWS: usize>() -> [Option<Tile>; MAX_WIDTH] {
        // The sums leave six registers for the operands, the masks and a product.
        let tile: Tile = match (M::Simd::REGISTERS - 6) / ROWS {
            8.. if M::Simd::BYTES <= COLUMN_BYTES => sweep::<M, ROWS, 8>,
            4.. => sweep::<M, ROWS, 4>,
            _ => sweep::<M, ROWS, 2>,
        };
        [Some(tile), None, None, None]
    }
    let sizes = [
        one_strip::<M, 1>(),
        one_strip::<M, 2>(),
        one_strip::<M, 3>(),
        one_strip::<M, 4>(),
        one_strip::<M, 5>(),
        one_strip::<M, 6>(),
    ];
    Tiles::from_sizes(STRIP_COLUMNS, sizes)
}

/// A vector holds several columns of a piece, or a column takes several vectors.
const fn columns_and_parts<S: Simd>() -> (usize, usize) {
    (S::BYTES.div_ceil(COLUMN_BYTES), COLUMN_BYTES.div_ceil(S::BYTES))
}

unsafe fn sweep<M: Mac, const ROWS: usize, const WIDTH: usize>(operands: &mut Operands, columns: Range<usize>) {
    assert!(operands.group_stride == 4 && operands.segments == [0], "strips take contiguous rows");
    // SAFETY: the promises made to `Tiles::run`.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                for column in columns.step_by(WIDTH * columns_and_parts::<M::Simd>().0) {
                    tile::<M, ROWS, WIDTH>(M::Simd::assume(), operands, column);
                }
            },
        )
    }
}

#[inline(always)]
unsafe fn tile<M: Mac, const ROWS: usize, const WIDTH: usize>(simd: M::Simd, operands: &mut Operands, column: usize) {
    let (bytes, (columns_each, parts)) = (M::Simd::BYTES, columns_and_parts::<M::Simd>());
    // SAFETY: the promises made to `Tiles::run`; `rows` has `ROWS` entries, since that chose this tile.
    unsafe {
        let (rows, strip) = (operands.rows.as_ptr().cast::<[*const u8; ROWS]>().read(), operands.right.column(column));
        let mut totals: [[Totals<M>; WIDTH]; ROWS] = [[Vector::zero(simd); WIDTH]; ROWS];
        // A turn is two steps, as a line of a panel is.
        let (mut turn, turns) = (0, 4 * operands.steps / STRIP_DEPTH * parts);
        while turn < turns {
            let end = if has_short_sums::<M>() { turns.min(turn + RUN_LINES) } else { turns };
            let mut sums = [[Vector::zero(simd); WIDTH]; ROWS];
            for row in 0..ROWS {
                for vector in 0..WIDTH {
                    sums[row][vector] = begin_run::<M>(totals[row][vector]);
                }
            }
            loop {
                let (piece, within) = (turn / parts, turn % parts * bytes);
                let (mut right, offset) = (strip.add(piece * PIECE_BYTES + within), piece * STRIP_DEPTH + within);
                Streamed::prefetch(right, WIDTH * parts * bytes);
                Streamed::prefetch_page(right);
                add_step::<M, ROWS, WIDTH, true>(&mut sums, &rows, offset, right);
                if has_short_sums::<M>() && is_never(turn) {
                    break;
                }
                // A large tile has no registers to keep the bytes in.
                if const { (ROWS + 2) * WIDTH + 3 > M::Simd::REGISTERS } {
                    right = right.map_addr(opaque);
                }
                add_step::<M, ROWS, WIDTH, false>(&mut sums, &rows, offset + STRIP_DEPTH / 2, right);
                turn = opaque(turn + 1);
                if turn == end {
                    break;
                }
            }
            for row in 0..ROWS {
                for vector in 0..WIDTH {
                    totals[row][vector] = end_run::<M>(totals[row][vector], sums[row][vector]);
                }
            }
        }

        let Operands { sums, sums_stride, resume, .. } = *operands;
        for row in 0..ROWS {
            for first in (0..WIDTH).step_by(4) {
                let place = sums.add(row * sums_stride).cast::<i32>().add(column + first * columns_each);
                let count = WIDTH.min(4) * columns_each;
                let old = if resume { Vector::read_first(simd, place, count) } else { Vector::zero(simd) };
                let [a, b] = [totals[row][first], totals[row][first + 1]];
                let [c, d] = [totals[row][(first + 2) % WIDTH], totals[row][(first + 3) % WIDTH]];
                (old + (column_totals([a, b, c, d]) << 4)).write_first(place, count);
            }
        }
    }
}

/// Adds the products of the high or the low nibbles at `right`.
///
/// # Safety
/// The CPU must have the instruction, and the rows and the piece must be readable.
#[inline(always)]
unsafe fn add_step<M: Mac, const ROWS: usize, const WIDTH: usize, const HIGH: bool>(
    sums: &mut [[RunSums<M>; WIDTH]; ROWS],
    rows: &[*const u8; ROWS],
    offset: usize,
    right: *const u8,
) {
    let (simd, spacing) = (sums[0][0].simd(), M::Simd::BYTES.max(COLUMN_BYTES));
    // SAFETY: the caller's promise.
    unsafe {
        let mut weights = [Vector::zero(simd); WIDTH];
        for vector in 0..WIDTH {
            let packed = Groups::read(simd, right.add(vector * spacing).cast());
            weights[vector] = nibbles(packed ^ Vector::splat(simd, TOP_BITS), HIGH);
        }
        for row in 0..ROWS {
            let left = for_each_column(simd, rows[row].add(offset));
            for vector in 0..WIDTH {
                sums[row][vector] = M::accumulate(sums[row][vector], left, weights[vector]);
            }
        }
    }
}

/// Adds up the lanes of each column in four vectors. The results are the first lanes.
#[inline(always)]
fn column_totals<S: Simd>([a, b, c, d]: [Vector<S, i32>; 4]) -> Vector<S, i32> {
    let (ab, cd) = (a.unzip_even(b) + a.unzip_odd(b), c.unzip_even(d) + c.unzip_odd(d));
    // Each block of 16 bytes now has its own total from each of the four, and a column has one block or two.
    let blocks = ab.unzip_even(cd) + ab.unzip_odd(cd);
    let firsts: &[u32; 16] = match S::BYTES {
        64 => &[0, 8, 1, 9, 2, 10, 3, 11, 0, 0, 0, 0, 0, 0, 0, 0],
        32 => &[0, 1, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
        _ => return blocks,
    };
    let firsts = Groups::load(a.simd(), firsts);
    blocks.permute(firsts) + blocks.permute(firsts + Vector::splat(a.simd(), 4))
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
