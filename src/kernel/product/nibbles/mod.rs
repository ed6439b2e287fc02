//! Kernels whose right operand has unsigned 4-bit elements, which stay that small until they reach a register.
//!
//! In their panels a lane holds two steps, the first in the low nibbles of its bytes and the second in the high ones.
//! [`Panels::step`](super::Panels::step) goes from one such *line* of lanes to the next. The depth is a multiple of
//! [`RUN`].

mod strips;
mod tile;

pub use strips::{STRIP_COLUMNS, STRIP_DEPTH, pack_strips};
pub use tile::{GroupHeader, scale_with_zero_point};

use super::{Format, Kernel, Summation};
use crate::isa::mac::{Groups, Mac};
use crate::isa::{Level, Simd, Vector};

/// The depth whose products are sure to fit 16-bit sums: 16 of them, each at most 15 * 128.
pub const RUN: usize = 32;

/// What one multiply-accumulate can do with nibbles. The left operand is signed bytes.
pub struct NibbleKernels {
    /// Integer sums, with each nibble as the upper half of an unsigned byte. Its in-place tiles read strips.
    pub exact: Kernel,
    /// f32 sums. Each segment of the left rows is a group with its own scales: it starts with a [`GroupHeader`], and its
    /// part of a panel starts with a line of [`scale_with_zero_point`].
    pub grouped: Kernel,
}

impl NibbleKernels {
    /// `ByLane` must multiply lane by lane, where `M` may take its left group from one lane.
    const fn with_two_forms<M: Mac, ByLane: Mac>(level: Level, speed_by_lane: u64) -> Self {
        const FORMATS: [Format; 2] = [Format::I8, Format::U8];
        let exact = Kernel::new(level, "s8u4_exact", FORMATS, tile::tiles::<M, false>(), speed_by_lane);
        let grouped = Kernel::new(level, "s8u4_grouped", FORMATS, tile::tiles::<M, true>(), speed_by_lane);
        let exact = exact.reading_in_place(strips::tiles::<ByLane>());
        Self { exact, grouped: Kernel { summation: Summation::Fused, ..grouped } }
    }

    const fn with_strips<M: Mac>(level: Level, speed_by_lane: u64) -> Self {
        Self::with_two_forms::<M, M>(level, speed_by_lane)
    }

    /// The best that may run at `level`.
    pub fn best(level: Level) -> &'static Self {
        let mut allowed = KERNELS.iter().filter(|kernels| kernels.exact.level <= level);
        allowed.find(|kernels| kernels.exact.level.is_available()).expect("no portable kernel")
    }
}

#[cfg(not(target_arch = "aarch64"))]
use crate::isa::{mac::NibblePairs, native::Baseline};
#[cfg(not(target_arch = "aarch64"))]
const PORTABLE: NibbleKernels = NibbleKernels::with_strips::<NibblePairs<Baseline>>(Level::Portable, 8);

#[cfg(target_arch = "x86_64")]
static KERNELS: &[NibbleKernels] = {
    use crate::isa::native::vnni::{RIGHT_UNSIGNED, Vnni};
    use crate::isa::native::{Avx2, Avx512};
    &[
        NibbleKernels::with_strips::<Vnni<Avx512, RIGHT_UNSIGNED>>(Level::Avx512Vnni, 24),
        NibbleKernels::with_strips::<NibblePairs<Avx512>>(Level::Avx512, 18),
        NibbleKernels::with_strips::<Vnni<Avx2, RIGHT_UNSIGNED>>(Level::AvxVnni, 24),
        NibbleKernels::with_strips::<NibblePairs<Avx2>>(Level::Avx2, 18),
        PORTABLE,
    ]
};

/// A nibble is also a signed byte.
#[cfg(target_arch = "aarch64")]
static KERNELS: &[NibbleKernels] = {
    use crate::isa::native::dot::{InOrder, LaneDot};
    use crate::isa::native::long::LongNibbles;
    &[
        NibbleKernels::with_two_forms::<InOrder, LaneDot<i8, i8>>(Level::DotProd, 17),
        NibbleKernels::with_strips::<LongNibbles>(Level::Portable, 4),
    ]
};

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static KERNELS: &[NibbleKernels] = &[PORTABLE];

/// The low or the high nibble of each byte.
#[inline(always)]
fn nibbles<S: Simd>(bytes: Groups<S>, high: bool) -> Groups<S> {
    if high { (bytes.cast::<u8>() >> 4).cast() } else { bytes & Vector::splat(bytes.simd(), 0x0F0F_0F0F) }
}

type Totals<M> = Vector<<M as Mac>::Simd, i32>;
type RunSums<M> = Vector<<M as Mac>::Simd, <M as Mac>::Sum>;

/// What the products of a [`RUN`] are added to: the totals themselves, unless the instruction's sums have 16 bits.
#[inline(always)]
fn begin_run<M: Mac>(totals: Totals<M>) -> RunSums<M> {
    if size_of::<M::Sum>() == 2 { Vector::zero(totals.simd()) } else { totals.cast() }
}

#[inline(always)]
fn end_run<M: Mac>(totals: Totals<M>, sums: RunSums<M>) -> Totals<M> {
    if size_of::<M::Sum>() == 2 {
        totals + sums.cast::<i16>().dot_pairs(Vector::splat(totals.simd(), 1))
    } else {
        sums.cast()
    }
}
