//! Exact sums from AVX2's byte multiply, which is faster than widening but has only 16 bits for the sum of two products.
//!
//! Trained networks seldom bring large inputs and large weights together, so 16 bits usually hold the sums of many steps.
//! To be sure, a panel first meets the *peaks* of a region: the largest byte at each place of its windows. That shows
//! where a *chain* of 16-bit sums must stop, and which steps are *risky*: they could saturate alone, so tiles take their
//! products one at a time.

use std::marker::PhantomData;
use std::ptr;

use super::{Pixel, Segment};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector, with_simd};
use crate::kernel::product::Panels;
use crate::kernel::product::feed::{Feed, Plain};
use crate::kernel::unrolling::for_whole_or_part;

/// Chains that are shorter than this on average do not pay.
const STEPS_PER_CHAIN: usize = 5;
/// With more than one risky step in so many, widening is faster.
const STEPS_PER_RISK: usize = 6;
/// Windows that are compared before the peaks are stored again.
const WINDOWS_AT_ONCE: usize = 16;
/// The steps in the widest vector of peaks.
const SLACK: usize = 16;

/// Unsigned bytes by signed ones.
pub(super) struct BytePairs<S>(PhantomData<S>);

impl<S: Simd> Mac for BytePairs<S> {
    type Simd = S;
    type Sum = i32;

    #[inline(always)]
    unsafe fn accumulate(sums: Vector<S, i32>, left: Groups<S>, right: Groups<S>) -> Vector<S, i32> {
        sums + left.cast::<u8>().dot_byte_pairs(right.cast()).dot_pairs(Vector::splat(sums.simd(), 1))
    }
}

/// The same, into two 16-bit sums for each lane.
pub(super) struct Chained<S>(PhantomData<S>);

impl<S: Simd> Mac for Chained<S> {
    type Simd = S;
    type Sum = i16;

    #[inline(always)]
    unsafe fn accumulate(sums: Vector<S, i16>, left: Groups<S>, right: Groups<S>) -> Vector<S, i16> {
        sums + left.cast::<u8>().dot_byte_pairs(right.cast())
    }
}

/// The first weight of each pair and then the second, for the same group of the left operand.
pub(super) struct OneAtATime;

impl Feed for OneAtATime {
    const PARTS: usize = 2;

    #[inline(always)]
    unsafe fn read<S: Simd, const WIDTH: usize>(
        simd: S,
        source: *const u8,
        panels: &Panels,
        part: usize,
    ) -> [Groups<S>; WIDTH] {
        // SAFETY: the caller's promise.
        let mut vectors = unsafe { Plain::read(simd, source, panels, 0) };
        for index in 0..WIDTH {
            vectors[index] = vectors[index] & Vector::splat(simd, 0x00FF_00FF << (8 * part));
        }
        vectors
    }
}

/// Where tiles must break off in a block of panels.
#[derive(Clone, Copy)]
pub struct Stops<'a> {
    /// The addresses of steps, in order and followed by `usize::MAX`.
    pub(super) steps: &'a [usize],
    /// Whether 16 bits hold the sums between them. Otherwise they are just the risky steps.
    pub(super) chained: bool,
}

impl Stops<'_> {
    /// Added to the address of a risky step.
    pub(super) const RISKY: usize = 1;
}

/// The peaks of some windows, and room for the stops of a block of panels.
pub struct Peaks<'a> {
    /// Four for each step of a panel, and slack.
    peaks: &'a mut [u32],
    stops: &'a mut [usize],
    /// False once a block has had too many stops for chains.
    chained: bool,
}

impl<'a> Peaks<'a> {
    /// Those of the two slices that [`Self::new`] takes, for so many steps in a panel and at most so many in a block.
    pub fn lengths(panel_steps: usize, block_steps: usize) -> [usize; 2] {
        [panel_steps + SLACK, block_steps / STEPS_PER_CHAIN + 1]
    }

    pub fn new(peaks: &'a mut [u32], stops: &'a mut [usize]) -> Self {
        peaks.fill(0);
        Self { peaks, stops, chained: true }
    }

