//! The tiles of a channels-last convolution: the product's tile loop, with the epilogue applied in registers.

use std::hint::black_box;
use std::marker::PhantomData;
use std::ptr;

use super::Sink;
use super::saturation::{Chained, OneAtATime, Stops};
use super::sink::AlongColumns;
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector, opaque};
use crate::kernel::product::feed::Feed;
use crate::kernel::product::{Operands, Panels, add_products};
use crate::kernel::unrolling::rarely;

/// The address where a pixel's window starts, which may be in padding that is never read, and its first output.
pub type Pixel = [usize; 2];
/// A contiguous part of every window: the bytes from the window's start, and its first step in a panel.
pub type Segment = [usize; 2];

/// How tiles take the steps of a segment.
pub(super) type Kind = u8;
pub(super) const WHOLE: Kind = 0;
/// Widened, without the second half of the last.
pub(super) const HALVED: Kind = 1;
/// As bytes, with the products of the risky ones taken one at a time.
pub(super) const SATURATING: Kind = 2;
/// The same, with 16-bit sums from each stop to the next.
pub(super) const CHAINED: Kind = 3;

/// Tiles of one size that cover some pixels and some output channels.
pub struct DenseTiles<'a> {
    pub pixels: &'a [Pixel],
    pub segments: &'a [Segment],
    /// Steps in a segment.
    pub steps: usize,
    /// Whether those are at least two, and the second half of the last has only zeros for weights.
    pub ends_halfway: bool,
    pub block: Block,
    /// For tiles that multiply bytes without widening them.
    pub stops: Option<Stops<'a>>,
    pub sink: &'a Sink<'a>,
    /// As in [`Operands`].
    pub ahead: *const u8,
    pub ahead_step: usize,
}

/// Panels as wide as the tiles, one after another: either of one group, or one for each of several groups.
#[derive(Clone, Copy)]
pub struct Block {
    pub weights: *const u8,
    pub panel_bytes: usize,
    /// The output channels. Those of each panel end within its last vector.
    pub first_channel: usize,
    pub end_channel: usize,
    pub panel_channels: usize,
    /// Bytes from a window's start to what the first panel reads, and from there to what the next one does.
    pub input: usize,
    pub panel_input: usize,
}

/// Takes four steps of a feed with one part as one step.
struct FourSteps<F>(PhantomData<F>);

impl<F: Feed> Feed for FourSteps<F> {
    const PARTS: usize = 4;

    #[inline(always)]
    unsafe fn read<S: Simd, const WIDTH: usize>(
        simd: S,
        source: *const u8,
        panels: &Panels,
        part: usize,
    ) -> [Groups<S>; WIDTH] {
        // SAFETY: the caller's promise.
        unsafe { F::read(simd, source.add(part * WIDTH * S::BYTES), panels, 0) }
    }
}

/// The first of a feed's two parts.
struct HalfStep<F>(PhantomData<F>);

impl<F: Feed> Feed for HalfStep<F> {
    #[inline(always)]
    unsafe fn read<S: Simd, const WIDTH: usize>(
        simd: S,
        source: *const u8,
        panels: &Panels,
        _: usize,
    ) -> [Groups<S>; WIDTH] {
        // SAFETY: the caller's promise.
        unsafe { F::read(simd, source, panels, 0) }
    }
}

/// # Safety
/// The CPU must have the instruction, all must be as [`DenseTiles`] says, and the outputs must suit [`Sink::finish`].
pub(super) unsafe fn run<M: Mac, F: Feed, const KIND: Kind, const ROWS: usize, const WIDTH: usize>(
    tiles: &mut DenseTiles,
) {
    // SAFETY: the caller's promise.
    unsafe {
        M::enable(
            #[inline(always)]
            move || run_with::<M, F, KIND, ROWS, WIDTH>(M::Simd::assume(), tiles),
        )
    }
}

