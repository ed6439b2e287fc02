//! Shifting, rounding and clamping vectors of 32-bit sums.

use crate::isa::{Simd, Vector};
use crate::numeric::Saturation;

/// A [`Saturation`] laid out in registers.
///
/// Adding half before the shift could overflow, so this shifts by one bit less, and rounds on the last.
#[derive(Clone, Copy)]
pub struct Saturator<S: Simd> {
    first_shift: u32,
    /// 1 when rounding, and otherwise 0.
    last_shift: u32,
    signed: bool,
    /// The rounding's half; for unsigned bytes, also what moves them into the signed range.
    byte_addend: Vector<S, i16>,
    /// Moves unsigned bytes back.
    byte_flip: Vector<S, i8>,
}

impl<S: Simd> Saturator<S> {
    #[inline(always)]
    pub fn new(simd: S, Saturation { shift, round, signed }: Saturation) -> Self {
        let last_shift = u32::from(round && shift > 0);
        let offset: i16 = if signed { 0 } else { 128 };
        Self {
            first_shift: (shift - last_shift).min(31),
            last_shift,
            signed,
            byte_addend: Vector::splat(simd, last_shift as i16 - (offset << last_shift)),
            byte_flip: Vector::splat(simd, offset as i8),
        }
    }

    /// Shifted and rounded, but not yet clamped.
    #[inline(always)]
    pub fn shifted(self, sums: Vector<S, i32>) -> Vector<S, i32> {
        let doubled = sums >> self.first_shift;
        (doubled >> self.last_shift) + (doubled & Vector::splat(sums.simd(), self.last_shift as i32))
    }

    /// Bytes in the order of [`Vector::pack`]; `in_order::<4>` sorts them.
    #[inline(always)]
    pub fn packed_bytes(self, [a, b, c, d]: [Vector<S, i32>; 4]) -> Vector<S, i8> {
        self.rounded_words(a, b).pack::<i8>(self.rounded_words(c, d)) ^ self.byte_flip
    }

    /// 16-bit values in the order of [`Vector::pack`]; `in_order::<2>` sorts them.
    #[inline(always)]
    pub fn packed_words(self, [a, b]: [Vector<S, i32>; 2]) -> Vector<S, i16> {
        let (a, b) = (self.shifted(a), self.shifted(b));
        if self.signed { a.pack(b) } else { a.pack::<u16>(b).cast() }
    }

    /// What saturates here is far outside a byte's range either way, so rounding after narrowing is exact.
    #[inline(always)]
    fn rounded_words(self, a: Vector<S, i32>, b: Vector<S, i32>) -> Vector<S, i16> {
        (a >> self.first_shift).pack::<i16>(b >> self.first_shift).add_saturating(self.byte_addend) >> self.last_shift
    }
}
