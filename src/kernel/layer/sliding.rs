//! A small square depthwise kernel that slides along the rows of a channels-last input, which it reads in place.
//!
//! Each input column is loaded once for a row of outputs, and added to the sums of all the windows that hold it. Bytes are
//! first interleaved in registers, so that a lane has one channel of `GROUP` rows.

use std::hint::black_box;
use std::ops::Range;

use super::Sink;
use super::sink::AlongColumns;
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector, prefetch};
use crate::kernel::product::interleave_rows;
use crate::kernel::unrolling::{rarely, read_bytes, unrolled};
use crate::shape::Axis;

/// Input columns in a turn of the loop.
const COLUMNS: usize = 2;
/// The most windows that hold one of those columns.
const MOST_OPEN: usize = 6;

/// Some output rows and channels of one image.
pub struct SlidingRows<'a> {
    pub image: *const u8,
    /// Both have the kernel's size. Only a stride of 1 may have a dilation along `x`.
    pub y: Axis,
    pub x: Axis,
    pub rows: Range<usize>,
    pub output_width: usize,
    /// They end within the last vector of a tile.
    pub channels: Range<usize>,
    pub all_channels: usize,
    /// All the channels of each tap in turn, and then a vector's worth of slack.
    pub weights: *const u8,
    /// Whether the top bits of the input's bytes are flipped. Pairs of words are made from unsigned bytes.
    pub flips: bool,
    /// Stands in for each pixel of a tile's padding.
    pub padding: &'a [u8; SlidingRows::TILE_BYTES],
    pub sink: &'a Sink<'a>,
    /// The image's first output.
    pub offset: usize,
}

impl SlidingRows<'_> {
    /// The most that a tile reads of one pixel.
    pub const TILE_BYTES: usize = 128;
}

/// The tiles for one kernel and stride.
#[derive(Clone, Copy)]
pub struct SlidingTiles {
    lanes: usize,
    /// Multiply-accumulates for each vector of outputs.
    products: usize,
    /// With 4, 2 and 1 vectors of channels, where the registers allow.
    runs: [Option<unsafe fn(&SlidingRows)>; 3],
}

impl SlidingTiles {
    pub(super) const fn of<M: Mac, const GROUP: usize, const KERNEL: usize, const OUTPUTS: usize>() -> Self {
        let products = KERNEL * KERNEL.div_ceil(GROUP);
        let widest = if GROUP == 1 { 2 } else { M::Simd::REGISTERS / 8 } / (KERNEL / 2);
        let runs: [Option<unsafe fn(&SlidingRows)>; 3] = [
            if widest >= 4 { Some(run::<M, GROUP, KERNEL, OUTPUTS, 4>) } else { None },
            if widest >= 2 { Some(run::<M, GROUP, KERNEL, OUTPUTS, 2>) } else { None },
            Some(run::<M, GROUP, KERNEL, OUTPUTS, 1>),
        ];
        Self { lanes: Groups::<M::Simd>::LANES, products, runs }
    }

    /// Channels in the widest tile.
    pub fn width(&self) -> usize {
        (4 >> self.runs.iter().take_while(|run| run.is_none()).count()) * self.lanes
    }

    /// About how long so many outputs take.
    #[inline]
    pub fn nanos(&self, outputs: usize) -> u64 {
        (outputs / self.lanes) as u64 * (self.products as u64 + 4) / 8
    }

    /// Covers any number of channels.
    ///
    /// # Safety
    /// All must be as [`SlidingRows`] says, for this window and input, and the outputs must suit the sink.
    #[inline]
    pub unsafe fn run(&self, mut rows: SlidingRows) {
        let mut left = rows.channels.clone();
        for (run, width) in self.runs.into_iter().zip([4, 2, 1]) {
            let count = left.len().min(left.len().div_ceil(self.lanes) / width * width * self.lanes);
            if let (Some(run), 1..) = (run, count) {
                (rows.channels, left.start) = (left.start..left.start + count, left.start + count);
                // SAFETY: tiles come from a kernel that the CPU has, and the caller vouches for the rest.
                unsafe { run(&rows) };
            }
        }
    }
}

