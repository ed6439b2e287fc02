//! Writing a transposed strip past the caches.
//!
//! Only whole, aligned lines can be streamed, and each row of the target may start anywhere in a line. So squares gather
//! in a buffer, from which each row takes its lines at its own offset. A tile owns the lines that start in its rows.

use super::LINE;
use super::job::{Job, Piece};
use crate::isa::{Simd, Vector};

/// The transpose of a piece that is one square wide.
pub struct Strip<'a> {
    buffer: &'a mut [u8],
    pitch: usize,
    target: *mut u8,
    target_pitch: usize,
    first_row: usize,
    size: usize,
    /// Bytes of each row: those in which the tile's lines start, and all that the piece has.
    owned: usize,
    held: usize,
    /// How far streaming has come in each row, from its first whole line.
    streamed: usize,
}

impl<'a> Strip<'a> {
    /// An odd number of lines spreads the rows over the cache's sets.
    const fn pitch<T>(rows: usize) -> usize {
        (rows * size_of::<T>()).next_multiple_of(LINE) | LINE
    }

    /// The buffer that a piece of so many rows needs.
    pub const fn bytes<T>(rows: usize) -> usize {
        LINE / size_of::<T>() * Self::pitch::<T>(rows)
    }

    #[inline(always)]
    pub fn new<T>(job: &Job, piece: Piece, own_rows: usize, buffer: &'a mut [u8]) -> Self {
        Self {
            buffer: &mut buffer[..Self::bytes::<T>(piece.rows)],
            pitch: Self::pitch::<T>(piece.rows),
            target: job.target_at(piece.row, piece.column),
            target_pitch: job.target_pitch,
            first_row: piece.row,
            size: size_of::<T>(),
            owned: own_rows * size_of::<T>(),
            held: piece.rows * size_of::<T>(),
            streamed: 0,
        }
    }

    /// The address and the pitch for the square that starts at this row of the source.
    #[inline(always)]
    pub fn place_of(&mut self, row: usize) -> (*mut u8, usize) {
        (self.buffer.as_mut_ptr().wrapping_add((row - self.first_row) * self.size), self.pitch)
    }

    /// Writes the lines that end before `row` of the source, or with no row all that are left. Trailing the squares lets
    /// loads, shuffles and stores overlap, and taking a line from each row in turn lets their page walks do so.
    ///
    /// # Safety
    /// The piece lies within the job, and no other thread uses the tile's lines.
    #[inline(always)]
    pub unsafe fn stream_before<S: Simd, T>(&mut self, simd: S, row: Option<usize>) {
        let limit = row.map_or(self.owned, |row| ((row - self.first_row) * self.size).saturating_sub(2 * LINE - 1));
        while self.streamed < limit {
            for index in 0..LINE / size_of::<T>() {
                // SAFETY: every byte is among those held of this row, and owned or else before the row's first line.
                unsafe {
                    let source = self.buffer.as_ptr().add(index * self.pitch);
                    let target = self.target.add(index * self.target_pitch);
                    let head = target.addr().wrapping_neg() % LINE;
                    let start = head + self.streamed;
                    if self.first_row == 0 && self.streamed == 0 {
                        copy_part_of_line(simd, source, target, head);
                    }
                    if start >= self.owned {
                        continue;
                    }
                    if start + LINE > self.held {
                        copy_part_of_line(simd, source.add(start), target.add(start), self.held - start);
                        continue;
                    }
                    for part in 0..LINE / S::BYTES {
                        let offset = start + part * S::BYTES;
                        Vector::<S, u8>::read(simd, source.add(offset)).stream(target.add(offset));
                    }
                }
            }
            self.streamed += LINE;
        }
    }
}

/// # Safety
/// Both addresses have `bytes`.
#[inline(always)]
unsafe fn copy_part_of_line<S: Simd>(simd: S, source: *const u8, target: *mut u8, bytes: usize) {
    for offset in (0..bytes).step_by(S::BYTES) {
        let left = bytes - offset;
        // SAFETY: the caller's promise.
        unsafe { Vector::<S, u8>::read_first(simd, source.add(offset), left).write_first(target.add(offset), left) };
    }
}
