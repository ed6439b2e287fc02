//! The transpositions that let NCHW tensors go through transforms with channels in the lanes.

use std::ops::Range;

use crate::dtype::DType;
use crate::kernel::product::{Format, Panels, pack_columns, pack_panels};

/// Pixels that are transposed at a time, to stay in the first-level cache.
pub const PIXELS_AT_ONCE: usize = 256;
/// Bytes from row to row of those: an odd number of cache lines, with room for the slack that epilogues read.
pub const PIECE_ROW_BYTES: usize = 4 * PIXELS_AT_ONCE + 5 * 64;
/// Rows of 32-bit values that are transposed at a time.
pub const PIECE_ROWS: usize = 16;
pub const PIECE_BYTES: usize = PIECE_ROWS * PIECE_ROW_BYTES;

/// Transposes `rows` x `columns` values of 32 bits. It writes whole vectors.
pub fn transpose_words(
    (source, source_stride): (&[u8], usize),
    (rows, columns): (usize, usize),
    (target, target_stride): (&mut [u8], usize),
) {
    assert!((rows - 1) * source_stride + 4 * columns <= source.len());
    assert!((columns - 1) * target_stride + (4 * rows).next_multiple_of(64) <= target.len());
    let target = Panels::single(target.as_mut_ptr(), rows, 4, target_stride);
    // SAFETY: both were checked above.
    unsafe { pack_columns(DType::F32, Format::F32, columns, source.as_ptr(), source_stride, target) };
}

/// Planes of one image, `plane_bytes` apart.
pub struct Planes<'a> {
    pub bytes: &'a [u8],
    pub dtype: DType,
    pub count: usize,
    pub plane_bytes: usize,
}

impl Planes<'_> {
    /// Copies some pixels so that the channels of each lie side by side, and are followed by up to a vector of others.
    pub fn gather(&self, pixels: Range<usize>, target: &mut [u8], pixel_bytes: usize, piece: &mut [u8]) {
        let Self { bytes, dtype, count, plane_bytes } = *self;
        if dtype == DType::F32 {
            let source = (&bytes[4 * pixels.start..], plane_bytes);
            return transpose_words(source, (count, pixels.len()), (target, pixel_bytes));
        }
        for first in pixels.clone().step_by(PIXELS_AT_ONCE) {
            let length = PIXELS_AT_ONCE.min(pixels.end - first);
            for channel in (0..count).step_by(4 * PIECE_ROWS) {
                // Interleaving four planes makes 32-bit values of them.
                let channels = (4 * PIECE_ROWS).min(count - channel);
                let plane = |index: usize| bytes[(channel + index) * plane_bytes + first..][..length].as_ptr();
                let words = Panels::single(piece[..PIECE_BYTES].as_mut_ptr(), length, 4, PIECE_ROW_BYTES);
                // SAFETY: the planes and the piece are sliced above.
                unsafe { pack_panels(DType::U8, Format::U8, channels, plane, length, words) };
                let target = &mut target[(first - pixels.start) * pixel_bytes + channel..];
                transpose_words((piece, PIECE_ROW_BYTES), (channels.div_ceil(4), length), (target, pixel_bytes));
            }
        }
    }
}
