//! NEON, which every AArch64 CPU has.

use std::arch::aarch64::*;
use std::arch::asm;

use crate::isa::lane::id::*;
use crate::isa::simd::{bits, extreme, instructions};
use crate::isa::{Integer, Lane, Simd, lanewise};

#[derive(Clone, Copy)]
pub struct Neon;

/// Implements methods of [`Simd`] that take and give whole registers.
macro_rules! methods {
    ($($name:ident($($operand:ident),+): $result:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($operand: uint8x16_t),+) -> uint8x16_t {
            // SAFETY: NEON is part of AArch64.
            bits(unsafe { $result })
        }
    )*};
}

/// An instruction whose intrinsic needs the unstable `f16`.
macro_rules! convert {
    ($instruction:literal, $a:ident) => {{
        let result: uint8x16_t;
        asm!($instruction, lateout(vreg) result, in(vreg) $a, options(pure, nomem, nostack));
        result
    }};
}

impl Simd for Neon {
    type Register = uint8x16_t;
    const REGISTERS: usize = 32;
    const IN_FLIGHT: usize = 12;

    #[inline(always)]
    unsafe fn assume() -> Self {
        Self
    }

    #[inline(always)]
    fn opaque(self, mut offset: usize) -> usize {
        // SAFETY: it is only a comment.
        unsafe { asm!("// {}", inout(reg) offset, options(pure, nomem, nostack, preserves_flags)) };
        offset
    }

    instructions! {
        add<Lane> {
            I8 | U8 => vaddq_u8, I16 | U16 => vaddq_u16, I32 | U32 => vaddq_u32, I64 | U64 => vaddq_u64,
            F32 => vaddq_f32, F64 => vaddq_f64,
        }
        sub<Lane> {
            I8 | U8 => vsubq_u8, I16 | U16 => vsubq_u16, I32 | U32 => vsubq_u32, I64 | U64 => vsubq_u64,
            F32 => vsubq_f32, F64 => vsubq_f64,
        }
        mul<Lane> {
            I8 | U8 => vmulq_u8, I16 | U16 => vmulq_u16, I32 | U32 => vmulq_u32, F32 => vmulq_f32, F64 => vmulq_f64,
        }
        div<Float> { F32 => vdivq_f32, F64 => vdivq_f64 }
        // FMIN and FMAX have rules of their own for NaN and for zeros, so floats compare and select.
        min<Lane> {
            I8 => vminq_s8, U8 => vminq_u8, I16 => vminq_s16, U16 => vminq_u16, I32 => vminq_s32, U32 => vminq_u32,
            _ => extreme::<Self, T, false>,
        }
        max<Lane> {
            I8 => vmaxq_s8, U8 => vmaxq_u8, I16 => vmaxq_s16, U16 => vmaxq_u16, I32 => vmaxq_s32, U32 => vmaxq_u32,
            _ => extreme::<Self, T, true>,
        }
        equal<Lane> {
            I8 | U8 => vceqq_u8, I16 | U16 => vceqq_u16, I32 | U32 => vceqq_u32, I64 | U64 => vceqq_u64,
            F32 => vceqq_f32, F64 => vceqq_f64,
        }
        greater<Lane> {
            I8 => vcgtq_s8, U8 => vcgtq_u8, I16 => vcgtq_s16, U16 => vcgtq_u16, I32 => vcgtq_s32, U32 => vcgtq_u32,
            I64 => vcgtq_s64, U64 => vcgtq_u64, F32 => vcgtq_f32, F64 => vcgtq_f64,
        }
        add_saturating<Integer> { I8 => vqaddq_s8, U8 => vqaddq_u8, I16 => vqaddq_s16, U16 => vqaddq_u16 }
        and<Lane> { _ => vandq_u8 }
        or<Lane> { _ => vorrq_u8 }
        xor<Lane> { _ => veorq_u8 }
        zip_low<Lane> { I8 | U8 => vzip1q_u8, I16 | U16 => vzip1q_u16, I32 | U32 | F32 => vzip1q_u32, _ => vzip1q_u64 }
        zip_high<Lane> { I8 | U8 => vzip2q_u8, I16 | U16 => vzip2q_u16, I32 | U32 | F32 => vzip2q_u32, _ => vzip2q_u64 }
        unzip_even<Lane> { I8 | U8 => vuzp1q_u8, I16 | U16 => vuzp1q_u16, I32 | U32 | F32 => vuzp1q_u32, _ => vuzp1q_u64 }
        unzip_odd<Lane> { I8 | U8 => vuzp2q_u8, I16 | U16 => vuzp2q_u16, I32 | U32 | F32 => vuzp2q_u32, _ => vuzp2q_u64 }
    }

