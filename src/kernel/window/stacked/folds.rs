//! Each fold, with a plane in each lane.

use super::columns::Planes;
use crate::isa::{Lane, Simd, Vector};
use crate::kernel::window::byte_sum::{ByteSum, ByteWeights, Narrow};
use crate::kernel::window::extreme::{Largest, Leader, Winner};
use crate::kernel::window::float_sum::{FloatSum, FloatWeights};
use crate::kernel::window::fold::Fold;
use crate::kernel::window::source::Source;

type Lanes<S, F> = Vector<S, <F as Fold>::Accumulator>;

pub trait Stackable: Fold {
    /// Windows that have taken their first taps.
    type Partial<S: Simd>: Copy;
    /// Whether there may be a second list of taps, whose result is added to that of the first.
    const ALTERNATES: bool = false;
    /// Whether a sliding walk repays its code.
    const SLIDES: bool = false;
    /// Rough tenths of a cycle for a tap, and cycles to unstack a vector of outputs.
    const TAP_TENTHS: usize = 7;
    const OUTPUT_CYCLES: usize = 4;

    fn padding(&self) -> Self::Accumulator {
        Self::Accumulator::default()
    }

    /// Converts elements, each of which is at the bottom of its lane.
    #[inline(always)]
    fn cells<S: Simd>(&self, elements: Lanes<S, Self>) -> Lanes<S, Self> {
        elements
    }

    /// Hands `put` each tap's weights for the channels from `first` on, and perhaps up to a block of taps more.
    fn weights<S: Simd>(
        &self,
        simd: S,
        first: usize,
        taps: usize,
        spare: &mut [u8],
        put: impl FnMut(usize, Lanes<S, Self>),
    );

    fn start<S: Simd>(&self, simd: S) -> Self::Partial<S>;

    fn take<S: Simd>(partial: Self::Partial<S>, cells: Lanes<S, Self>, weights: Lanes<S, Self>) -> Self::Partial<S>;

    fn result<S: Simd>(partial: Self::Partial<S>) -> Lanes<S, Self>;

    /// Turns consecutive results of one channel into outputs, which are the first lanes.
    fn outputs<S: Simd>(&self, channel: usize, results: Lanes<S, Self>) -> Vector<S, Self::Output>;
}

impl Stackable for FloatSum<'_> {
    type Partial<S: Simd> = Vector<S, f32>;
    const ALTERNATES: bool = true;
    const SLIDES: bool = true;

    #[inline(always)]
    fn weights<S: Simd>(
        &self,
        simd: S,
        first: usize,
        count: usize,
        spare: &mut [u8],
        mut put: impl FnMut(usize, Vector<S, f32>),
    ) {
        match self.weights {
            FloatWeights::Shared(&weight) => {
                for tap in 0..count {
                    put(tap, Vector::splat(simd, weight));
                }
            }
            FloatWeights::PerChannel { weights, taps } => {
                Planes { all: &weights[first * taps..], pitch: taps, count }.for_each_column(simd, spare, put);
            }
        }
    }

    #[inline(always)]
    fn start<S: Simd>(&self, simd: S) -> Vector<S, f32> {
        Vector::zero(simd)
    }

    #[inline(always)]
    fn take<S: Simd>(sums: Vector<S, f32>, cells: Vector<S, f32>, weights: Vector<S, f32>) -> Vector<S, f32> {
        sums + cells * weights
    }

    #[inline(always)]
    fn result<S: Simd>(sums: Vector<S, f32>) -> Vector<S, f32> {
        sums
    }

    #[inline(always)]
    fn outputs<S: Simd>(&self, channel: usize, sums: Vector<S, f32>) -> Vector<S, f32> {
        sums + Vector::splat(sums.simd(), self.bias(channel))
    }
}

