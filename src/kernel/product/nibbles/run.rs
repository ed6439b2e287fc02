//! The loop that every tile of nibbles repeats.

use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector, opaque};

/// The depth whose products are sure to fit 16-bit sums: 16 of them, each at most 15 * 128.
pub const RUN: usize = 32;
/// The lines of a panel that a run takes.
pub const RUN_LINES: usize = RUN / 8;

pub(super) type Totals<M> = Vector<<M as Mac>::Simd, i32>;
pub(super) type RunSums<M> = Vector<<M as Mac>::Simd, <M as Mac>::Sum>;

/// The low or the high nibble of each byte.
#[inline(always)]
pub(super) fn nibbles<S: Simd>(bytes: Groups<S>, high: bool) -> Groups<S> {
    if high { (bytes.cast::<u8>() >> 4).cast() } else { bytes & Vector::splat(bytes.simd(), 0x0F0F_0F0F) }
}

pub(super) const fn has_short_sums<M: Mac>() -> bool {
    size_of::<M::Sum>() == 2
}

/// False for a loop's count, though the compiler cannot tell. Short sums are plain additions, which it would reorder across
/// steps until the products no longer fit the registers; an exit between the steps stops that.
#[inline(always)]
pub(super) fn is_never(count: usize) -> bool {
    opaque(count) == usize::MAX
}

/// What the products of a [`RUN`] are added to: the totals themselves, unless the instruction's sums have 16 bits.
#[inline(always)]
pub(super) fn begin_run<M: Mac>(totals: Totals<M>) -> RunSums<M> {
    if has_short_sums::<M>() { Vector::zero(totals.simd()) } else { totals.cast() }
}

#[inline(always)]
pub(super) fn end_run<M: Mac>(totals: Totals<M>, sums: RunSums<M>) -> Totals<M> {
    if has_short_sums::<M>() {
        totals + sums.cast::<i16>().dot_pairs(Vector::splat(totals.simd(), 1))
    } else {
        sums.cast()
    }
}

/// Adds the products of one [`RUN`] to `totals`. Its lines start at `right`, `line_bytes` apart. Each step takes a group
/// from each of the `rows`, at the offset that `next_offset` gives. `each_line` is for prefetching.
///
/// # Safety
/// The CPU must have the instruction, and the rows and the lines must be readable.
#[inline(always)]
pub(super) unsafe fn add_run<M: Mac, const ROWS: usize, const WIDTH: usize>(
    totals: &mut [[Totals<M>; WIDTH]; ROWS],
    rows: [*const u8; ROWS],
    mut next_offset: impl FnMut() -> usize,
    (mut right, line_bytes): (*const u8, usize),
    mut each_line: impl FnMut(),
) {
    let simd = totals[0][0].simd();
    // A small tile would wait for its own last result, so the high nibbles go to a second set of sums.
    let alternate = const { ROWS * WIDTH < M::CHAINS };
    let mut sums = [[[Vector::zero(simd); WIDTH]; ROWS]; 2];
    for row in 0..ROWS {
        for vector in 0..WIDTH {
            sums[0][row][vector] = begin_run::<M>(totals[row][vector]);
        }
    }
    let lines = if has_short_sums::<M>() { opaque(RUN_LINES) } else { RUN_LINES };
    let mut line = 0;
    loop {
        macro_rules! step {
            ($half:literal) => {
                let mut weights = [Vector::zero(simd); WIDTH];
                for vector in 0..WIDTH {
                    // SAFETY: the caller's promise.
                    let packed = unsafe { Groups::read(simd, right.add(vector * M::Simd::BYTES).cast()) };
                    weights[vector] = nibbles(packed, $half == 1);
                }
                let (sums, offset) = (&mut sums[if alternate { $half } else { 0 }], next_offset());
                for row in 0..ROWS {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let left = M::read_left(simd, rows[row].add(offset));
                        for vector in 0..WIDTH {
                            sums[row][vector] = M::accumulate(sums[row][vector], left, weights[vector]);
                        }
                    }
                }
            };
        }
        step!(0);
        if has_short_sums::<M>() && is_never(line) {
            break;
        }
        // A large tile has no registers to keep the line in.
        if const { (ROWS + 2) * WIDTH + 2 + M::TEMPORARIES > M::Simd::REGISTERS } {
            right = right.map_addr(opaque);
        }
        step!(1);
        each_line();
        (right, line) = (right.wrapping_add(line_bytes), line + 1);
        if line == lines {
            break;
        }
    }
    for row in 0..ROWS {
        for vector in 0..WIDTH {
            let [first, second] = [sums[0][row][vector], sums[1][row][vector]];
            totals[row][vector] = end_run::<M>(totals[row][vector], if alternate { first + second } else { first });
        }
    }
}
