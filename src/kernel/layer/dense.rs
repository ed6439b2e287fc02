//! The tiles of a channels-last convolution: the product's tile loop, with the epilogue applied in registers.

use std::ptr;

use super::sink::AlongColumns;
use super::{Place, Sink};
use crate::isa::Simd;
use crate::isa::mac::{Groups, Mac};
use crate::kernel::product::feed::Feed;
use crate::kernel::product::{Operands, Panels, add_products};

/// Tiles of one size that cover some pixels and some output channels.
pub struct DenseTiles<'a> {
    /// The start of each pixel's window.
    pub windows: &'a [*const u8],
    /// Bytes from there to each of its rows.
    pub segments: &'a [usize],
    /// Steps in a segment.
    pub steps: usize,
    /// Panels as wide as the tiles, one after another.
    pub weights: *const u8,
    /// The first output channel.
    pub channel: usize,
    pub sink: &'a Sink<'a>,
    /// Its `rows` is ignored. Its columns end within the last vector of a panel.
    pub place: Place,
    /// As in [`Operands`].
    pub ahead: *const u8,
    pub ahead_step: usize,
}

/// # Safety
/// The CPU must have the instruction, all must be as [`DenseTiles`] says, and the place must suit [`Sink::finish`].
pub(super) unsafe fn run<M: Mac, F: Feed, const ROWS: usize, const WIDTH: usize>(tiles: &mut DenseTiles) {
    // SAFETY: the caller's promise.
    unsafe {
        M::enable(
            #[inline(always)]
            move || run_with::<M, F, ROWS, WIDTH>(M::Simd::assume(), tiles),
        )
    }
}

#[inline(always)]
unsafe fn run_with<M: Mac, F: Feed, const ROWS: usize, const WIDTH: usize>(simd: M::Simd, tiles: &mut DenseTiles) {
    let DenseTiles { windows, segments, steps, weights, channel, sink, mut place, mut ahead, ahead_step } = *tiles;
    let width = WIDTH * Groups::<M::Simd>::LANES;
    let right = &Panels::single(weights, place.columns, 4 * steps * segments.len(), 4 * width);
    for rows in windows.as_chunks::<ROWS>().0 {
        let mut operands =
            Operands { segments, ahead, ahead_step, ..Operands::new(rows, steps, right, ptr::null_mut(), 0) };
        let mut column = 0;
        while column < place.columns {
            let (channels, columns) = (AlongColumns(channel + column), width.min(place.columns - column));
            let tile = Place { offset: place.offset + column, rows: ROWS, columns, ..place };
            sink.prefetch::<M::Sum>(Place { offset: tile.offset + ROWS * place.stride, ..tile });
            // SAFETY: the caller's promise.
            unsafe {
                let starts = [sink.starts(simd, channels); ROWS];
                sink.finish(add_products::<M, F, ROWS, WIDTH>(simd, &mut operands, column, starts), channels, tile);
            }
            column += width;
        }
        ahead = operands.ahead;
        place.offset += ROWS * place.stride;
    }
    tiles.ahead = ahead;
}