#[inline(always)]
unsafe fn run_with<M: Mac, F: Feed, const KIND: Kind, const ROWS: usize, const WIDTH: usize>(
    simd: M::Simd,
    tiles: &mut DenseTiles,
) {
    let DenseTiles { pixels, segments, steps, block, stops, sink, mut ahead, ahead_step, .. } = *tiles;
    let (width, step_bytes) = (WIDTH * Groups::<M::Simd>::LANES, WIDTH * M::Simd::BYTES);
    // With a vector in memory the compiler aligns the stack, so that what it spills never straddles two pages.
    black_box(&Groups::zero(simd));
    let mut rest = pixels.as_chunks::<ROWS>().0;
    while let Some(pixels) = rest.split_off_first() {
        let next = rest.first().unwrap_or(pixels);
        let Block { mut weights, first_channel: mut channel, mut input, .. } = block;
        let mut stop = stops.map_or(ptr::null(), |stops| stops.steps.as_ptr());
        while channel < block.end_channel {
            if WIDTH > 1 {
                sink.prefetch::<M::Simd, M::Sum, WIDTH>(channel, std::array::from_fn::<_, ROWS, _>(|row| next[row][1]));
            }
            // SAFETY: the caller's promise.
            unsafe {
                let mut sums = [sink.starts(simd, AlongColumns(channel)); ROWS];
                for &[offset, step] in segments {
                    let rows: [_; ROWS] = std::array::from_fn(|row| ptr::with_exposed_provenance(pixels[row][0]));
                    let (mut start, mut right, mut steps) =
                        (opaque(offset.wrapping_add(input)), weights.add(step * step_bytes), steps);
                    macro_rules! products {
                        ($mac:ty, $feed:ty, $sums:expr, $count:expr, $each:expr, $group_stride:expr) => {{
                            let (segments, panels) = (&[start], Panels::single(right, width, 4, $each * step_bytes));
                            let plain = Operands::new(&rows, $count, &panels, ptr::null_mut(), 0);
                            let mut operands =
                                Operands { segments, group_stride: $group_stride, ahead, ahead_step, ..plain };
                            let sums = add_products::<$mac, $feed, ROWS, WIDTH>(simd, &mut operands, 0, $sums);
                            ahead = operands.ahead;
                            sums
                        }};
                    }
                    macro_rules! add_steps {
                        ($feed:ty, $count:expr, $each:expr) => {
                            sums = products!(M, $feed, sums, $count, $each, 4)
                        };
                    }
                    if const { KIND == SATURATING || KIND == CHAINED } {
                        let end = right.addr() + steps * step_bytes;
                        // Stops before the segment belong to taps that are left out.
                        while rarely(*stop < right.addr()) {
                            stop = stop.add(1);
                        }
                        loop {
                            let safe = (end.min(*stop) - right.addr()) / step_bytes;
                            if safe > 0 && KIND == CHAINED {
                                let zeros = [[Vector::zero(simd); WIDTH]; ROWS];
                                let words = products!(Chained<M::Simd>, F, zeros, safe, 1, 4);
                                for row in 0..ROWS {
                                    for vector in 0..WIDTH {
                                        let chain = words[row][vector].dot_pairs(Vector::splat(simd, 1));
                                        sums[row][vector] = sums[row][vector] + chain.cast();
                                    }
                                }
                            } else if safe > 0 {
                                add_steps!(F, safe, 1);
                            }
                            if *stop >= end {
                                break;
                            }
                            (start, right) = (start.wrapping_add(4 * safe), right.add(safe * step_bytes));
                            if rarely(*stop & Stops::RISKY != 0) {
                                sums = products!(M, OneAtATime, sums, 1, 1, 0);
                                (start, right) = (start.wrapping_add(4), right.add(step_bytes));
                            }
                            stop = stop.add(1);
                        }
                        continue;
                    }
                    // The step of a narrow tile is too short to hide the loop around it.
                    if const { WIDTH == 1 && ROWS > 3 && F::PARTS == 1 && !M::HAS_SQUARES } && steps >= 4 {
                        add_steps!(FourSteps<F>, steps / 4, 4);
                        if steps % 4 == 0 {
                            continue;
                        }
                        (start, right, steps) =
                            (start.wrapping_add(steps / 4 * 16), right.add(steps / 4 * 4 * step_bytes), steps % 4);
                    }
                    steps -= usize::from(KIND == HALVED);
                    add_steps!(F, steps, 1);
                    if KIND == HALVED {
                        (start, right) = (start.wrapping_add(8 * steps), right.add(steps * step_bytes));
                        add_steps!(HalfStep<F>, 1, 1);
                    }
                }
                let columns = block.panel_channels.min(block.end_channel - channel);
                let outputs = std::array::from_fn(|row| pixels[row][1] + channel);
                sink.finish_rows(sums, AlongColumns(channel), outputs, ROWS, columns);
            }
            (weights, input) = (weights.wrapping_add(block.panel_bytes), input + block.panel_input);
            channel += block.panel_channels;
        }
    }
    tiles.ahead = ahead;
}
