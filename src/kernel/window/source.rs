//! How input elements become the cells that a fold reads.

use crate::isa::{Lane, Simd, Vector};

/// The input rows that make one staged row: several only for a source that [merges](Source::MERGES).
#[derive(Clone, Copy)]
pub struct Rows<T> {
    pub start: *const T,
    pub count: usize,
    pub pitch: usize,
    /// The end of the whole input.
    pub end: *const T,
}

impl<T: Lane> Rows<T> {
    /// As many elements as a vector of `Wide` has lanes.
    ///
    /// # Safety
    /// The row is inside the input. So are the elements, unless `NEAR_END`.
    #[inline(always)]
    unsafe fn read<S: Simd, Wide: Lane, const NEAR_END: bool>(self, simd: S, row: usize, at: usize) -> Vector<S, T> {
        let first = self.start.wrapping_add(row * self.pitch + at);
        // SAFETY: the caller's promise, or nothing is read past the end.
        unsafe {
            if NEAR_END {
                Vector::read_first(simd, first, self.end.addr().saturating_sub(first.addr()) / size_of::<T>())
            } else {
                Vector::read_for::<Wide>(simd, first)
            }
        }
    }
}

pub trait Source: Copy + Sync {
    type Element: Lane;
    type Cell: Lane;
    /// Only the largest cell of a window matters, so its rows may be merged as they are staged.
    const MERGES: bool = false;

    fn padding(self) -> Self::Cell {
        Self::Cell::default()
    }

    fn inserted(self) -> Self::Cell {
        Self::Cell::default()
    }

    /// Converts the first lanes.
    fn cells<S: Simd>(self, elements: Vector<S, Self::Element>) -> Vector<S, Self::Cell>;

    /// Makes the cells outside `mask` no greater than the padding.
    #[inline(always)]
    fn losing_outside<S: Simd>(cells: Vector<S, Self::Cell>, mask: Vector<S, Self::Cell>) -> Vector<S, Self::Cell> {
        cells & mask
    }

    /// `N` vectors of cells, from element `at` of the rows.
    ///
    /// # Safety
    /// The rows are inside the input. So are the elements, unless `NEAR_END`.
    #[inline(always)]
    unsafe fn read<S: Simd, const N: usize, const NEAR_END: bool>(
        self,
        simd: S,
        rows: Rows<Self::Element>,
        at: usize,
    ) -> [Vector<S, Self::Cell>; N] {
        let mut merged = [Vector::splat(simd, self.padding()); N];
        let mut row = 0;
        loop {
            for part in 0..N {
                let at = at + part * Vector::<S, Self::Cell>::LANES;
                // SAFETY: the caller's promise.
                let cells = self.cells(unsafe { rows.read::<S, Self::Cell, NEAR_END>(simd, row, at) });
                merged[part] = if Self::MERGES { cells.max(merged[part]) } else { cells };
            }
            row += 1;
            if !Self::MERGES || row == rows.count {
                return merged;
            }
        }
    }

    /// The even ones, and the odd ones, of two vectors of cells.
    ///
    /// # Safety
    /// As for [`Self::read`].
    #[inline(always)]
    unsafe fn read_phases<S: Simd, const NEAR_END: bool>(
        self,
        simd: S,
        rows: Rows<Self::Element>,
        at: usize,
    ) -> [Vector<S, Self::Cell>; 2] {
        // SAFETY: the caller's promise.
        let [low, high] = unsafe { self.read::<S, 2, NEAR_END>(simd, rows, at) };
        low.deinterleave(high)
    }
}

/// Floats to be summed.
#[derive(Clone, Copy)]
pub struct Floats;

impl Source for Floats {
    type Element = f32;
    type Cell = f32;

    #[inline(always)]
    fn cells<S: Simd>(self, elements: Vector<S, f32>) -> Vector<S, f32> {
        elements
    }
}

/// Floats to be compared. Inserted cells are 0.
#[derive(Clone, Copy)]
pub struct FloatOrder<const MERGES: bool = true> {
    /// No result is lower.
    pub padding: f32,
}

impl<const MERGES: bool> FloatOrder<MERGES> {
    /// As in bm_native_ref.
    pub const FINITE: Self = Self { padding: f32::MIN };
}

impl<const MERGES: bool> Source for FloatOrder<MERGES> {
    type Element = f32;
    type Cell = f32;
    const MERGES: bool = MERGES;

    #[inline(always)]
    fn padding(self) -> f32 {
        self.padding
    }

    /// All ones is a NaN.
    #[inline(always)]
    fn losing_outside<S: Simd>(cells: Vector<S, f32>, mask: Vector<S, f32>) -> Vector<S, f32> {
        cells | (mask ^ Vector::splat(cells.simd(), u32::MAX).cast())
    }

    #[inline(always)]
    fn cells<S: Simd>(self, elements: Vector<S, f32>) -> Vector<S, f32> {
        elements
    }
}

/// Bytes with the bits flipped that make the wanted one the largest as an unsigned number. Flipping again restores it.
#[derive(Clone, Copy)]
pub struct Ranked {
    flip: u8,
}

impl Ranked {
    pub fn new(signed: bool, smallest_wins: bool) -> Self {
        Self { flip: (if signed { 0x80 } else { 0 }) ^ (if smallest_wins { 0xFF } else { 0 }) }
    }
}

impl Source for Ranked {
    type Element = u8;
    type Cell = u8;
    const MERGES: bool = true;

    #[inline(always)]
    fn cells<S: Simd>(self, elements: Vector<S, u8>) -> Vector<S, u8> {
        elements ^ Vector::splat(elements.simd(), self.flip)
    }
}

/// Bytes less their zero point, which is thereby the value of the padding.
#[derive(Clone, Copy)]
pub struct Centred {
    /// Makes signed bytes unsigned.
    pub(super) flip: u8,
    /// The zero point after that.
    pub(super) centre: i16,
}

impl Centred {
    /// The zero point is in the range of the bytes.
    pub fn new(signed: bool, zero_point: i16) -> Self {
        let flip = if signed { 0x80 } else { 0 };
        Self { flip, centre: zero_point + i16::from(flip) }
    }
}

impl Source for Centred {
    type Element = u8;
    type Cell = i16;

    #[inline(always)]
    fn cells<S: Simd>(self, elements: Vector<S, u8>) -> Vector<S, i16> {
        let simd = elements.simd();
        (elements ^ Vector::splat(simd, self.flip)).widen::<i16>() - Vector::splat(simd, self.centre)
    }

    /// The halves of 16-bit lanes are the two phases, so nothing needs shuffling.
    #[inline(always)]
    unsafe fn read_phases<S: Simd, const NEAR_END: bool>(
        self,
        simd: S,
        rows: Rows<u8>,
        at: usize,
    ) -> [Vector<S, i16>; 2] {
        // SAFETY: the caller's promise.
        let bytes = unsafe { rows.read::<S, u8, NEAR_END>(simd, 0, at) };
        let (pairs, centre) =
            ((bytes ^ Vector::splat(simd, self.flip)).cast::<u16>(), Vector::splat(simd, self.centre));
        [(pairs & Vector::splat(simd, 0xFF)).cast() - centre, (pairs >> 8).cast() - centre]
    }
}
