//! The element-wise loops: [`Streams::map`] writes an output, while [`fold`] and [`find`] only read.
//!
//! ```ignore
//! Streams::new([Operand::Slice(a), Operand::Output], output).split(#[inline(always)] |part| {
//!     with_simd!(|simd| part.map(simd, #[inline(always)] |step| [step.load(0, 0) + step.load(1, 0)]))
//! });
//! ```
//!
//! Where the task is not inlined, its copy of the streams stalls on the stores that made them, for some 15 ns a call.

mod map;
mod scan;
mod split;
mod streams;

pub use map::Step;
pub use scan::{find, fold};
pub use split::{fold_parts, split_range, workers_and_tasks};
pub use streams::Streams;

/// Vectors of each stream that one turn of a loop handles.
const UNROLL: usize = 4;
pub const CACHE_LINE: usize = 64;
/// Bytes of all streams together from which they are taken to come from memory, and not to fit the caches afterwards.
pub const UNCACHED_BYTES: usize = 24 << 20;

/// For a loop over memory, in which the hardware alone falls behind: asks for the `bytes` a page beyond `start`.
#[inline(always)]
pub fn fetch_ahead<T>(start: *const T, bytes: usize) {
    for line in 0..bytes.div_ceil(CACHE_LINE) {
        crate::isa::prefetch(start.cast::<u8>().wrapping_add((4 << 10) + line * CACHE_LINE));
    }
}
