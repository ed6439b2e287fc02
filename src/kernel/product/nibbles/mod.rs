//! Kernels whose right operand has unsigned 4-bit elements, which stay that small until they reach a register.
//!
//! In their panels a lane holds two steps, the first in the low nibbles of its bytes and the second in the high ones.
//! [`Panels::step`](super::Panels::step) goes from one such *line* of lanes to the next. The depth is a multiple of
//! [`RUN`].

mod grouped;
mod run;
mod strips;
mod tile;

pub use grouped::{DEFAULT_ZERO_POINT, GroupHeader, GroupedOperands, GroupedTiles, scale_with_zero_point};
pub use run::RUN;
pub use strips::{STRIP_COLUMNS, STRIP_DEPTH, pack_strips};

use super::{Format, Kernel};
use crate::isa::Level;
use crate::isa::mac::Mac;
#[cfg(not(target_arch = "aarch64"))]
use crate::isa::{mac::NibblePairs, native::Baseline};

/// What one multiply-accumulate can do with nibbles. The left operand is signed bytes.
pub struct NibbleKernels {
    /// Integer sums, with each nibble as the upper half of an unsigned byte. Its in-place tiles read strips.
    pub exact: Kernel,
    pub grouped: GroupedTiles,
}

impl NibbleKernels {
    /// `ByLane` must multiply lane by lane, where `M` may take its left group from one lane.
    const fn with_two_forms<M: Mac, ByLane: Mac>(level: Level, speed_by_lane: u64) -> Self {
        let exact = Kernel::new(level, "s8u4_exact", [Format::I8, Format::U8], tile::tiles::<M>(), speed_by_lane);
        Self { exact: exact.reading_in_place(strips::tiles::<ByLane>()), grouped: GroupedTiles::of::<M>() }
    }

    const fn new<M: Mac>(level: Level, speed_by_lane: u64) -> Self {
        Self::with_two_forms::<M, M>(level, speed_by_lane)
    }

    /// The best that may run at `level`.
    pub fn best(level: Level) -> &'static Self {
        let mut allowed = KERNELS.iter().filter(|kernels| kernels.exact.level <= level);
        allowed.find(|kernels| kernels.exact.level.is_available()).expect("no portable kernel")
    }
}

#[cfg(not(target_arch = "aarch64"))]
const PORTABLE: NibbleKernels = NibbleKernels::new::<NibblePairs<Baseline>>(Level::Portable, 8);

#[cfg(target_arch = "x86_64")]
static KERNELS: &[NibbleKernels] = {
    use crate::isa::native::vnni::{RIGHT_UNSIGNED, Vnni};
    use crate::isa::native::{Avx2, Avx512};
    &[
        NibbleKernels::new::<Vnni<Avx512, RIGHT_UNSIGNED>>(Level::Avx512Vnni, 24),
        NibbleKernels::new::<NibblePairs<Avx512>>(Level::Avx512, 18),
        NibbleKernels::new::<Vnni<Avx2, RIGHT_UNSIGNED>>(Level::AvxVnni, 24),
        NibbleKernels::new::<NibblePairs<Avx2>>(Level::Avx2, 18),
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
        NibbleKernels::new::<LongNibbles>(Level::Portable, 4),
    ]
};

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static KERNELS: &[NibbleKernels] = &[PORTABLE];
