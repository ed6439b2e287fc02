//! From floats to the bytes of a quantised tensor.

use crate::isa::{Simd, Vector};
use crate::kernel::unrolling::rarely;
use crate::tensor::Encoding;

/// Rounds to nearest with ties to even, adds a zero point, and clamps.
///
/// It works on unsigned bytes, and flips the top bits last for signed ones. Its fields fill 32 bits, which is the smallest
/// size that x86 broadcasts with a plain load.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rounding {
    zero_points: u32,
    lowest: u32,
    highest: u32,
    flip: u32,
    /// Whether the last three change anything.
    trims: bool,
}

impl Rounding {
    /// Any value beyond this, either way, is clamped whatever the zero point.
    pub const FAR: f32 = 1024.0;

    /// For the whole range of the bytes.
    #[inline]
    pub fn new(encoding: Encoding) -> Self {
        Self::clamped(encoding, [f32::NEG_INFINITY, f32::INFINITY])
    }

    /// The real values in `range` are quantised to bound the bytes.
    #[inline]
    pub fn clamped(encoding: Encoding, range: [f32; 2]) -> Self {
        let shift = -encoding.values().start();
        let zero_point = encoding.zero_point + shift;
        let quantised = |value: f32| ((value / encoding.scale).round_ties_even() + zero_point as f32) as u8;
        let [lowest, highest] = range.map(|value| u32::from(quantised(value)));
        Self {
            zero_points: zero_point as u32 * 0x1_0001,
            lowest: lowest * 0x0101_0101,
            highest: highest * 0x0101_0101,
            flip: shift as u32 * 0x0101_0101,
            trims: (shift, lowest, highest) != (0, 0, 255),
        }
    }

    /// Bytes in the order of [`Vector::pack`], from up to four vectors of values that are below 2^31 and not NaN.
    #[inline(always)]
    pub fn packed_bytes<S: Simd, const WIDTH: usize>(&self, values: [Vector<S, f32>; WIDTH]) -> Vector<S, u8> {
        self.packed_rows([values])[0]
    }

    /// The same for each row of a tile.
    #[inline(always)]
    pub fn packed_rows<S: Simd, const ROWS: usize, const WIDTH: usize>(
        &self,
        values: [[Vector<S, f32>; WIDTH]; ROWS],
    ) -> [Vector<S, u8>; ROWS] {
        let simd = values[0][0].simd();
        let mut bytes = [Vector::zero(simd); ROWS];
        for row in 0..ROWS {
            let low = self.words(values[row][0], values[row][1 % WIDTH]);
            let high = if WIDTH > 2 { self.words(values[row][2 % WIDTH], values[row][WIDTH - 1]) } else { low };
            bytes[row] = low.pack(high);
        }
        if rarely(self.trims) {
            let (lowest, highest) = (Vector::splat(simd, self.lowest).cast(), Vector::splat(simd, self.highest).cast());
            for row in 0..ROWS {
                bytes[row] = bytes[row].max(lowest).min(highest) ^ Vector::splat(simd, self.flip).cast();
            }
        }
        bytes
    }

    #[inline(always)]
    fn words<S: Simd>(&self, a: Vector<S, f32>, b: Vector<S, f32>) -> Vector<S, i16> {
        a.round_to_i32().pack::<i16>(b.round_to_i32()).add_saturating(Vector::splat(a.simd(), self.zero_points).cast())
    }
}
