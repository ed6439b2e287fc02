//! The route for matrices with at least a cache line each way.
//!
//! A square reads whole lines and writes whole lines, once each, so it does not matter that rows a power of two apart
//! evict each other. Squares go down a strip of columns, and strips across a tile, while the next tile is prefetched.
//! Squares at the edges overlap their neighbours.

use std::ops::Range;

use super::job::{Job, Lookahead, Piece};
use super::strip::Strip;
use super::{LINE, transpose_square};
use crate::error::Result;
use crate::isa::{Lane, Simd, Vector, finish_streaming, with_simd};

/// When rows lie whole pages apart, a 1 MiB cache holds no more lines of one column.
const TILE_ROWS: usize = 256;
/// Of the source. Two tiles must stay in the second cache.
const TILE_BYTES: usize = 96 << 10;
/// Squares along an axis from which one more, to align the others, pays.
const SQUARES_TO_ALIGN: usize = 8;
/// Bytes of both matrices from which the target is written past the caches.
const STREAMED_BYTES: usize = 16 << 20;
/// A shorter row of the target has too few whole lines to stream.
const STREAMED_ROW_BYTES: usize = 8 * LINE;

/// The elements along a square's side.
const fn side<T>() -> usize {
    LINE / size_of::<T>()
}

pub fn run<T: Lane>(job: &Job) -> Result {
    let (shape, side) = (job.shape, side::<T>());
    let tile_columns = (TILE_BYTES / (shape.rows.min(TILE_ROWS) * job.source_size)).next_multiple_of(side);
    let to_line = |address: usize, pitch: usize, size: usize| {
        if pitch.is_multiple_of(LINE) { (address.wrapping_neg() % LINE) >> size.ilog2() } else { 0 }
    };
    let rows_to_line = to_line(job.target_at(0, 0).addr(), job.target_pitch, job.size);
    let columns_to_line = to_line(job.source_at(0, 0).addr(), job.source_pitch, job.source_size);
    let tiles = Tiles {
        job,
        down: Axis::new(shape.rows, side, TILE_ROWS, rows_to_line),
        across: Axis::new(shape.columns, side, tile_columns, columns_to_line),
        streamed: job.bytes >= STREAMED_BYTES && shape.rows * job.size >= STREAMED_ROW_BYTES,
    };
    let square_bytes = if job.convert.is_some() { side * LINE } else { 0 };
    let strip_bytes = if tiles.streamed { Strip::bytes::<T>(TILE_ROWS + 3 * side) } else { 0 };
    job.share(tiles.down.tiles * tiles.across.tiles, square_bytes + strip_bytes, |indices, scratch| {
        let (square, strip) = scratch.split_at_mut(square_bytes);
        let tiles = &tiles;
        with_simd!(|simd| {
            for index in indices.clone() {
                let next = (index + 1 < indices.end).then(|| job.lookahead(tiles.read_by(index + 1)));
                tiles.transpose::<_, T>(simd, index, next.unwrap_or(Lookahead::NONE), square, strip);
            }
        });
        if tiles.streamed {
            finish_streaming();
        }
    })
}

/// How the rows, or the columns, divide into tiles and squares. Every tile has room for a square.
#[derive(Clone, Copy)]
struct Axis {
    length: usize,
    side: usize,
    tile: usize,
    /// Where the regular squares start.
    head: usize,
    tiles: usize,
}

impl Axis {
    #[inline(always)]
    fn new(length: usize, side: usize, tile: usize, to_line: usize) -> Self {
        let head = if length >= SQUARES_TO_ALIGN * side { to_line % side } else { 0 };
        // A small call need not pay for a division.
        let tiles = if length < tile + side { 1 } else { (length - head - side) / tile + 1 };
        Self { length, side, tile, head, tiles }
    }

    #[inline(always)]
    fn tile(self, index: usize) -> Range<usize> {
        let start = if index == 0 { 0 } else { self.head + index * self.tile };
        start..if index + 1 == self.tiles { self.length } else { self.head + (index + 1) * self.tile }
    }

