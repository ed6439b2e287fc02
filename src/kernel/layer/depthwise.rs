//! The tiles of a channels-last depthwise convolution.
//!
//! Each lane of the staged input holds one channel of a few consecutive rows, so one multiply-accumulate covers that much
//! of a kernel column: all of it, for bytes and a 3x3 kernel.

use super::sink::AlongColumns;
use super::{Place, Sink};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Simd, Vector};

/// The most pixels in a tile. The staged input must be readable for a whole one.
const MOST_PIXELS: usize = 8;

/// Tiles of one width that cover some channels of a run of pixels.
pub struct DepthwiseTiles<'a> {
    /// The first lane of the first window.
    pub input: *const u8,
    /// Bytes from one window to the next.
    pub advance: usize,
    /// Bytes from a window's start to each of its taps.
    pub taps: &'a [usize],
    /// The lanes of the first tap, and the bytes from one tap's to the next.
    pub weights: *const u8,
    pub weights_stride: usize,
    /// The first channel.
    pub channel: usize,
    pub sink: &'a Sink<'a>,
    /// A row for each pixel. Its columns end within the last vector of a tile.
    pub place: Place,
}

impl DepthwiseTiles<'_> {
    /// How many windows past the last may be read.
    pub const OVERRUN: usize = MOST_PIXELS - 1;
}

/// # Safety
/// The CPU must have the instruction, all must be as [`DepthwiseTiles`] says, and the place must suit [`Sink::finish`].
pub(super) unsafe fn run<M: Mac, const PIXELS: usize, const WIDTH: usize>(tiles: &DepthwiseTiles) {
    const { assert!(PIXELS <= MOST_PIXELS) };
    // SAFETY: the caller's promise.
    unsafe {
        M::enable(
            #[inline(always)]
            move || run_with::<M, PIXELS, WIDTH>(M::Simd::assume(), tiles),
        )
    }
}

#[inline(always)]
unsafe fn run_with<M: Mac, const PIXELS: usize, const WIDTH: usize>(simd: M::Simd, tiles: &DepthwiseTiles) {
    let DepthwiseTiles { input, advance, taps, weights, weights_stride, channel, sink, place } = *tiles;
    let width = WIDTH * Groups::<M::Simd>::LANES;
    let mut column = 0;
    while column < place.columns {
        let (channels, columns) = (AlongColumns(channel + column), width.min(place.columns - column));
        let mut pixel = 0;
        while pixel < place.rows {
            // SAFETY: the caller's promise.
            unsafe {
                let mut sums = [sink.starts::<_, M::Sum, WIDTH>(simd, channels); PIXELS];
                let (input, mut weights) = (input.add(pixel * advance + 4 * column), weights.add(4 * column));
                for &tap in taps {
                    for vector in 0..WIDTH {
                        let at = vector * M::Simd::BYTES;
                        let factors = Vector::read(simd, weights.add(at).cast());
                        for row in 0..PIXELS {
                            let lanes = Vector::read(simd, input.add(tap + row * advance + at).cast());
                            sums[row][vector] = M::accumulate(sums[row][vector], lanes, factors);
                        }
                    }
                    weights = weights.wrapping_add(weights_stride);
                }
                let (offset, rows) = (place.offset + pixel * place.stride + column, PIXELS.min(place.rows - pixel));
                sink.finish(sums, channels, Place { offset, rows, columns, ..place });
            }
            pixel += PIXELS;
        }
        column += width;
    }
}
