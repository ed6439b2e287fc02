//! From the bytes of a residual to floats that count steps of the output.

use crate::isa::{Simd, Vector};
use crate::tensor::Encoding;

/// The upper half of 2^23 as a float. Any lower half is added to that exactly.
const EXPONENT: u16 = 0x4B00;

#[derive(Clone, Copy, Debug, Default)]
pub struct Residual {
    /// Makes four signed bytes unsigned.
    flip: u32,
    /// 2^23 plus the zero point after that.
    centre: f32,
    pub multiplier: f32,
}

impl Residual {
    pub fn new(residual: Encoding, output: Encoding) -> Self {
        let shift = -residual.values().start();
        let centre = ((1 << 23) + residual.zero_point + shift) as f32;
        Self { flip: shift as u32 * 0x0101_0101, centre, multiplier: residual.scale / output.scale }
    }

    /// `(byte - zero point) * multiplier`, in order.
    #[inline(always)]
    pub fn steps<S: Simd>(&self, bytes: Vector<S, u8>) -> [Vector<S, f32>; 4] {
        let simd = bytes.simd();
        let (bytes, zero) = ((bytes ^ Vector::splat(simd, self.flip).cast()).dealt::<4>(), Vector::zero(simd));
        let (low, high) = (bytes.zip_low(zero).cast::<u16>(), bytes.zip_high(zero).cast::<u16>());
        let exponent = Vector::splat(simd, EXPONENT);
        let floats = [low.zip_low(exponent), low.zip_high(exponent), high.zip_low(exponent), high.zip_high(exponent)];
        let mut steps = [Vector::splat(simd, self.multiplier); 4];
        for part in 0..4 {
            steps[part] = (floats[part].cast() - Vector::splat(simd, self.centre)) * steps[part];
        }
        steps
    }
}
