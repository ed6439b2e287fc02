//! From the bytes of a residual to floats that count steps of the output.

use crate::isa::{Simd, Vector};
use crate::tensor::Encoding;

/// A byte in the lowest bits of this float is added to it exactly.
const BASE: f32 = (1 << 23) as f32;

#[derive(Clone, Copy, Debug, Default)]
pub struct Residual {
    /// The bits of [`BASE`], and the one that makes a signed byte unsigned.
    bits: u32,
    /// `BASE` plus the zero point after that.
    centre: f32,
    pub multiplier: f32,
}

impl Residual {
    pub fn new(residual: Encoding, output: Encoding) -> Self {
        let shift = -residual.values().start();
        let centre = BASE + (residual.zero_point + shift) as f32;
        Self { bits: BASE.to_bits() | shift as u32, centre, multiplier: residual.scale / output.scale }
    }

    /// `(byte - zero point) * multiplier`, from a byte in each lane.
    #[inline(always)]
    pub fn steps<S: Simd>(&self, bytes: Vector<S, u32>) -> Vector<S, f32> {
        let simd = bytes.simd();
        let raised = (bytes ^ Vector::splat(simd, self.bits)).cast();
        (raised - Vector::splat(simd, self.centre)) * Vector::splat(simd, self.multiplier)
    }
}
