//! The weighted sum of a window of floats, in a fixed order, with each product rounded before it is added.

use std::mem::MaybeUninit;

use super::Sweep;
use super::columns::{Scattered, add_columns};
use super::direct::{GROUP, Run, Windows};
use super::fold::{Fold, Order, is_odd};
use super::rolling::{Roller, float_sum_roller};
use super::source::Floats;
use super::staged::{Tap, Taps};
use crate::isa::{Simd, Vector, prefetch};

/// A plane of this many elements is over before the hardware would prefetch it.
const SMALL_PLANE: usize = 256;

#[derive(Clone, Copy)]
pub enum FloatWeights<'a> {
    /// One weight for every tap.
    Shared(&'a f32),
    /// `taps` weights for each channel.
    PerChannel { weights: &'a [f32], taps: usize },
}

pub struct FloatSum<'a> {
    pub weights: FloatWeights<'a>,
    /// Any but [`Order::Pairs`]. Two lists are summed apart, and then added.
    pub order: Order,
    pub bias: Option<&'a [f32]>,
}

#[derive(Clone, Copy)]
pub struct Channel {
    weights: *const f32,
    /// Makes every tap find a shared weight.
    index_mask: u32,
    bias: f32,
}

impl FloatSum<'_> {
    #[inline(always)]
    pub(super) fn bias(&self, channel: usize) -> f32 {
        self.bias.map_or(0.0, |bias| bias[channel])
    }

    /// A sum that starts at 0 is never -0, so an empty list or an absent bias changes nothing.
    #[inline(always)]
    fn total<S: Simd>(first: Vector<S, f32>, second: Vector<S, f32>, bias: Vector<S, f32>) -> Vector<S, f32> {
        first + second + bias
    }
}

/// # Safety
/// As for [`Fold::block`].
#[inline(always)]
unsafe fn sum<S: Simd, const N: usize>(
    simd: S,
    channel: Channel,
    taps: &[Tap],
    cells: *const f32,
) -> [Vector<S, f32>; N] {
    let mut sums = [Vector::zero(simd); N];
    for tap in taps {
        // SAFETY: the caller's promise; `begin` has checked that the channel has a weight for each tap.
        unsafe {
            let weight = Vector::splat(simd, *channel.weights.add((tap.weight & channel.index_mask) as usize));
            let cells = cells.add(tap.offset as usize);
            for part in 0..N {
                sums[part] = sums[part] + Vector::read(simd, cells.add(part * Vector::<S, f32>::LANES)) * weight;
            }
        }
    }
    sums
}