/// A lane is a pair of 16-bit values, of which the second weight is 0.
impl<E: Narrow> Stackable for ByteSum<'_, E> {
    type Partial<S: Simd> = Vector<S, i32>;
    const OUTPUT_CYCLES: usize = 8;

    #[inline(always)]
    fn cells<S: Simd>(&self, elements: Vector<S, i32>) -> Vector<S, i32> {
        let [flip, byte, centre] = [self.source.flip.into(), 0xFF, self.source.centre.into()];
        let simd = elements.simd();
        ((elements ^ Vector::splat(simd, flip)) & Vector::splat(simd, byte)) - Vector::splat(simd, centre)
    }

    #[inline(always)]
    fn weights<S: Simd>(
        &self,
        simd: S,
        first: usize,
        count: usize,
        spare: &mut [u8],
        mut put: impl FnMut(usize, Vector<S, i32>),
    ) {
        match self.weights {
            ByteWeights::Shared(weight) => {
                for tap in 0..count {
                    put(tap, Vector::splat(simd, weight.into()));
                }
            }
            ByteWeights::PerChannel { weights, taps } => {
                Planes { all: &weights[first * taps..], pitch: taps, count }.for_each_column(
                    simd,
                    spare,
                    #[inline(always)]
                    |tap, bytes: Vector<S, i32>| put(tap, ((bytes << 24 >> 8).cast::<u32>() >> 16).cast()),
                );
            }
        }
    }

    #[inline(always)]
    fn start<S: Simd>(&self, simd: S) -> Vector<S, i32> {
        Vector::zero(simd)
    }

    #[inline(always)]
    fn take<S: Simd>(sums: Vector<S, i32>, cells: Vector<S, i32>, weights: Vector<S, i32>) -> Vector<S, i32> {
        sums + cells.cast::<i16>().dot_pairs(weights.cast())
    }

    #[inline(always)]
    fn result<S: Simd>(sums: Vector<S, i32>) -> Vector<S, i32> {
        sums
    }

    #[inline(always)]
    fn outputs<S: Simd>(&self, channel: usize, sums: Vector<S, i32>) -> Vector<S, u8> {
        let (start, narrow) = self.narrow.channel(sums.simd(), channel);
        E::packed_bytes(narrow, [sums + Vector::splat(sums.simd(), start); 4]).in_order::<4>().cast()
    }
}

impl<T: Lane, R: Source<Element = T, Cell = T>> Stackable for Largest<R> {
    type Partial<S: Simd> = Vector<S, T>;

    fn padding(&self) -> T {
        self.0.padding()
    }

    #[inline(always)]
    fn cells<S: Simd>(&self, elements: Vector<S, T>) -> Vector<S, T> {
        self.0.cells(elements)
    }

    #[inline(always)]
    fn weights<S: Simd>(&self, _: S, _: usize, _: usize, _: &mut [u8], _: impl FnMut(usize, Vector<S, T>)) {}

    #[inline(always)]
    fn start<S: Simd>(&self, simd: S) -> Vector<S, T> {
        Vector::splat(simd, self.0.padding())
    }

    #[inline(always)]
    fn take<S: Simd>(largest: Vector<S, T>, cells: Vector<S, T>, _: Vector<S, T>) -> Vector<S, T> {
        cells.max(largest)
    }

    #[inline(always)]
    fn result<S: Simd>(largest: Vector<S, T>) -> Vector<S, T> {
        largest
    }

    #[inline(always)]
    fn outputs<S: Simd>(&self, _: usize, largest: Vector<S, T>) -> Vector<S, T> {
        self.0.cells(largest)
    }
}

/// A tap's weight is its distance.
impl Stackable for Winner<'_> {
    type Partial<S: Simd> = Leader<S>;
    const TAP_TENTHS: usize = 12;

    fn padding(&self) -> f32 {
        self.source().padding()
    }

    #[inline(always)]
    fn weights<S: Simd>(&self, simd: S, _: usize, _: usize, _: &mut [u8], mut put: impl FnMut(usize, Vector<S, f32>)) {
        for (tap, distance) in self.distances().enumerate() {
            put(tap, Vector::splat(simd, distance).cast());
        }
    }

    #[inline(always)]
    fn start<S: Simd>(&self, simd: S) -> Leader<S> {
        Leader::none(simd)
    }

    #[inline(always)]
    fn take<S: Simd>(leader: Leader<S>, cells: Vector<S, f32>, distances: Vector<S, f32>) -> Leader<S> {
        leader.against(cells, distances.cast())
    }

    #[inline(always)]
    fn result<S: Simd>(leader: Leader<S>) -> Vector<S, f32> {
        leader.distance.cast()
    }

    #[inline(always)]
    fn outputs<S: Simd>(&self, _: usize, distances: Vector<S, f32>) -> Vector<S, i32> {
        distances.cast()
    }
}
