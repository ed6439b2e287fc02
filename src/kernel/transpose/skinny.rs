//! The route for matrices with less than a cache line one way: [`Records`] in chunks, through buffers where need be.

use std::ops::Range;
use std::ptr;

use super::LINE;
use super::job::{Job, Lookahead, Piece};
use super::records::{BLOCK, Records};
use crate::error::Result;

/// Bytes that are moved at a time. Two such buffers stay in the first cache.
pub const CHUNK_BYTES: usize = 8 << 10;
/// Whole vectors and blocks reach a little beyond a chunk.
const BUFFER_BYTES: usize = CHUNK_BYTES + LINE;

#[derive(Clone, Copy)]
struct Skinny<'a> {
    job: &'a Job<'a>,
    records: Records,
}

pub fn run(job: &Job) -> Result {
    let shape = job.shape;
    let (rows, count) = (shape.rows.min(shape.columns), shape.rows.max(shape.columns));
    let skinny = Skinny { job, records: Records { rows, size: job.size, splits: shape.columns <= shape.rows } };
    job.share(count.div_ceil(LINE), 2 * BUFFER_BYTES, |range, scratch| {
        skinny.move_records(range.start * LINE..count.min(range.end * LINE), scratch);
    })
}

impl Skinny<'_> {
    fn move_records(self, Range { mut start, end }: Range<usize>, scratch: &mut [u8]) {
        let Records { rows, size, .. } = self.records;
        // The records that fill a line of each row.
        let step = LINE >> size.ilog2();
        let chunk = CHUNK_BYTES / (rows * LINE) * step;
        // Blocks pass a chunk's end, so the last records go through buffers.
        let overrun = if rows * size < BLOCK { BLOCK } else { 0 };
        let direct_end = start + ((end - start).saturating_sub(overrun) & step.wrapping_neg());
        while start < end {
            let is_last = start == direct_end;
            let count = if is_last { end - start } else { chunk.min(direct_end - start) };
            let lookahead = self.job.lookahead(self.piece(start + count, chunk.min(end - start - count)));
            self.move_chunk(start, count, is_last, lookahead, scratch);
            start += count;
        }
    }

    /// Dense records of the source count as one row.
    fn piece(self, start: usize, count: usize) -> Piece {
        let Records { rows, splits, .. } = self.records;
        match splits {
            true if self.records_are_dense() => Piece { row: start, column: 0, rows: 1, columns: count * rows },
            true => Piece { row: start, column: 0, rows: count, columns: rows },
            false => Piece { row: 0, column: start, rows, columns: count },
        }
    }

    fn records_are_dense(self) -> bool {
        let Records { rows, splits, .. } = self.records;
        rows == if splits { self.job.shape.source_stride } else { self.job.shape.target_stride }
    }

    fn move_chunk(self, start: usize, count: usize, is_last: bool, mut lookahead: Lookahead, scratch: &mut [u8]) {
        let Records { rows, splits, .. } = self.records;
        let (job, piece) = (self.job, self.piece(start, count));
        let (input, output) = scratch.split_at_mut(BUFFER_BYTES);
        let (record_bytes, row_bytes) = (rows * job.size, count * job.size);
        let lines = row_bytes.div_ceil(LINE);
        let gaps = !self.records_are_dense();
        let matrix_source = (job.source_at(piece.row, piece.column), job.source_pitch);
        let matrix_target = (job.target_at(piece.row, piece.column), job.target_pitch);
        let staged_source = (input.as_mut_ptr(), piece.columns * job.size);
        let staged_target = (output.as_mut_ptr(), if splits { lines * LINE } else { record_bytes });
        let (stages_source, stages_target) = (is_last || gaps && splits, is_last || gaps && !splits);

        // SAFETY: the piece lies within both matrices, and is this task's alone. Unless it is the last, it is whole lines
        // of each row, and a block beyond it is this task's too. The buffers have room for whole lines and a block.
        unsafe {
            let source = if let Some(convert) = job.convert {
                convert(piece, input, &mut lookahead);
                (input.as_ptr(), staged_source.1)
            } else if stages_source {
                copy_rows(matrix_source, staged_source, piece.rows, staged_source.1);
                (staged_source.0.cast_const(), staged_source.1)
            } else {
                matrix_source
            };
            let target = if stages_target { staged_target } else { matrix_target };
            self.records.move_lines(source, target, lines, lookahead);
            if stages_target {
                let (rows, bytes) = if splits { (rows, row_bytes) } else { (count, record_bytes) };
                copy_rows((target.0, target.1), matrix_target, rows, bytes);
            }
        }
    }
}

/// # Safety
/// Each address, with its pitch, starts `rows` rows of `bytes`.
unsafe fn copy_rows(source: (*const u8, usize), target: (*mut u8, usize), rows: usize, bytes: usize) {
    let (rows, bytes) = if source.1 == bytes && target.1 == bytes { (1, rows * bytes) } else { (rows, bytes) };
    for row in 0..rows {
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(source.0.add(row * source.1), target.0.add(row * target.1), bytes) };
    }
}
