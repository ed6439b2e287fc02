//! The element-wise loops: [`Streams::map`] writes an output, while [`fold`] and [`find`] only read.
//!
//! ```ignore
//! Streams::new([Operand::Slice(a), Operand::Output], output).split(|part| {
//!     with_simd!(|simd| part.map(simd, #[inline(always)] |step| [step.load(0, 0) + step.load(1, 0)]))
//! });
//! ```

mod map;
mod scan;
mod split;
mod streams;

#[allow(unused_imports)]
pub use {
    map::Step,
    scan::{find, fold},
    split::{fold_parts, split_range, workers_and_tasks},
    streams::Streams,
};

/// Vectors of each stream that one turn of a loop handles.
const UNROLL: usize = 4;
const CACHE_LINE: usize = 64;
/// Bytes by which prefetches run ahead of loads.
const PREFETCH_DISTANCE: usize = 1024;
/// Bytes of all streams together from which they are taken to come from memory, and not to fit the caches afterwards.
const UNCACHED_BYTES: usize = 24 << 20;
