//! What an instruction set must provide. Kernels use it through [`Vector`], where the operations are described.

use bytemuck::{Pod, Zeroable};

use super::{Float, Integer, Lane, Vector, lanewise, partial, soft_f16};

macro_rules! lanewise_by_default {
    ($($name:ident$(<$($lane:ident: $bound:ident),+>)?($($operand:ident),+);)*) => {$(
        #[inline(always)]
        fn $name$(<$($lane: $bound),+>)?(self, $($operand: Self::Register),+) -> Self::Register {
            lanewise::$name::<$($($lane,)+)? _>($($operand),+)
        }
    )*};
}

/// A token that proves an instruction set to be present. The defaults are plain Rust, and suit 16-byte registers.
pub trait Simd: Copy + Send + Sync + 'static {
    type Register: Pod;
    const BYTES: usize = size_of::<Self::Register>();
    const REGISTERS: usize;
    /// Registers to leave for values on their way to a sum. A compiler that plans for in-order cores keeps many.
    const IN_FLIGHT: usize = 1;
    /// Whether a partial load or store is one instruction, which also takes a whole register.
    const MASKS: bool = false;

    /// # Safety
    /// The CPU must have the instruction set.
    unsafe fn assume() -> Self;

    /// Calls `kernel` with the instructions enabled. They reach only what is inlined, so `kernel` and all that it calls
    /// with a vector must be `#[inline(always)]`.
    #[inline(always)]
    fn enable<T>(self, kernel: impl FnOnce() -> T) -> T {
        kernel.call_outlined()
    }

    /// An offset that several rows share. Where the compiler would keep a pointer for each row instead, this hides it.
    #[inline(always)]
    fn opaque(self, offset: usize) -> usize {
        offset
    }

    lanewise_by_default! {
        add<T: Lane>(a, b);
        sub<T: Lane>(a, b);
        mul<T: Lane>(a, b);
        div<T: Float>(a, b);
        min<T: Lane>(a, b);
        max<T: Lane>(a, b);
        equal<T: Lane>(a, b);
        greater<T: Lane>(a, b);
        add_saturating<T: Integer>(a, b);
        and<T: Lane>(a, b);
        or<T: Lane>(a, b);
        xor<T: Lane>(a, b);
        zip_low<T: Lane>(a, b);
        zip_high<T: Lane>(a, b);
        unzip_even<T: Lane>(a, b);
        unzip_odd<T: Lane>(a, b);
        widen<Narrow: Integer, Wide: Integer>(a);
        pack<Wide: Integer, Narrow: Integer>(a, b);
        shuffle_bytes(a, indices);
        permute(a, indices);
        dot_pairs(a, b);
        i32_to_f32(a);
        round_to_i32(a);
        truncate_to_i32(a);
    }

    #[inline(always)]
    fn dot_byte_pairs(self, unsigned: Self::Register, signed: Self::Register) -> Self::Register {
        let (unsigned, signed) = (Vector::<_, u16>::new(self, unsigned), Vector::<_, i16>::new(self, signed));
        let even = (unsigned & Vector::splat(self, 0xFF)).cast() * (signed << 8 >> 8);
        (even + (unsigned >> 8).cast() * (signed >> 8)).register
    }

    #[inline(always)]
    fn f16_to_f32(self, a: Self::Register) -> Self::Register {
        soft_f16::widen(Vector::new(self, a)).register
    }

    #[inline(always)]
    fn f32_to_f16(self, a: Self::Register) -> Self::Register {
        soft_f16::narrow(Vector::new(self, a)).register
    }

    #[inline(always)]
    fn splat<T: Lane>(self, value: T) -> Self::Register {
        lanewise::splat(value)
    }

    #[inline(always)]
    fn shift_left<T: Integer>(self, a: Self::Register, bits: u32) -> Self::Register {
        lanewise::shift_left::<T, _>(a, bits)
    }

    #[inline(always)]
    fn shift_right<T: Integer>(self, a: Self::Register, bits: u32) -> Self::Register {
        lanewise::shift_right::<T, _>(a, bits)
    }

    #[inline(always)]
    fn mul_add(self, a: Self::Register, b: Self::Register, addend: Self::Register) -> Self::Register {
        self.add::<f32>(self.mul::<f32>(a, b), addend)
    }

    #[inline(always)]
    fn select<T: Lane>(self, mask: Self::Register, set: Self::Register, clear: Self::Register) -> Self::Register {
        self.xor::<T>(self.and::<T>(self.xor::<T>(set, clear), mask), clear)
    }

    #[inline(always)]
    fn any(self, a: Self::Register) -> bool {
        bytemuck::bytes_of(&a) != bytemuck::bytes_of(&Self::Register::zeroed())
    }

    #[inline(always)]
    fn upper_half(self, a: Self::Register) -> Self::Register {
        self.zip_high::<u64>(a, a)
    }

    #[inline(always)]
    fn join_lower_halves(self, a: Self::Register, b: Self::Register) -> Self::Register {
        self.zip_low::<u64>(a, b)
    }

    #[inline(always)]
    fn zip_blocks(self, a: Self::Register, b: Self::Register) -> [Self::Register; 2] {
        [a, b]
    }

    #[inline(always)]
    fn splat_block(self, block: u128) -> Self::Register {
        bytemuck::cast(block)
    }

    /// # Safety
    /// `source` must be readable for `bytes`: 2, 4, 8, 16, 32 or 64, and no more than a register.
    #[inline(always)]
    unsafe fn load_low(self, source: *const u8, bytes: usize) -> Self::Register {
        let mut register = Self::Register::zeroed();
        // SAFETY: the caller vouches for the source, and the bytes fit the register.
        unsafe { source.copy_to_nonoverlapping((&raw mut register).cast(), bytes) };
        register
    }

    /// # Safety
    /// A block must be readable at `source` and, for each further block of a register, `stride` bytes on.
    #[inline(always)]
    unsafe fn load_blocks(self, source: *const u8, _stride: usize) -> Self::Register {
        // SAFETY: the caller's promise.
        unsafe { self.load_low(source, lanewise::BLOCK) }
    }

    /// # Safety
    /// `source` must be readable for `bytes`, which is less than a register.
    #[inline(always)]
    unsafe fn load_partial(self, source: *const u8, bytes: usize) -> Self::Register {
        // SAFETY: the caller's promise.
        bytemuck::cast(unsafe { partial::load(source, bytes) })
    }

    /// # Safety
    /// `target` must be writable for `bytes`, which is less than a register.
    #[inline(always)]
    unsafe fn store_partial(self, target: *mut u8, a: Self::Register, bytes: usize) {
        // SAFETY: the caller's promise.
        unsafe { partial::store(target, bytemuck::cast(a), bytes) }
    }

    /// # Safety
    /// `target` must be writable and aligned for a register.
    #[inline(always)]
    unsafe fn stream(self, target: *mut u8, a: Self::Register) {
        // SAFETY: the caller's promise.
        unsafe { target.cast::<Self::Register>().write_unaligned(a) }
    }
}