impl Fold for FloatSum<'_> {
    type Source = Floats;
    type Output = f32;
    type Accumulator = f32;
    type Plane<S: Simd> = Channel;
    const DIRECT_CYCLES: [usize; 2] = [4, 3];

    fn source(&self) -> Floats {
        Floats
    }

    fn order(&self) -> Order {
        self.order
    }

    fn varies_by_channel(&self) -> bool {
        self.bias.is_some() || matches!(self.weights, FloatWeights::PerChannel { .. })
    }

    fn rolling_tenths(&self) -> [usize; 3] {
        if self.varies_by_channel() { [0, 18, 3] } else { [0, 14, 2] }
    }

    fn roller<const K: usize, const STRIDE: usize>(&self, _: &Sweep) -> Option<Roller<Self>> {
        // The weights of a larger window crowd the registers, and a stack is faster.
        if const { K <= 5 } { Some(float_sum_roller::<K, STRIDE>) } else { None }
    }

    #[inline(always)]
    fn begin<S: Simd>(&self, _: S, channel: usize, listed: Taps, _: &mut [u32]) -> Channel {
        let (weights, index_mask) = match self.weights {
            FloatWeights::Shared(weight) => (&raw const *weight, 0),
            FloatWeights::PerChannel { weights, taps } => {
                (weights[channel * taps..][..listed.all.len()].as_ptr(), u32::MAX)
            }
        };
        Channel { weights, index_mask, bias: self.bias(channel) }
    }

    #[inline(always)]
    unsafe fn block<S: Simd, const N: usize>(
        &self,
        simd: S,
        channel: Channel,
        taps: Taps,
        cells: *const f32,
        results: *mut f32,
    ) {
        let (first, second) = taps.all.split_at(taps.first);
        // SAFETY: the caller's promise.
        unsafe {
            let (mut sums, second) =
                (sum::<S, N>(simd, channel, first, cells), sum::<S, N>(simd, channel, second, cells));
            for part in 0..N {
                sums[part] = Self::total(sums[part], second[part], Vector::splat(simd, channel.bias));
            }
            for part in 0..N {
                sums[part].write(results.add(part * Vector::<S, f32>::LANES));
            }
        }
    }

    /// The order forbids summing along a vector, so the products are transposed to give each plane a lane.
    #[inline(always)]
    fn reduce<S: Simd>(&self, simd: S, windows: &Windows<f32>, results: &mut [f32; GROUP]) {
        let (height, width, lanes) = (&windows.sweep.height, &windows.sweep.width, Vector::<S, f32>::LANES);
        let (alternates, mirrored) = (self.order == Order::EvenAndOdd, self.order == Order::Mirrored);
        let mut spare = [const { MaybeUninit::uninit() }; 2];
        let [input_spare, weight_spare] = &mut spare;
        let plane_len = height.input * width.input;
        let ahead = if plane_len <= SMALL_PLANE { GROUP * plane_len } else { 4 * GROUP };
        for first in (0..windows.planes).step_by(lanes) {
            let (starts, channels) = (&windows.starts[first..][..lanes], &windows.channels[first..][..lanes]);
            let mut weight_starts = [0; GROUP];
            if let FloatWeights::PerChannel { taps, .. } = self.weights {
                for plane in 0..lanes {
                    weight_starts[plane] = channels[plane] * taps;
                }
            }
            let last_weights = weight_starts.into_iter().fold(0, usize::max);
            let (mut even, mut odd) = (Vector::zero(simd), Vector::zero(simd));
            windows.for_each_run(
                mirrored,
                #[inline(always)]
                |run: Run| {
                    let starts_odd = alternates && is_odd(windows.sweep, run.row, run.column);
                    let (mut next, mut other) = if starts_odd { (odd, even) } else { (even, odd) };
                    for at in (0..run.length).step_by(lanes) {
                        let mut products = [Vector::zero(simd); GROUP];
                        let cells =
                            Scattered::new(windows.input, starts, starts[lanes - 1], run.element + at, input_spare);
                        for plane in 0..lanes {
                            prefetch(cells.start(plane).wrapping_add(ahead).cast());
                            products[plane] = cells.read(simd, plane);
                        }
                        match self.weights {
                            FloatWeights::Shared(&weight) => {
                                for plane in 0..lanes {
                                    products[plane] = products[plane] * Vector::splat(simd, weight);
                                }
                            }
                            FloatWeights::PerChannel { weights, taps } => {
                                let tap = run.row * width.kernel + run.column + at;
                                let tap = if mirrored { taps - 1 - tap } else { tap };
                                let weights =
                                    Scattered::new(weights, &weight_starts[..lanes], last_weights, tap, weight_spare);
                                for plane in 0..lanes {
                                    products[plane] = products[plane] * weights.read(simd, plane);
                                }
                            }
                        }
                        add_columns(simd, products, run.length - at, alternates, [&mut next, &mut other]);
                    }
                    (even, odd) = if starts_odd { (other, next) } else { (next, other) };
                },
            );
            let mut biases = [0.0; GROUP];
            for plane in 0..if self.bias.is_some() { lanes } else { 0 } {
                biases[plane] = self.bias(channels[plane]);
            }
            let sums = Self::total(even, odd, Vector::load(simd, &biases));
            sums.store(&mut results[first..]);
        }
    }
}
