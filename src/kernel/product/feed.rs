//! How the right operand gets from memory into a tile's registers.

use std::marker::PhantomData;

use super::Panels;
use super::pack_panels::{interleave_rows, zip_byte_rows};
use crate::isa::mac::Groups;
use crate::isa::{Lane, Simd, Vector, prefetch};
use crate::kernel::convert::Half;

pub trait Feed: 'static {
    /// How many groups of the left operand one step takes.
    const PARTS: usize = 1;
    /// The only tile width, in vectors, that it serves, if there is just one. Masks lift this for a ragged feed.
    const ONLY_WIDTH: Option<usize> = None;
    /// Whether, given masks, it stops at the last column.
    const RAGGED: bool = false;
    /// Whether it asks for its own memory beforehand.
    const PREFETCHES: bool = false;
    /// Whether the columns of the widest tile come in an order that needs [`unscramble`]. For integers only.
    const SCRAMBLES: bool = false;

    /// One part of the step at `source`.
    ///
    /// # Safety
    /// `source` must be a step of `panels` with `WIDTH` vectors of columns. Its `columns` count from the tile's first.
    unsafe fn read<S: Simd, const WIDTH: usize>(
        simd: S,
        source: *const u8,
        panels: &Panels,
        part: usize,
    ) -> [Groups<S>; WIDTH];
}

/// Memory holds just what the registers need.
pub struct Plain;

impl Feed for Plain {
    #[inline(always)]
    unsafe fn read<S: Simd, const WIDTH: usize>(
        simd: S,
        source: *const u8,
        _: &Panels,
        _: usize,
    ) -> [Groups<S>; WIDTH] {
        let mut vectors = [Vector::zero(simd); WIDTH];
        for index in 0..WIDTH {
            // SAFETY: the caller's promise.
            vectors[index] = unsafe { Vector::read(simd, source.add(index * S::BYTES).cast()) };
        }
        vectors
    }
}

/// As [`Plain`], for rows that lie anywhere. A step of the one panel is the address where its row ends.
pub struct Listed;

impl Feed for Listed {
    #[inline(always)]
    unsafe fn read<S: Simd, const WIDTH: usize>(
        simd: S,
        source: *const u8,
        panels: &Panels,
        part: usize,
    ) -> [Groups<S>; WIDTH] {
        // SAFETY: the caller's promise.
        unsafe { Plain::read(simd, source.cast::<*const u8>().read().sub(4 * panels.columns), panels, part) }
    }
}

/// As [`Plain`], for weights that come from far away: few rows wait for nothing else.
pub struct Streamed;

impl Streamed {
    /// Asks for every cache line of `bytes`, some way ahead. Asking for only some of them is slower than for none.
    #[inline(always)]
    pub fn prefetch(source: *const u8, bytes: usize) {
        const DISTANCE: usize = 6144;
        for line in 0..bytes.div_ceil(64) {
            prefetch(source.wrapping_add(64 * line + DISTANCE));
        }
    }

    /// Asks for one line of a page much further on, so that its address is translated before the stream gets there.
    #[inline(always)]
    pub fn prefetch_page(source: *const u8) {
        prefetch(source.wrapping_add(32 << 10).map_addr(|address| address & !4095));
    }
}

impl Feed for Streamed {
    const PREFETCHES: bool = true;

    #[inline(always)]
    unsafe fn read<S: Simd, const WIDTH: usize>(
        simd: S,
        source: *const u8,
        panels: &Panels,
        part: usize,
    ) -> [Groups<S>; WIDTH] {
        Self::prefetch(source, WIDTH * S::BYTES);
        // SAFETY: the caller's promise.
        unsafe { Plain::read(simd, source, panels, part) }
    }
}

/// A step is a row of an ordinary matrix of f32.
pub struct FloatRows;

impl Feed for FloatRows {
    const RAGGED: bool = true;

    #[inline(always)]
    unsafe fn read<S: Simd, const WIDTH: usize>(
        simd: S,
        source: *const u8,
        panels: &Panels,
        _: usize,
    ) -> [Groups<S>; WIDTH] {
        let mut vectors = [Vector::zero(simd); WIDTH];
        for index in 0..WIDTH {
            // SAFETY: the caller's promise.
            vectors[index] = unsafe { read_row::<S, u32, WIDTH>(simd, source, panels, index, 1) };
        }
        vectors
    }
}

/// The elements of one row for `count` vectors of columns, from the vector `first` of a tile.
#[inline(always)]
unsafe fn read_row<S: Simd, T: Lane, const WIDTH: usize>(
    simd: S,
    row: *const u8,
    panels: &Panels,
    first: usize,
    count: usize,
) -> Vector<S, T> {
    let lanes = Groups::<S>::LANES;
    // SAFETY: the caller vouches for the row, up to the last column.
    unsafe {
        let source = row.cast::<T>().add(first * lanes);
        if S::MASKS && first + count == WIDTH {
            Vector::read_masked(simd, source, (panels.columns - first * lanes).min(count * lanes))
        } else if count == 1 {
            Vector::read_for::<u32>(simd, source)
        } else {
            Vector::read(simd, source)
        }
    }
}

