//! Right operands in the two formats of `kernel_cblas.h`. Users keep them in files, so they never change.

mod int4;
mod int8;
mod one_panel;

pub use int4::StoredInt4;
pub use int8::StoredInt8;