/// Keeps a kernel in a function of its own, so that callers do not pay for its stack frame on other instruction sets.
trait Outlined<T>: FnOnce() -> T + Sized {
    #[inline(never)]
    fn call_outlined(self) -> T {
        self()
    }
}

impl<T, F: FnOnce() -> T> Outlined<T> for F {}

/// Implements two-operand methods of [`Simd`] from a table of lane types and instructions.
macro_rules! instructions {
    ($($name:ident<$bound:ident> { $($lanes:pat => $instruction:expr),* $(,)? })*) => {$(
        #[inline(always)]
        #[allow(unreachable_patterns, unused_unsafe)]
        fn $name<T: $crate::isa::$bound>(self, a: Self::Register, b: Self::Register) -> Self::Register {
            use $crate::isa::simd::bits;
            match T::ID {
                // SAFETY: the token proves that the instruction is there.
                $($lanes => bits(unsafe { $instruction(bits(a), bits(b)) }),)*
                _ => $crate::isa::lanewise::$name::<T, _>(a, b),
            }
        }
    )*};
}

pub(super) use instructions;

/// Defines `WithFeatures`, whose methods call a kernel with a set of target features enabled.
macro_rules! feature_sets {
    ($($name:ident: $features:literal,)*) => {
        /// Methods of the kernel's own type, so that each is compiled with its kernel's module and not all in one unit.
        trait WithFeatures<T>: FnOnce() -> T + Sized {$(
            /// # Safety
            /// The CPU must have the features.
            #[target_feature(enable = $features)]
            unsafe fn $name(self) -> T {
                self()
            }
        )*}

        impl<T, F: FnOnce() -> T> WithFeatures<T> for F {}
    };
}

pub(super) use feature_sets;

/// The maximum or minimum, for the lanes that have no instruction for it.
///
/// # Safety
/// The CPU must have `S`.
#[inline(always)]
pub(super) unsafe fn extreme<S: Simd, T: Lane, const MAX: bool>(a: S::Register, b: S::Register) -> S::Register {
    // SAFETY: the caller's promise.
    let simd = unsafe { S::assume() };
    simd.select::<T>(if MAX { simd.greater::<T>(a, b) } else { simd.greater::<T>(b, a) }, a, b)
}

/// The low bytes of `value` as another type: what lets one untyped register serve every intrinsic.
#[inline(always)]
pub(super) fn bits<From: Pod, To: Pod>(value: From) -> To {
    assert!(size_of::<To>() <= size_of::<From>());
    // SAFETY: there are enough bytes, and any bytes are a `To`.
    unsafe { (&raw const value).cast::<To>().read_unaligned() }
}
