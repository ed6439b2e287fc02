//! The kernels of a matrix product `sums = left * right`: tiles, and the packers that feed them.
//!
//! The left operand is broadcast from memory one 32-bit group at a time, so its rows can be read in place. The right
//! operand is read as vectors of such groups, one lane for each column. A *step* is one lane's worth of depth.

pub(super) mod conversion;
pub(super) mod dots;
pub(super) mod feed;
mod finishing;
mod format;
mod lookahead;
pub mod nibbles;
pub mod one_panel;
mod pack_columns;
mod pack_panels;
mod pack_rows;
mod pack_summed;
mod reach;
mod row_sums;
#[cfg(target_arch = "x86_64")]
pub mod split_left;
mod squares;
pub mod sweep;
mod table;
mod tile;
mod transposed;

pub use dots::{DotOperands, Dots, column_length, straighten_columns};
pub use finishing::{Finish, FinishingTiles};
pub use format::Format;
pub use lookahead::{Lookahead, Region};
pub use pack_columns::pack_columns;
pub(super) use pack_panels::interleave_rows;
pub use pack_panels::{pack_matrix, pack_panels};
pub use pack_rows::pack_rows;
pub use pack_summed::{Bytes, pack_summed};
pub use row_sums::add_row_sums;
pub use table::{KERNELS, Kernel, Summation};
pub(super) use tile::add_products;
pub use tile::{MAX_ROWS, Operands, Panels, Tiles};
pub use transposed::STRIP_COLUMNS as TRANSPOSED_STRIP;
