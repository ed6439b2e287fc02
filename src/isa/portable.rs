//! Plain Rust, for any architecture.

use super::{Level, Simd};

/// Needs no instruction set; the compiler vectorises what it can.
#[derive(Clone, Copy)]
pub struct Baseline;

impl Simd for Baseline {
    type Register = [u64; 2];
    const REGISTERS: usize = 16;

    unsafe fn assume() -> Self {
        Self
    }
}

pub fn supports(_: Level) -> bool {
    false
}

/// Asks for the cache line at `address`, which may be anywhere.
#[inline(always)]
pub fn prefetch(_address: *const u8) {}

/// Orders streamed stores before whatever follows.
#[inline(always)]
pub fn finish_streaming() {}

macro_rules! with_simd {
    (|$simd:ident| $kernel:expr) => {
        $crate::isa::enabled!($crate::isa::native::Baseline, $simd, $kernel)
    };
}

pub(crate) use with_simd;
