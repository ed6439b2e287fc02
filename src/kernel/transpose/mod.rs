//! Transposition: of vectors in registers, and of matrices in memory, whose elements may be converted on the way.
//!
//! A matrix is moved in [`squares`] of one cache line a side, or by [`skinny`] if it is too narrow for those. Both see only
//! bytes: a [`Conversion`] fills a small buffer for them, so that adding one compiles no further transposing code.

mod conversion;
mod job;
mod records;
mod registers;
mod skinny;
mod squares;
mod strip;

use bytemuck::{cast_slice, cast_slice_mut};
pub use conversion::Conversion;
use job::{Convert, Job};
pub use registers::{block_lanes, transpose_blocks, transpose_square};

use crate::error::Result;
use crate::threads::Threads;

const LINE: usize = 64;

/// The shape of a row-major source, and the elements from each row to the next in it and in its transpose.
#[derive(Clone, Copy)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub source_stride: usize,
    pub target_stride: usize,
}

impl Shape {
    pub fn dense(rows: usize, columns: usize) -> Self {
        Self { rows, columns, source_stride: columns, target_stride: rows }
    }

    /// How far a [`Conversion`] counts columns. It gets narrow rows laid end to end, and then counts on past each.
    pub fn columns_counted(self) -> usize {
        if self.columns < LINE { (self.rows * self.columns).min(skinny::CHUNK_BYTES) } else { self.columns }
    }
}

/// Transposes elements of 1, 2, 4 or 8 bytes, which need no alignment. It fails only for want of scratch.
///
/// # Panics
/// If a buffer is too short for the shape.
#[inline]
pub fn transpose(shape: Shape, element_size: usize, source: &[u8], target: &mut [u8], threads: Threads) -> Result {
    run(shape, (source, element_size), None, (target, element_size), threads)
}

/// As [`transpose`], but converts the elements first.
pub fn transpose_converted<C: Conversion>(
    shape: Shape,
    conversion: &C,
    source: &[C::In],
    target: &mut [C::Out],
    threads: Threads,
) -> Result {
    let convert: &Convert = &|piece, staged, lookahead| {
        let source = &source[piece.row * shape.source_stride + piece.column..];
        conversion::convert_piece(conversion, piece, source, shape.source_stride, cast_slice_mut(staged), lookahead);
    };
    let (source, target) = ((cast_slice(source), size_of::<C::In>()), (cast_slice_mut(target), size_of::<C::Out>()));
    run(shape, source, Some(convert), target, threads)
}

/// Each buffer comes with the size of its elements.
fn run(
    shape: Shape,
    source: (&[u8], usize),
    convert: Option<&Convert>,
    target: (&mut [u8], usize),
    threads: Threads,
) -> Result {
    if shape.rows == 0 || shape.columns == 0 {
        return Ok(());
    }
    let job = Job::new(shape, source, convert, target, threads);
    match job.size {
        size if shape.rows.min(shape.columns) * size < LINE => skinny::run(&job),
        1 => squares::run::<u8>(&job),
        2 => squares::run::<u16>(&job),
        4 => squares::run::<u32>(&job),
        _ => squares::run::<u64>(&job),
    }
}