/// `OUTPUTS` is how many windows end in two columns: 2 at a stride of 1, and 1 at a stride of 2.
///
/// # Safety
/// The CPU must have the instruction, all must be as [`SlidingRows`] says, and the outputs must suit [`Sink::finish`].
unsafe fn run<M: Mac, const GROUP: usize, const KERNEL: usize, const OUTPUTS: usize, const WIDTH: usize>(
    job: &SlidingRows,
) {
    // SAFETY: the caller's promise.
    unsafe {
        M::enable(
            #[inline(always)]
            move || {
                let (width, mut channel) = (WIDTH * Groups::<M::Simd>::LANES, job.channels.start);
                while channel < job.channels.end {
                    let count = width.min(job.channels.end - channel);
                    Tile::<M, GROUP, KERNEL, WIDTH> { simd: M::Simd::assume(), channel, count }.rows::<OUTPUTS>(job);
                    channel += width;
                }
            },
        )
    }
}

/// Up to `WIDTH` vectors of channels.
struct Tile<M: Mac, const GROUP: usize, const KERNEL: usize, const WIDTH: usize> {
    simd: M::Simd,
    channel: usize,
    count: usize,
}

/// A column of the input or of the weights. With several rows in a lane, the last entries are unused.
type Column<M, const KERNEL: usize, const WIDTH: usize> = [[Groups<<M as Mac>::Simd>; WIDTH]; KERNEL];

impl<M: Mac, const GROUP: usize, const KERNEL: usize, const WIDTH: usize> Tile<M, GROUP, KERNEL, WIDTH> {
    const ELEMENT_BYTES: usize = if GROUP == 1 { 4 } else { 1 };
    const WHOLE: usize = WIDTH * Groups::<M::Simd>::LANES;

