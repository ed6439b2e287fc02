//! x86-64: detection, and what its vector widths share.

mod avx2;
mod avx512;
pub mod bf16;
mod sse2;
pub mod vnni;

use std::arch::is_x86_feature_detected as has;
use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch, _mm_sfence};

pub use avx2::Avx2;
pub use avx512::Avx512;
pub use sse2::Sse2 as Baseline;

use super::simd::{extreme, feature_sets};
use super::{Integer, Lane, Level, Simd};

/// The standard library's detection also checks that the operating system saves the registers. It reads each
/// CPUID bit alone, so a level asks for those that it builds on: a hypervisor may mask any of them.
#[inline]
pub fn supports(level: Level) -> bool {
    match level {
        Level::Avx2 => has!("avx") && has!("avx2") && has!("fma") && has!("f16c") && has!("bmi1") && has!("bmi2"),
        Level::AvxVnni => has!("avxvnni") && supports(Level::Avx2),
        Level::Avx512 => {
            has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") && supports(Level::Avx2)
        }
        Level::Avx512Vnni => has!("avx512vnni") && supports(Level::Avx512),
        Level::Avx512Bf16 => has!("avx512bf16") && supports(Level::Avx512Vnni),
        _ => false,
    }
}

/// Asks for the cache line at `address`, which may be anywhere.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    // SAFETY: SSE is part of x86-64, and a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

/// Orders streamed stores before whatever follows.
#[inline(always)]
pub fn finish_streaming() {
    // SAFETY: SSE is part of x86-64.
    unsafe { _mm_sfence() }
}

macro_rules! with_simd {
    (|$simd:ident| $kernel:expr) => {
        match $crate::isa::level() {
            $crate::isa::Level::Portable => $crate::isa::enabled!($crate::isa::native::Baseline, $simd, $kernel),
            $crate::isa::Level::Avx2 | $crate::isa::Level::AvxVnni => {
                $crate::isa::enabled!($crate::isa::native::Avx2, $simd, $kernel)
            }
            _ => $crate::isa::enabled!($crate::isa::native::Avx512, $simd, $kernel),
        }
    };
}

pub(crate) use with_simd;

feature_sets! {
    with_avx2: "avx2,fma,f16c,bmi1,bmi2",
    with_avx_vnni: "avxvnni,avx2,fma,f16c,bmi1,bmi2",
    with_avx512: "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2",
    with_avx512_vnni: "avx512vnni,avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2",
    with_avx512_bf16: "avx512bf16,avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2",
}

/// Gathers the low or high halves of lanes by packing, which is exact once each half has been extended.
#[inline(always)]
fn pack_halves<S: Simd, Wide: Integer, Half: Integer>(simd: S, pair: [S::Register; 2], high: bool) -> S::Register {
    let bits = 8 * size_of::<Half>() as u32;
    let [mut a, mut b] = pair;
    if !high {
        (a, b) = (simd.shift_left::<Wide>(a, bits), simd.shift_left::<Wide>(b, bits));
    }
    simd.pack::<Wide, Half>(simd.shift_right::<Wide>(a, bits), simd.shift_right::<Wide>(b, bits))
}

/// Orders unsigned lanes with the signed comparison, the only one before AVX-512.
///
/// # Safety
/// The CPU must have `S`.
#[inline(always)]
unsafe fn greater_unsigned<S: Simd, Signed: Lane>(a: S::Register, b: S::Register) -> S::Register {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assume() };
    let top = simd.splat(Signed::LOWEST);
    simd.greater::<Signed>(simd.xor::<Signed>(a, top), simd.xor::<Signed>(b, top))
}