/// A step is four rows of an ordinary matrix of bytes.
pub struct ByteRows;

impl Feed for ByteRows {
    const ONLY_WIDTH: Option<usize> = Some(4);
    const RAGGED: bool = true;
    const SCRAMBLES: bool = true;

    #[inline(always)]
    unsafe fn read<S: Simd, const WIDTH: usize>(
        simd: S,
        source: *const u8,
        panels: &Panels,
        _: usize,
    ) -> [Groups<S>; WIDTH] {
        let mut rows = [Vector::splat(simd, if panels.flipped { 0x8080_8080 } else { 0 }); 4];
        for index in 0..4 {
            // SAFETY: the caller's promise: four vectors of columns are one vector of bytes in each row.
            let row =
                unsafe { read_row::<S, u8, WIDTH>(simd, source.add(index * (panels.step / 4)), panels, 0, WIDTH) };
            rows[index] = rows[index] ^ row.cast();
        }
        let mut vectors = [rows[0]; WIDTH];
        vectors.copy_from_slice(&if WIDTH == 4 { zip_byte_rows(rows) } else { interleave_rows(rows, 4) }[..WIDTH]);
        vectors
    }
}

/// Sorts the sums of four vectors that [`zip_byte_rows`] made: once for a tile is cheaper than at each step.
#[inline(always)]
pub fn unscramble<S: Simd, T: Lane, const WIDTH: usize>(mut sums: [Vector<S, T>; WIDTH]) -> [Vector<S, T>; WIDTH] {
    if let [a, b, c, d] = &mut sums[..] {
        if S::BYTES == 64 {
            let ([ac, ca], [bd, db]) = (a.zip_blocks(*c), b.zip_blocks(*d));
            ([*a, *b], [*c, *d]) = (ac.zip_blocks(bd), ca.zip_blocks(db));
        } else if S::BYTES == 32 {
            ([*a, *c], [*b, *d]) = (a.zip_blocks(*b), c.zip_blocks(*d));
        }
    }
    sums
}

/// A step is two rows of an ordinary matrix of 16-bit elements.
pub struct PairRows;

impl Feed for PairRows {
    const RAGGED: bool = true;

    #[inline(always)]
    unsafe fn read<S: Simd, const WIDTH: usize>(
        simd: S,
        source: *const u8,
        panels: &Panels,
        _: usize,
    ) -> [Groups<S>; WIDTH] {
        let mut vectors = [Vector::zero(simd); WIDTH];
        for pair in 0..WIDTH.div_ceil(2) {
            let count = (WIDTH - 2 * pair).min(2);
            let mut rows = [Vector::zero(simd); 4];
            for row in 0..2 {
                // SAFETY: the caller's promise: two vectors of columns are one vector of elements in each row.
                rows[row] = unsafe {
                    read_row::<S, u16, WIDTH>(simd, source.add(row * (panels.step / 2)), panels, 2 * pair, count)
                }
                .cast();
            }
            vectors[2 * pair..][..count].copy_from_slice(&interleave_rows(rows, 2)[..count]);
        }
        vectors
    }
}

/// A step is two rows of f16 or bf16, which stay narrow until they reach a register.
pub struct HalfRows<H>(PhantomData<H>);

impl<H: Half> Feed for HalfRows<H> {
    const PARTS: usize = 2;
    const RAGGED: bool = true;

    #[inline(always)]
    unsafe fn read<S: Simd, const WIDTH: usize>(
        simd: S,
        source: *const u8,
        panels: &Panels,
        part: usize,
    ) -> [Groups<S>; WIDTH] {
        let mut vectors = [Vector::zero(simd); WIDTH];
        for index in 0..WIDTH {
            // SAFETY: the caller's promise.
            vectors[index] = H::widen(unsafe {
                read_row::<S, u16, WIDTH>(simd, source.add(part * (panels.step / 2)), panels, index, 1)
            })
            .cast();
        }
        vectors
    }
}

/// Splits the signed bytes of another feed into i16: first the even ones, then the odd ones.
pub struct EvenOdd<F>(PhantomData<F>);

impl<F: Feed> Feed for EvenOdd<F> {
    const PARTS: usize = 2 * F::PARTS;
    const ONLY_WIDTH: Option<usize> = F::ONLY_WIDTH;
    const RAGGED: bool = F::RAGGED;
    const PREFETCHES: bool = F::PREFETCHES;
    const SCRAMBLES: bool = F::SCRAMBLES;

    #[inline(always)]
    unsafe fn read<S: Simd, const WIDTH: usize>(
        simd: S,
        source: *const u8,
        panels: &Panels,
        part: usize,
    ) -> [Groups<S>; WIDTH] {
        // SAFETY: the caller's promise.
        let mut vectors = unsafe { F::read::<S, WIDTH>(simd, source, panels, part / 2) };
        for index in 0..WIDTH {
            let pairs = vectors[index].cast::<i16>();
            vectors[index] = (if part.is_multiple_of(2) { pairs << 8 } else { pairs } >> 8).cast();
        }
        vectors
    }
}