    #[inline(always)]
    unsafe fn rows<const OUTPUTS: usize>(&self, job: &SlidingRows) {
        let SlidingRows { y, x, output_width, all_channels, flips, sink, .. } = *job;
        let (simd, channels, first_byte) = (self.simd, AlongColumns(self.channel), self.channel * Self::ELEMENT_BYTES);
        let (pixel_bytes, stride) = (all_channels * Self::ELEMENT_BYTES, COLUMNS / OUTPUTS);
        let (row_bytes, step) = (x.input * pixel_bytes, x.dilation.wrapping_mul(pixel_bytes));
        let (open, output_step) = (OUTPUTS * (KERNEL / 2 + 1), x.dilation.min(output_width) * all_channels);
        // In memory this saves a register, and makes the compiler align the weights that it spills.
        let padding = Vector::splat(simd, self.padding_lane(job));
        let padding = black_box(&padding);
        // Columns before this one take the shortest way.
        let plain_columns = if self.count == Self::WHOLE && !flips { x.input } else { 0 };

        let mut weights = [[[Vector::zero(simd); WIDTH]; KERNEL]; KERNEL];
        unrolled!(column < KERNEL => {
            let tap = |row: usize| job.weights.wrapping_add((row * KERNEL + column) * pixel_bytes + first_byte);
            // SAFETY: the caller's promise.
            weights[column] = unsafe { self.read::<true>(std::array::from_fn(tap), Self::WHOLE, false) };
        });

        for row in job.rows.clone() {
            // Outputs that are a dilation apart share their columns.
            for phase in 0..x.dilation.min(output_width) {
                let mut element = (phase + 1).wrapping_sub(stride + x.pad_before);
                let (mut sources, mut steps) = ([job.padding.as_ptr(); KERNEL], [0; KERNEL]);
                for tap in 0..KERNEL {
                    let input_row = (row * y.stride + tap * y.dilation).wrapping_sub(y.pad_before);
                    if input_row < y.input {
                        let start = job.image.wrapping_add(input_row * row_bytes + first_byte);
                        (sources[tap], steps[tap]) = (start.wrapping_add(element.wrapping_mul(pixel_bytes)), step);
                    }
                }
                let ahead = if steps[KERNEL - 1] == 0 { 0 } else { stride * row_bytes };
                let first = job.offset + (row * output_width + phase) * all_channels + self.channel;
                let end = first + (output_width - phase) * all_channels;

                let mut sums = [[Vector::zero(simd); WIDTH]; MOST_OPEN];
                // The first turns only open windows.
                let (mut early, mut offset) = (KERNEL / 2, first);
                loop {
                    // SAFETY: the caller's promise; only columns of the input are read.
                    unsafe {
                        for window in open - OUTPUTS..open {
                            sums[window] = sink.starts::<_, M::Sum, WIDTH>(simd, channels);
                        }
                        unrolled!(part < COLUMNS => {
                            let column = if element < plain_columns {
                                self.read::<false>(sources, Self::WHOLE, false)
                            } else if rarely(element < x.input) {
                                self.read::<false>(sources, self.count, flips)
                            } else {
                                [[*padding; WIDTH]; KERNEL]
                            };
                            unrolled!(window < OUTPUTS * (KERNEL / 2 + 1) => {
                                let tap = (KERNEL + part).wrapping_sub((window + 1) * stride);
                                if tap < KERNEL {
                                    self.accumulate(&mut sums[window], &column, &weights[tap]);
                                }
                            });
                            for tap in 0..KERNEL {
                                if tap + stride >= KERNEL {
                                    Self::prefetch(sources[tap].wrapping_add(ahead));
                                }
                                sources[tap] = sources[tap].wrapping_add(steps[tap]);
                            }
                            element = element.wrapping_add(x.dilation);
                        });
                        if rarely(early > 0) {
                            early -= 1;
                        } else {
                            let (mut done, mut offsets, mut count) = ([sums[0]; OUTPUTS], [offset; OUTPUTS], 1);
                            offset += output_step;
                            if OUTPUTS > 1 {
                                done[OUTPUTS - 1] = sums[1];
                                if offset < end {
                                    (offsets[OUTPUTS - 1], count, offset) = (offset, 2, offset + output_step);
                                }
                            }
                            if GROUP == 1 {
                                sink.prefetch::<M::Simd, M::Sum, WIDTH>(output_width * all_channels, offsets);
                            }
                            sink.finish_rows(done, channels, offsets, count, self.count);
                            if offset >= end {
                                break;
                            }
                        }
                    }
                    for window in OUTPUTS..open {
                        sums[window - OUTPUTS] = sums[window];
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn padding_lane(&self, job: &SlidingRows) -> u32 {
        let byte = job.padding[0] ^ if job.flips { 0x80 } else { 0 };
        u32::from(byte) * if GROUP == 2 { 0x1_0001 } else { 0x0101_0101 }
    }

    #[inline(always)]
    fn prefetch(pixel: *const u8) {
        for line in 0..(Self::WHOLE * Self::ELEMENT_BYTES).div_ceil(64) {
            prefetch(pixel.wrapping_add(64 * line));
        }
    }

    #[inline(always)]
    unsafe fn accumulate(
        &self,
        sums: &mut [Vector<M::Simd, M::Sum>; WIDTH],
        column: &Column<M, KERNEL, WIDTH>,
        weights: &Column<M, KERNEL, WIDTH>,
    ) {
        for plane in 0..KERNEL.div_ceil(GROUP) {
            for vector in 0..WIDTH {
                // SAFETY: the caller's promise.
                sums[vector] = unsafe { M::accumulate(sums[vector], column[plane][vector], weights[plane][vector]) };
            }
        }
    }

    /// Reads `count` channels at each of the sources.
    #[inline(always)]
    unsafe fn read<const WEIGHTS: bool>(
        &self,
        sources: [*const u8; KERNEL],
        count: usize,
        flips: bool,
    ) -> Column<M, KERNEL, WIDTH> {
        let (simd, lanes, zero) = (self.simd, Groups::<M::Simd>::LANES, Groups::zero(self.simd));
        let mut column = [[zero; WIDTH]; KERNEL];
        if const { GROUP == 1 } {
            unrolled!(row < KERNEL => {
                for vector in 0..WIDTH {
                    let source = sources[row].cast::<u32>().wrapping_add(vector * lanes);
                    let count = if vector + 1 < WIDTH { lanes } else { count - vector * lanes };
                    // SAFETY: the caller's promise.
                    column[row][vector] = unsafe { Vector::read_masked(simd, source, count) };
                }
            });
            return column;
        }
        let mut rows = [zero; KERNEL];
        unrolled!(row < KERNEL => {
            // SAFETY: the caller's promise.
            rows[row] = unsafe { read_bytes(simd, sources[row], count, Self::WHOLE) }.cast();
        });
        if flips {
            for row in 0..KERNEL {
                rows[row] = rows[row] ^ Vector::splat(simd, 0x8080_8080);
            }
        }
        for plane in 0..KERNEL.div_ceil(GROUP) {
            let mut bytes = [zero; 4];
            for index in 0..GROUP.min(KERNEL - plane * GROUP) {
                let row = rows[plane * GROUP + index];
                bytes[index * 4 / GROUP] = row;
                if WEIGHTS && GROUP == 2 {
                    bytes[2 * index + 1] = zero.cast::<i8>().greater(row.cast()).cast();
                }
            }
            column[plane].copy_from_slice(&interleave_rows(bytes, 4)[..WIDTH]);
        }
        column
    }
}