/// The methods of [`Simd`] that have the same form at every width, given that width's intrinsics.
macro_rules! shared_methods {
    (
        splat: $splat8:ident $splat16:ident $splat32:ident $splat64:ident;
        left: $left16:ident $left32:ident $left64:ident;
        right: $right16:ident $right32:ident $right64:ident, signed $signed16:ident $signed32:ident;
        pack: $i16_i8:ident $i16_u8:ident $i32_i16:ident $($i32_u16:ident)?;
        shuffle: $shuffle:ident;
        $($name:ident($($operand:ident),+): $instruction:expr;)*
    ) => {
        #[inline(always)]
        fn splat<T: Lane>(self, value: T) -> Self::Register {
            // SAFETY: the token proves that the instructions are there.
            unsafe {
                match const { size_of::<T>() } {
                    1 => $splat8(bits(value)),
                    2 => $splat16(bits(value)),
                    4 => $splat32(bits(value)),
                    _ => $splat64(bits(value)),
                }
            }
        }

        #[inline(always)]
        fn shift_left<T: Integer>(self, a: Self::Register, count: u32) -> Self::Register {
            // SAFETY: the token proves that the instructions are there.
            unsafe {
                let by = _mm_cvtsi32_si128(count as i32);
                match const { size_of::<T>() } {
                    1 => self.and::<u8>($left16(a, by), self.splat(u8::MAX << count)),
                    2 => $left16(a, by),
                    4 => $left32(a, by),
                    _ => $left64(a, by),
                }
            }
        }

        #[inline(always)]
        fn shift_right<T: Integer>(self, a: Self::Register, count: u32) -> Self::Register {
            // SAFETY: the token proves that the instructions are there.
            unsafe {
                let by = _mm_cvtsi32_si128(count as i32);
                match T::ID {
                    U8 => self.and::<u8>($right16(a, by), self.splat(u8::MAX >> count)),
                    U16 => $right16(a, by),
                    U32 => $right32(a, by),
                    U64 => $right64(a, by),
                    I16 => $signed16(a, by),
                    I32 => $signed32(a, by),
                    _ => lanewise::shift_right::<T, _>(a, count),
                }
            }
        }

        #[inline(always)]
        fn pack<Wide: Integer, Narrow: Integer>(self, a: Self::Register, b: Self::Register) -> Self::Register {
            // SAFETY: the token proves that the instructions are there.
            unsafe {
                match const { if Wide::ID == I16 || Wide::ID == I32 { Narrow::ID } else { u8::MAX } } {
                    I8 => $i16_i8(a, b),
                    U8 => $i16_u8(a, b),
                    I16 => $i32_i16(a, b),
                    $(U16 => $i32_u16(a, b),)?
                    _ => lanewise::pack::<Wide, Narrow, _>(a, b),
                }
            }
        }

        shared_methods!(@unzip unzip_even, false, $shuffle, 0x88, zip_low);
        shared_methods!(@unzip unzip_odd, true, $shuffle, 0xDD, zip_high);

        $(
            #[inline(always)]
            fn $name(self, $($operand: Self::Register),+) -> Self::Register {
                // SAFETY: the token proves that the instruction is there.
                bits(unsafe { $instruction($(bits($operand)),+) })
            }
        )*
    };
    (@unzip $name:ident, $high:literal, $shuffle:ident, $pattern:literal, $zip:ident) => {
        #[inline(always)]
        fn $name<T: Lane>(self, a: Self::Register, b: Self::Register) -> Self::Register {
            match const { size_of::<T>() } {
                1 => super::pack_halves::<_, i16, i8>(self, [a, b], $high),
                2 => super::pack_halves::<_, i32, i16>(self, [a, b], $high),
                // SAFETY: the token proves that the instruction is there.
                4 => bits(unsafe { $shuffle::<$pattern>(bits(a), bits(b)) }),
                _ => self.$zip::<T>(a, b),
            }
        }
    };
}

/// Implements [`Simd::widen`] from the extending moves, listed by the narrow type and then by the wide size.
macro_rules! widen_with {
    ($($narrow:pat => { $($bytes:literal => $instruction:ident),* })*) => {
        #[inline(always)]
        fn widen<Narrow: Integer, Wide: Integer>(self, a: Self::Register) -> Self::Register {
            match Narrow::ID {
                $($narrow => match const { size_of::<Wide>() } {
                    // SAFETY: the token proves that the instruction is there.
                    $($bytes => unsafe { $instruction(bits(a)) },)*
                    _ => a,
                },)*
                _ => a,
            }
        }
    };
}

use {shared_methods, widen_with};