    methods! {
        mul_add(a, b, addend): vfmaq_f32(bits(addend), bits(a), bits(b));
        shuffle_bytes(a, indices): vqtbl1q_u8(a, indices);
        permute(a, indices): {
            let first_bytes = vandq_u32(bits(indices), vdupq_n_u32(3));
            vqtbl1q_u8(a, bits(vmlaq_n_u32(vdupq_n_u32(0x0302_0100), first_bytes, 0x0404_0404)))
        };
        dot_pairs(a, b): vpaddq_s32(vmull_s16(bits(a), bits(b)), vmull_high_s16(bits(a), bits(b)));
        i32_to_f32(a): vcvtq_f32_s32(bits(a));
        round_to_i32(a): vcvtnq_s32_f32(bits(a));
        truncate_to_i32(a): vcvtq_s32_f32(bits(a));
        f16_to_f32(a): convert!("fcvtl {:v}.4s, {:v}.4h", a);
        f32_to_f16(a): convert!("fcvtn {:v}.4h, {:v}.4s", a);
    }

    #[inline(always)]
    fn splat<T: Lane>(self, value: T) -> uint8x16_t {
        // SAFETY: NEON is part of AArch64.
        unsafe {
            match const { size_of::<T>() } {
                1 => vdupq_n_u8(bits(value)),
                2 => bits(vdupq_n_u16(bits(value))),
                4 if T::ID == F32 => bits(vdupq_n_f32(bits(value))),
                4 => bits(vdupq_n_u32(bits(value))),
                _ => bits(vdupq_n_u64(bits(value))),
            }
        }
    }

    #[inline(always)]
    fn shift_left<T: Integer>(self, a: uint8x16_t, count: u32) -> uint8x16_t {
        shift::<T>(a, count.into())
    }

    #[inline(always)]
    fn shift_right<T: Integer>(self, a: uint8x16_t, count: u32) -> uint8x16_t {
        shift::<T>(a, -i64::from(count))
    }

    #[inline(always)]
    fn widen<Narrow: Integer, Wide: Integer>(self, mut a: uint8x16_t) -> uint8x16_t {
        let signed = Narrow::LOWEST.to_i64() < 0;
        let doubles = |bytes| (size_of::<Narrow>()..size_of::<Wide>()).contains(&bytes);
        // SAFETY: NEON is part of AArch64.
        unsafe {
            if doubles(1) {
                a = if signed { bits(vmovl_s8(bits(a))) } else { bits(vmovl_u8(bits(a))) };
            }
            if doubles(2) {
                a = if signed { bits(vmovl_s16(bits(a))) } else { bits(vmovl_u16(bits(a))) };
            }
            if doubles(4) {
                a = if signed { bits(vmovl_s32(bits(a))) } else { bits(vmovl_u32(bits(a))) };
            }
        }
        a
    }

    #[inline(always)]
    fn pack<Wide: Integer, Narrow: Integer>(self, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
        // SAFETY: NEON is part of AArch64.
        unsafe {
            match (Wide::ID, Narrow::ID) {
                (I16, I8) => bits(vqmovn_high_s16(vqmovn_s16(bits(a)), bits(b))),
                (I16, U8) => vqmovun_high_s16(vqmovun_s16(bits(a)), bits(b)),
                (I32, I16) => bits(vqmovn_high_s32(vqmovn_s32(bits(a)), bits(b))),
                (I32, U16) => bits(vqmovun_high_s32(vqmovun_s32(bits(a)), bits(b))),
                (I64, I32) => bits(vqmovn_high_s64(vqmovn_s64(bits(a)), bits(b))),
                _ => lanewise::pack::<Wide, Narrow, _>(a, b),
            }
        }
    }

    #[inline(always)]
    fn select<T: Lane>(self, mask: uint8x16_t, set: uint8x16_t, clear: uint8x16_t) -> uint8x16_t {
        // SAFETY: NEON is part of AArch64.
        unsafe { vbslq_u8(mask, set, clear) }
    }

    #[inline(always)]
    fn any(self, a: uint8x16_t) -> bool {
        // SAFETY: NEON is part of AArch64.
        bits::<_, u64>(unsafe { vpmaxq_u32(bits(a), bits(a)) }) != 0
    }
}

/// Shifts left, or right for a negative `count`.
#[inline(always)]
fn shift<T: Integer>(a: uint8x16_t, count: i64) -> uint8x16_t {
    let counts = Neon.splat(T::from_low_bits(count));
    // SAFETY: NEON is part of AArch64.
    unsafe {
        match T::ID {
            I8 => bits(vshlq_s8(bits(a), bits(counts))),
            U8 => vshlq_u8(a, bits(counts)),
            I16 => bits(vshlq_s16(bits(a), bits(counts))),
            U16 => bits(vshlq_u16(bits(a), bits(counts))),
            I32 => bits(vshlq_s32(bits(a), bits(counts))),
            U32 => bits(vshlq_u32(bits(a), bits(counts))),
            I64 => bits(vshlq_s64(bits(a), bits(counts))),
            _ => bits(vshlq_u64(bits(a), bits(counts))),
        }
    }
}
