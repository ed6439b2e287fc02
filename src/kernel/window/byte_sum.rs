//! The weighted sum of a window of bytes, exact in 32 bits, and then narrowed.

use super::Sweep;
use super::direct::{GROUP, Run, Windows, combine_each};
use super::fold::{Fold, Order};
use super::rolling::{Roller, byte_sum_roller};
use super::source::{Centred, Source};
use super::staged::Taps;
use crate::isa::{Simd, Vector};
use crate::kernel::saturator::Saturator;
use crate::numeric::Saturation;

#[derive(Clone, Copy)]
pub enum ByteWeights<'a> {
    /// One weight for every tap.
    Shared(u8),
    /// `taps` weights for each channel.
    PerChannel { weights: &'a [i8], taps: usize },
}

/// Turns the sums of a channel into bytes.
pub trait Narrow: Copy + Sync {
    type Channel<S: Simd>: Copy;

    fn varies_by_channel(&self) -> bool;

    /// What the sums start from, and what [`Self::packed_bytes`] needs.
    fn channel<S: Simd>(&self, simd: S, channel: usize) -> (i32, Self::Channel<S>);

    /// Bytes in the order of [`Vector::pack`].
    fn packed_bytes<S: Simd>(channel: Self::Channel<S>, sums: [Vector<S, i32>; 4]) -> Vector<S, i8>;
}

/// Adds a bias, and saturates.
#[derive(Clone, Copy)]
pub struct Shifted<'a> {
    pub bias: Option<&'a [i16]>,
    pub saturation: Saturation,
}

impl Narrow for Shifted<'_> {
    type Channel<S: Simd> = Saturator<S>;

    fn varies_by_channel(&self) -> bool {
        self.bias.is_some()
    }

    #[inline(always)]
    fn channel<S: Simd>(&self, simd: S, channel: usize) -> (i32, Saturator<S>) {
        (self.bias.map_or(0, |bias| bias[channel].into()), Saturator::new(simd, self.saturation))
    }

    #[inline(always)]
    fn packed_bytes<S: Simd>(saturator: Saturator<S>, sums: [Vector<S, i32>; 4]) -> Vector<S, i8> {
        saturator.packed_bytes(sums)
    }
}

pub struct ByteSum<'a, E> {
    pub source: Centred,
    pub weights: ByteWeights<'a>,
    pub narrow: E,
}

impl<E: Narrow> Fold for ByteSum<'_, E> {
    type Source = Centred;
    type Output = u8;
    type Accumulator = i32;
    /// Two 16-bit weights for each tap, and the channel's narrowing.
    type Plane<S: Simd> = (*const u32, (i32, E::Channel<S>));
    const DIRECT_CYCLES: [usize; 2] = [12, 3];

    fn source(&self) -> Centred {
        self.source
    }

    fn order(&self) -> Order {
        Order::Pairs
    }

    fn varies_by_channel(&self) -> bool {
        self.narrow.varies_by_channel() || matches!(self.weights, ByteWeights::PerChannel { .. })
    }

    fn rolling_tenths(&self) -> [usize; 3] {
        [25, 0, 2]
    }

    fn roller<const K: usize, const STRIDE: usize>(&self, sweep: &Sweep) -> Option<Roller<Self>> {
        byte_sum_roller::<E, K, STRIDE>(self.weights, sweep.width.input)
    }

    #[inline(always)]
    fn begin<S: Simd>(&self, simd: S, channel: usize, listed: Taps, spare: &mut [u32]) -> Self::Plane<S> {
        let (pairs, singles) = spare[..listed.all.len()].split_at_mut(listed.first);
        match self.weights {
            ByteWeights::Shared(weight) => {
                pairs.fill(u32::from(weight) * 0x1_0001);
                singles.fill(weight.into());
            }
            ByteWeights::PerChannel { weights, taps } => {
                let weights = &weights[channel * taps..];
                let word = |index: usize| u32::from(weights[index] as u16);
                for (pair, tap) in pairs.iter_mut().zip(listed.all) {
                    *pair = word(tap.weight as usize) | word(tap.weight as usize + listed.partner) << 16;
                }
                for (single, tap) in singles.iter_mut().zip(&listed.all[listed.first..]) {
                    *single = word(tap.weight as usize);
                }
            }
        }
        (spare.as_ptr(), self.narrow.channel(simd, channel))
    }

    /// A vector of cells has the pairs of every other window. The one that starts a cell later has those between.
    #[inline(always)]
    unsafe fn block<S: Simd, const N: usize>(
        &self,
        simd: S,
        (weights, (start, channel)): Self::Plane<S>,
        taps: Taps,
        cells: *const i16,
        results: *mut u8,
    ) {
        let mut sums = [Vector::splat(simd, start); N];
        // SAFETY: the caller's promise; `begin` has written a word for each tap.
        unsafe {
            for (index, tap) in taps.all.iter().enumerate() {
                let (weights, cells) =
                    (Vector::splat(simd, *weights.add(index)).cast(), cells.add(tap.offset as usize));
                for part in 0..N {
                    let at = part / 2 * Vector::<S, i16>::LANES + part % 2;
                    sums[part] = sums[part] + Vector::read(simd, cells.add(at)).dot_pairs(weights);
                }
            }
            for part in 0..N / 4 {
                let sums = &sums[4 * part..];
                let even_then_odd = E::packed_bytes(channel, [sums[0], sums[2], sums[1], sums[3]]).cast::<u8>();
                let odd = even_then_odd.cast::<u64>().zip_high(even_then_odd.cast()).cast();
                even_then_odd.zip_low(odd).in_order::<2>().write(results.add(part * S::BYTES));
            }
        }
    }

    #[inline(always)]
    fn reduce<S: Simd>(&self, simd: S, windows: &Windows<u8>, results: &mut [u8; GROUP]) {
        let mut sums = [Vector::<S, i32>::zero(simd); GROUP];
        windows.for_each_run(
            false,
            #[inline(always)]
            |run: Run| {
                for at in (0..run.length).step_by(Vector::<S, i16>::LANES) {
                    let mask = Vector::first_lanes(simd, run.length - at);
                    for plane in 0..windows.planes {
                        let elements = Vector::load(simd, &windows.input[windows.starts[plane] + run.element + at..]);
                        let weights = match self.weights {
                            ByteWeights::Shared(weight) => Vector::splat(simd, weight.into()),
                            ByteWeights::PerChannel { weights, taps } => {
                                let tap = run.row * windows.sweep.width.kernel + run.column + at;
                                Vector::load(simd, &weights[windows.channels[plane] * taps + tap..]).widen::<i16>()
                            }
                        };
                        sums[plane] = sums[plane] + self.source.cells(elements).dot_pairs(weights & mask);
                    }
                }
            },
        );
        let sums = combine_each(
            &sums,
            #[inline(always)]
            |a, b| a + b,
        );
        for plane in 0..windows.planes {
            let (start, channel) = self.narrow.channel(simd, windows.channels[plane]);
            let sum = Vector::splat(simd, sums[plane].wrapping_add(start));
            results[plane] = E::packed_bytes(channel, [sum; 4]).lanes()[0] as u8;
        }
    }
}
