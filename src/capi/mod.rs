//! The C ABI. Each folder gives the header of its name. An export converts its arguments, calls safe Rust and reports.

mod arguments;
mod bm_native_ref;
mod boundary;
mod cpukern;
mod handle;
mod kernel_cblas;
mod raw;