    /// # Safety
    /// Each segment of each window must be readable for `steps`.
    pub unsafe fn include(&mut self, pixels: &[Pixel], segments: &[Segment], steps: usize) {
        for &[offset, first] in segments {
            let peaks = bytemuck::cast_slice_mut(&mut self.peaks[first..][..steps + SLACK]);
            // SAFETY: the caller's promise.
            unsafe { with_simd!(|simd| raise(simd, peaks, pixels, offset, 4 * steps)) };
        }
    }

    /// The stops of some panels. None if too many steps are risky.
    pub fn stops(&mut self, panels: &[u8], step_bytes: usize) -> Option<Stops<'_>> {
        let (peaks, steps) = (&self.peaks[..self.peaks.len() - SLACK], panels.len() / step_bytes);
        let mut count = None;
        if self.chained {
            // Each panel ends a chain too.
            let room = &mut self.stops[..(steps / STEPS_PER_CHAIN).saturating_sub(steps / peaks.len())];
            count = with_simd!(|simd| list_stops::<_, true>(simd, peaks, panels, step_bytes, room));
            self.chained = count.is_some();
        }
        if !self.chained {
            let room = &mut self.stops[..steps / STEPS_PER_RISK];
            count = with_simd!(|simd| list_stops::<_, false>(simd, peaks, panels, step_bytes, room));
        }
        let count = count?;
        self.stops[count] = usize::MAX;
        Some(Stops { steps: &self.stops[..=count], chained: self.chained })
    }
}

/// # Safety
/// Each window must be readable for `bytes` from `offset`.
#[inline(always)]
unsafe fn raise<S: Simd>(simd: S, peaks: &mut [u8], pixels: &[Pixel], offset: usize, bytes: usize) {
    for pixels in pixels.chunks(WINDOWS_AT_ONCE) {
        for (place, peaks) in (0..bytes).step_by(S::BYTES).zip(peaks.chunks_exact_mut(S::BYTES)) {
            let mut largest = Vector::load(simd, peaks);
            for_whole_or_part!(bytes - place, S::BYTES, |count| for &[window, _] in pixels {
                let source = ptr::with_exposed_provenance(window.wrapping_add(offset).wrapping_add(place));
                // SAFETY: the caller's promise.
                largest = largest.max(unsafe { Vector::read_first(simd, source, count) });
            });
            largest.store(peaks);
        }
    }
}

/// Lists the stops, and gives their number unless there is no room.
///
/// No input raises a sum more than the peaks do with the positive weights alone, or lowers it more than with the negative.
#[inline(always)]
fn list_stops<S: Simd, const CHAINED: bool>(
    simd: S,
    peaks: &[u32],
    panels: &[u8],
    step_bytes: usize,
    room: &mut [usize],
) -> Option<usize> {
    // Those two sums for each vector of a step. They start where the sign bit shows a sum that saturated or does not fit.
    let empty =
        [Vector::splat(simd, 1), Vector::splat(simd, i16::MAX), Vector::splat(simd, 1), Vector::splat(simd, i16::MAX)];
    let mut count = 0;
    for panel in panels.chunks_exact(peaks.len() * step_bytes) {
        let mut chain = empty;
        for (step, &peaks) in panel.chunks_exact(step_bytes).zip(peaks) {
            let (peaks, mut alone) = (Vector::splat(simd, peaks).cast::<u8>(), empty);
            // A step has one vector or two.
            for (index, start) in [(0, 0), (2, step_bytes - S::BYTES)] {
                let (weights, zero) = (Vector::load(simd, &step[start..][..S::BYTES]).cast::<i8>(), Vector::zero(simd));
                for (index, weights) in [(index, weights.max(zero)), (index + 1, weights.min(zero))] {
                    let sums = peaks.dot_byte_pairs(weights);
                    (alone[index], chain[index]) = (alone[index] + sums, chain[index] + sums);
                }
            }
            if overflows(if CHAINED { chain } else { alone }) {
                let risky = overflows(alone);
                *room.get_mut(count)? = step.as_ptr().addr() + if risky { Stops::RISKY } else { 0 };
                (count, chain) = (count + 1, if risky { empty } else { alone });
            }
        }
    }
    Some(count)
}

#[inline(always)]
fn overflows<S: Simd>([a, b, c, d]: [Vector<S, i16>; 4]) -> bool {
    ((a | b | c | d) & Vector::splat(a.simd(), i16::MIN)).any()
}