    /// The start of the square after the one at `start`, unless that one reaches `end`.
    #[inline(always)]
    fn after(self, start: usize, end: usize) -> Option<usize> {
        let next = if start < self.head { self.head } else { start + self.side };
        (start + self.side < end).then_some(next.min(end - self.side))
    }
}

struct Tiles<'a> {
    job: &'a Job<'a>,
    down: Axis,
    across: Axis,
    streamed: bool,
}

impl Tiles<'_> {
    /// The rows that a tile is responsible for.
    #[inline(always)]
    fn rows_of(&self, index: usize) -> Range<usize> {
        self.down.tile(index / self.across.tiles)
    }

    /// The piece that a tile reads. To finish the last lines that it streams, it may need a square more.
    #[inline(always)]
    fn read_by(&self, index: usize) -> Piece {
        let (rows, columns) = (self.rows_of(index), self.across.tile(index % self.across.tiles));
        let ends_on_lines = (self.job.target_at(rows.end, 0).addr() | self.job.target_pitch).is_multiple_of(LINE);
        let extra = if self.streamed && !ends_on_lines { self.down.side.min(self.down.length - rows.end) } else { 0 };
        Piece { row: rows.start, column: columns.start, rows: rows.len() + extra, columns: columns.len() }
    }

    #[inline(always)]
    fn transpose<S: Simd, T: Lane>(
        &self,
        simd: S,
        index: usize,
        mut lookahead: Lookahead,
        square: &mut [u8],
        strip: &mut [u8],
    ) {
        let (job, side, piece) = (self.job, side::<T>(), self.read_by(index));
        let mut next_column = Some(piece.column);
        while let Some(column) = next_column {
            let own_rows = self.rows_of(index).len();
            let mut strip = self.streamed.then(|| Strip::new::<T>(job, Piece { column, ..piece }, own_rows, strip));
            let mut next_row = Some(piece.row);
            while let Some(row) = next_row {
                let source = if let Some(convert) = job.convert {
                    convert(Piece { row, column, rows: side, columns: side }, square, &mut lookahead);
                    (square.as_ptr(), LINE)
                } else {
                    lookahead.fetch(side * LINE);
                    (job.source_at(row, column), job.source_pitch)
                };
                let target = match &mut strip {
                    Some(strip) => strip.place_of(row),
                    None => (job.target_at(row, column), job.target_pitch),
                };
                // SAFETY: the square lies within the piece, so within both matrices and the strip. Other tasks' pieces
                // overlap it only if they are streamed.
                unsafe { move_square::<S, T>(simd, source, target) };
                next_row = self.down.after(row, piece.row + piece.rows);
                if let Some(strip) = &mut strip {
                    // SAFETY: the strip holds every row up to this square's last, and no other task owns its lines.
                    unsafe { strip.stream_before::<S, T>(simd, next_row.map(|_| row)) };
                }
            }
            next_column = self.across.after(column, piece.column + piece.columns);
        }
    }
}

/// # Safety
/// Each address, with its pitch in bytes, starts a square: one to read and one to write.
#[inline(always)]
unsafe fn move_square<S: Simd, T: Lane>(
    simd: S,
    (source, source_pitch): (*const u8, usize),
    (target, target_pitch): (*mut u8, usize),
) {
    let (lanes, parts) = (Vector::<S, T>::LANES, LINE / S::BYTES);
    for part in 0..parts * parts {
        let (across, down) = (part / parts, part % parts);
        // SAFETY: the caller's promise.
        unsafe {
            let source = source.add(down * lanes * source_pitch + across * S::BYTES);
            let target = target.add(across * lanes * target_pitch + down * S::BYTES);
            transpose_square(
                simd,
                #[inline(always)]
                |row| Vector::<S, T>::read(simd, source.add(row * source_pitch).cast()),
                #[inline(always)]
                |column, vector| vector.write(target.add(column * target_pitch).cast()),
            );
        }
    }
}
