//! Transposition: of vectors in registers, and of matrices in memory.

mod registers;

pub(crate) use registers::unrolled;
#[allow(unused_imports)]
pub use registers::{block_lanes, read_columns, transpose_blocks, transpose_square};
