//! Rolls a [`FloatSum`].

use super::spread::{gathered, spread_masks, spread_row};
use super::strip::{Roll, roll_strips};
use super::{Job, Table};
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::window::float_sum::{FloatSum, FloatWeights};
use crate::kernel::window::fold::Order;

pub fn float_sum_roller<'a, const K: usize, const STRIDE: usize>(sum: &FloatSum<'a>, job: &mut Job<FloatSum<'a>>) {
    let repeated;
    let weights = match sum.weights {
        FloatWeights::PerChannel { weights, .. } => Table { values: weights, step: K * K },
        FloatWeights::Shared(&weight) => {
            repeated = [[weight; K]; K];
            Table { values: repeated.as_flattened(), step: 0 }
        }
    };
    let bias = sum.bias.map_or(Table { values: &[0.0], step: 0 }, |values| Table { values, step: 1 });
    let mirrored = sum.order == Order::Mirrored;
    macro_rules! roll {
        ($sums:literal, $shared:literal, $mirrored:expr) => {
            with_simd!(|simd| {
                roll_strips::<_, _, _, K, STRIDE>(
                    simd,
                    Sums::<$sums, $shared> { weights, bias, mirrored: $mirrored },
                    job,
                )
            })
        };
    }
    match (sum.order, sum.weights) {
        (Order::EvenAndOdd, FloatWeights::Shared(_)) => roll!(2, true, false),
        (Order::EvenAndOdd, _) => roll!(2, false, false),
        _ => roll!(1, false, mirrored),
    }
}

/// The taps take turns among `SUMS` running sums. If they have one `SHARED` weight, each cell is multiplied only once.
struct Sums<'a, const SUMS: usize, const SHARED: bool> {
    weights: Table<'a, f32>,
    bias: Table<'a, f32>,
    mirrored: bool,
}

impl<S: Simd, const K: usize, const STRIDE: usize, const SUMS: usize, const SHARED: bool> Roll<S, K, STRIDE>
    for Sums<'_, SUMS, SHARED>
{
    type Element = f32;
    type Output = f32;
    const LANES: usize = Vector::<S, f32>::LANES;
    type Strip = [Vector<S, f32>; K];
    /// The weights, and the bias.
    type Plane = ([[Vector<S, f32>; K]; K], Vector<S, f32>);
    type Row = [Vector<S, f32>; K];
    type Partial = [Vector<S, f32>; SUMS];

    #[inline(always)]
    fn padding(&self, simd: S) -> Vector<S, f32> {
        Vector::zero(simd)
    }

    #[inline(always)]
    fn strip(&self, simd: S, first: isize, width: usize) -> Self::Strip {
        spread_masks::<S, f32, K, STRIDE>(simd, first, width)
    }

    #[inline(always)]
    fn plane(&self, simd: S, channel: usize) -> (Self::Plane, Self::Partial) {
        let (weights, mut splats) = (self.weights.of(channel, K * K), [[Vector::zero(simd); K]; K]);
        for row in 0..K {
            for column in 0..K {
                let tap = if SHARED { 0 } else { row * K + column };
                splats[row][column] = Vector::splat(simd, weights[if self.mirrored { K * K - 1 - tap } else { tap }]);
            }
        }
        ((splats, Vector::splat(simd, self.bias.of(channel, 1)[0])), [Vector::zero(simd); SUMS])
    }

    #[inline(always)]
    unsafe fn read(&self, simd: S, masks: &Self::Strip, source: *const f32) -> Self::Row {
        // SAFETY: the caller's promise.
        let mut cells = unsafe { spread_row::<S, f32, K, STRIDE>(simd, source) };
        for column in 0..K {
            cells[column] = cells[column] & masks[column];
        }
        cells
    }

    #[inline(always)]
    fn take((weights, _): &Self::Plane, kernel_row: usize, mut sums: Self::Partial, cells: Self::Row) -> Self::Partial {
        for column in 0..K {
            let (tap, product) = (kernel_row * K + column, cells[column] * weights[kernel_row][column]);
            // Adding to 0 would change only the sign of a zero, and the bias sees to that.
            sums[tap % SUMS] = if tap < SUMS { product } else { sums[tap % SUMS] + product };
        }
        sums
    }

    #[inline(always)]
    fn finish((_, bias): &Self::Plane, sums: Self::Partial) -> Vector<S, f32> {
        gathered::<S, f32, STRIDE>(if SUMS == 1 { sums[0] } else { sums[0] + sums[SUMS - 1] }) + *bias
    }
}
