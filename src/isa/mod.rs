//! Instruction sets: detection, and the vector that every kernel is written in.
//!
//! A kernel is an `#[inline(always)]` function generic over [`Simd`], entered with `with_simd!(|simd| kernel(simd, ..))`.
//! Whatever it calls with a [`Vector`], closures included, must be `#[inline(always)]` too, or its instructions become
//! calls. So enter inside each task of the pool, and pass no vector to the standard library's `map` or `from_fn`.

mod float_mode;
mod lane;
mod lanewise;
mod level;
pub mod mac;
#[cfg_attr(target_arch = "x86_64", path = "x86/mod.rs")]
#[cfg_attr(target_arch = "aarch64", path = "arm/mod.rs")]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), path = "portable.rs")]
pub mod native;
mod partial;
mod rearrange;
mod simd;
mod soft_f16;
mod vector;

pub use float_mode::FloatMode;
pub use lane::{Float, Integer, Lane};
pub use level::{Level, level};
pub(crate) use native::with_simd;
pub use native::{finish_streaming, prefetch};
pub use simd::Simd;
pub use vector::Vector;

const _: () = assert!(cfg!(target_endian = "little"), "lanes and stored formats are little-endian");

/// The size of the vectors that `with_simd!` gives.
#[inline]
pub fn vector_bytes() -> usize {
    match level() {
        Level::Avx2 | Level::AvxVnni => 32,
        Level::Avx512 | Level::Avx512Vnni | Level::Avx512Bf16 => 64,
        _ => 16,
    }
}

/// The same number, of which the compiler then knows nothing: it can neither merge two loads at it, nor replace it with
/// one counter for each address that it is added to.
#[inline(always)]
pub fn opaque(mut value: usize) -> usize {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) value, options(pure, nomem, nostack, preserves_flags));
    }
    value
}

/// One arm of `with_simd!`, which has checked the level.
macro_rules! enabled {
    ($token:ty, $simd:ident, $kernel:expr) => {{
        #[allow(unsafe_code, unused_unsafe)]
        // SAFETY: `level` gives only what the CPU has.
        let $simd = unsafe { <$token as $crate::isa::Simd>::assume() };
        $crate::isa::Simd::enable(
            $simd,
            #[inline(always)]
            move || $kernel,
        )
    }};
}

pub(crate) use enabled;
