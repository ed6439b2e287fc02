//! Every matrix kernel, as data.

use half::{bf16, f16};

use super::conversion::{ToF32, Unchanged};
use super::dots::dots;
use super::feed::{ByteRows, Feed, FloatRows, HalfRows, Listed, Plain};
use super::sweep::{PanelSweep, Sweep, sweep};
use super::transposed::InOrder;
use super::{Dots, FinishingTiles, Format, Tiles};
use crate::dtype::DType;
use crate::isa::mac::{Fused, FusedWidened, Mac, MultiplyThenAdd};
use crate::isa::native::Baseline;
use crate::isa::{Level, Simd};

/// What a kernel promises about its sums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Summation {
    /// Exact, wrapping at 32 bits.
    Integer,
    /// In order along the depth, with each product and each sum rounded: the same bits on every CPU.
    Unfused,
    /// In order along the depth, with the level's fastest multiply-add.
    Fused,
}

/// A family of tiles, and the operands that they take.
pub struct Kernel {
    pub name: &'static str,
    pub level: Level,
    pub summation: Summation,
    pub left: Format,
    /// What the tiles add to each element of the left operand.
    pub left_raised_by: i32,
    pub right: Format,
    /// For a packed right operand.
    pub tiles: Tiles,
    /// For a right operand that is an ordinary matrix, if it can be read in place.
    pub in_place: Option<Tiles>,
    /// Whether those tiles stop at the last column, even inside a vector.
    pub ragged: bool,
    /// For a right operand that is a transposed matrix of one of these types, read in place.
    pub transposed: &'static [(DType, Tiles)],
    /// For a wide matrix of one of these types, read in place by few rows.
    pub sweeps: &'static [(DType, Sweep)],
    /// For a packed right operand that many rows pass.
    pub panel_sweep: Option<PanelSweep>,
    /// For a right operand that is a [list of rows](Listed).
    pub listed: Option<(Tiles, FinishingTiles)>,
    /// For a packed right operand, in the kernels that raw-weight convolutions take.
    pub finishing: Option<FinishingTiles>,
    /// For the last few columns of a packed right operand.
    pub dots: Option<Dots>,
    /// About how many multiply-adds it does in a nanosecond.
    pub speed: u64,
    /// The bytes of right operand to work on at a time: about half the second-level cache of CPUs that stop at this level.
    pub block_bytes: usize,
}

impl Kernel {
    pub(super) const fn new(
        level: Level,
        name: &'static str,
        formats: [Format; 2],
        tiles: Tiles,
        speed_by_lane: u64,
    ) -> Self {
        Self {
            name,
            level,
            summation: if matches!(formats[0], Format::F32 | Format::Bf16) {
                Summation::Fused
            } else {
                Summation::Integer
            },
            left: formats[0],
            left_raised_by: 0,
            right: formats[1],
            in_place: None,
            ragged: false,
            transposed: &[],
            sweeps: &[],
            panel_sweep: None,
            listed: None,
            finishing: None,
            dots: None,
            speed: speed_by_lane * tiles.lanes as u64,
            block_bytes: if matches!(level, Level::Portable | Level::Avx2) { 256 << 10 } else { 512 << 10 },
            tiles,
        }
    }

    /// For integers whose groups are multiplied as they lie in memory.
    #[cfg(not(target_arch = "aarch64"))]
    const fn plain<M: Mac<Sum = i32>>(
        level: Level,
        name: &'static str,
        formats: [Format; 2],
        speed_by_lane: u64,
    ) -> Self {
        Self { dots: Some(dots::<M>), ..Self::new(level, name, formats, Tiles::of::<M, Plain>(), speed_by_lane) }
    }

    pub(super) const fn reading_in_place(self, tiles: Tiles) -> Self {
        Self { in_place: Some(tiles), ..self }
    }

    #[cfg(not(target_arch = "aarch64"))]
    const fn reading_bytes_in_place<M: Mac, F: Feed>(self) -> Self {
        Self { ragged: M::Simd::MASKS, ..self.reading_in_place(Tiles::of::<M, F>()) }
    }

    const fn finishing<M: Mac>(self) -> Self {
        Self { finishing: Some(FinishingTiles::of::<M, Plain>()), ..self }
    }

    const fn reading_transposed(self, transposed: &'static [(DType, Tiles)]) -> Self {
        Self { transposed, ..self }
    }

    /// Sweeps are for AVX2: with more registers, tiles are wide enough to read whole cache lines at their pace.
    const fn sweeping<S: Simd>(self, sweeps: &'static [(DType, Sweep)]) -> Self {
        if S::BYTES == 32 { Self { sweeps, ..self } } else { self }
    }

    /// Whether it can read an ordinary matrix in place, in one pass, for a product with this many rows.
    #[inline]
    pub fn reads_in_place(&self, rows: usize) -> bool {
        self.in_place.as_ref().is_some_and(|tiles| rows <= tiles.rows)
    }

    /// Bytes of a left row, or of its packed copy, that go with one step of the right operand.
    #[inline(always)]
    pub fn left_step_bytes(&self) -> usize {
        self.right.group() * self.left.size()
    }

    /// The steps that cover `depth`.
    #[inline(always)]
    pub fn steps(&self, depth: usize) -> usize {
        (depth * self.right.size()).div_ceil(4)
    }
}

/// Its panels are laid out as an ordinary matrix is, so only masks set the tiles for the two apart.
const fn fused_kernel<M: Mac, Packed: Feed, InPlace: Feed>(level: Level, name: &'static str, right: Format) -> Kernel {
    let in_place = if M::Simd::MASKS { Tiles::of::<M, InPlace>() } else { Tiles::of::<M, Packed>() };
    let kernel = Kernel::new(level, name, [Format::F32, right], Tiles::of::<M, Packed>(), 7);
    Kernel { ragged: M::Simd::MASKS, ..kernel.reading_in_place(in_place) }
}

/// The float kernels that need nothing beyond [`Simd`].
const fn float_kernels<S: Simd>(level: Level) -> [Kernel; 4] {
    use Format::*;
    [
        fused_kernel::<Fused<S>, Plain, FloatRows>(level, "f32_fma", F32)
            .reading_transposed(
                const {
                    &[
                        (DType::F32, Tiles::transposed::<InOrder<Fused<S>, Unchanged<u32>>>()),
                        (DType::F16, Tiles::transposed::<InOrder<Fused<S>, ToF32<f16>>>()),
                        (DType::Bf16, Tiles::transposed::<InOrder<Fused<S>, ToF32<bf16>>>()),
                    ]
                },
            )
            .sweeping::<S>(
                const {
                    &[
                        (DType::F32, sweep::<Fused<S>, Unchanged<u32>> as Sweep),
                        (DType::F16, sweep::<Fused<S>, ToF32<f16>>),
                        (DType::Bf16, sweep::<Fused<S>, ToF32<bf16>>),
                    ]
                },
            ),
        fused_kernel::<FusedWidened<S>, HalfRows<f16>, HalfRows<f16>>(level, "f16_widened", F16Rows),
        fused_kernel::<FusedWidened<S>, HalfRows<bf16>, HalfRows<bf16>>(level, "bf16_widened", Bf16Rows),
        Kernel {
            summation: Summation::Unfused,
            listed: Some((
                Tiles::of::<MultiplyThenAdd<S>, Listed>(),
                FinishingTiles::of::<MultiplyThenAdd<S>, Listed>(),
            )),
            ..Kernel::new(level, "f32_unfused", [F32, F32], Tiles::of::<MultiplyThenAdd<S>, Plain>(), 5)
                .finishing::<MultiplyThenAdd<S>>()
        },
    ]
}

/// The same for integers.
#[cfg(not(target_arch = "aarch64"))]
const fn word_kernels<S: Simd>(level: Level, panel_sweep: Option<PanelSweep>) -> [Kernel; 2] {
    use super::conversion::Widened;
    use super::feed::EvenOdd;
    use super::transposed::AnyOrder;
    use crate::isa::mac::WordPairs;
    use Format::*;
    [
        Kernel::plain::<WordPairs<S>>(level, "i16_pairs", [I16, I16], 10)
            .finishing::<WordPairs<S>>()
            .reading_transposed(
                const {
                    &[
                        (DType::I8, Tiles::transposed::<AnyOrder<WordPairs<S>, Widened<i8>>>()),
                        (DType::U8, Tiles::transposed::<AnyOrder<WordPairs<S>, Widened<u8>>>()),
                    ]
                },
            )
            .sweeping::<S>(
                const {
                    &[
                        (DType::I8, sweep::<WordPairs<S>, Widened<i8>> as Sweep),
                        (DType::U8, sweep::<WordPairs<S>, Widened<u8>>),
                    ]
                },
            ),
        Kernel {
            panel_sweep,
            ..Kernel::new(level, "s8_widened", [I16EvenOdd, I8], Tiles::of::<WordPairs<S>, EvenOdd<Plain>>(), 9)
                .reading_bytes_in_place::<WordPairs<S>, EvenOdd<ByteRows>>()
        },
    ]
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use super::*;
    use crate::isa::native::bf16::Bf16Pairs;
    use crate::isa::native::vnni::{LEFT_RAISED, LEFT_UNSIGNED, RIGHT_UNSIGNED, Vnni, WORDS};
    use crate::isa::native::{Avx2, Avx512};
    use crate::kernel::product::conversion::Flipped;
    use crate::kernel::product::feed::{PairRows, Streamed};
    use crate::kernel::product::sweep::panel::sweep_panels;
    use crate::kernel::product::transposed::AnyOrder;

    const fn byte_kernel<M: Mac<Sum = i32>>(level: Level, name: &'static str, formats: [Format; 2]) -> Kernel {
        Kernel::plain::<M>(level, name, formats, 28)
    }

    macro_rules! vnni_kernels {
        ($simd:ty, $level:expr) => {
            [
                byte_kernel::<Vnni<$simd, LEFT_UNSIGNED>>($level, "u8s8_dot", [Format::U8, Format::I8])
                    .reading_bytes_in_place::<Vnni<$simd, LEFT_UNSIGNED>, ByteRows>()
                    .reading_transposed(&[
                        (DType::I8, Tiles::transposed::<AnyOrder<Vnni<$simd, LEFT_UNSIGNED>, Unchanged<u8>>>()),
                        (DType::U8, Tiles::transposed::<AnyOrder<Vnni<$simd, LEFT_UNSIGNED>, Flipped>>()),
                    ]),
                byte_kernel::<Vnni<$simd, RIGHT_UNSIGNED>>($level, "s8u8_dot", [Format::I8, Format::U8])
                    .finishing::<Vnni<$simd, RIGHT_UNSIGNED>>()
                    .reading_bytes_in_place::<Vnni<$simd, RIGHT_UNSIGNED>, ByteRows>()
                    .reading_transposed(&[(
                        DType::I8,
                        Tiles::transposed::<AnyOrder<Vnni<$simd, RIGHT_UNSIGNED>, Flipped>>(),
                    )]),
                Kernel {
                    left_raised_by: 128,
                    dots: Some(dots::<Vnni<$simd, LEFT_RAISED>>),
                    ..Kernel::new(
                        $level,
                        "s8s8_dot",
                        [Format::I8; 2],
                        Tiles::of::<Vnni<$simd, LEFT_RAISED>, Streamed>(),
                        28,
                    )
                },
                Kernel::plain::<Vnni<$simd, WORDS>>($level, "i16_dot", [Format::I16; 2], 14),
            ]
        };
    }

    /// Every kernel, level by level from the best; within a level, the one to prefer comes first.
    pub static KERNELS: &[&[Kernel]] = &[
        &[Kernel {
            ragged: true,
            ..Kernel::new(Level::Avx512Bf16, "bf16_dot", [Format::Bf16; 2], Tiles::of::<Bf16Pairs, Plain>(), 14)
                .reading_in_place(Tiles::of::<Bf16Pairs, PairRows>())
                .reading_transposed(&[(DType::Bf16, Tiles::transposed::<InOrder<Bf16Pairs, Unchanged<u16>>>())])
        }],
        &vnni_kernels!(Avx512, Level::Avx512Vnni),
        &float_kernels::<Avx512>(Level::Avx512),
        &word_kernels::<Avx512>(Level::Avx512, None),
        &vnni_kernels!(Avx2, Level::AvxVnni),
        &float_kernels::<Avx2>(Level::Avx2),
        &word_kernels::<Avx2>(Level::Avx2, Some(sweep_panels)),
        &float_kernels::<Baseline>(Level::Portable),
        &word_kernels::<Baseline>(Level::Portable, None),
    ];
}

#[cfg(target_arch = "x86_64")]
pub use x86::KERNELS;

#[cfg(target_arch = "aarch64")]
mod arm {
    use super::*;
    use crate::isa::native::{dot::Dot, dot::LaneDot, long::Long, mmla::Mmla};
    use crate::kernel::product::feed::PairRows;
    use {Format::*, Level::*};

    const fn kernel<Packed: Mac, InPlace: Mac, F: Feed>(
        level: Level,
        name: &'static str,
        formats: [Format; 2],
        speed_by_lane: u64,
    ) -> Kernel {
        Kernel::new(level, name, formats, Tiles::of::<Packed, Plain>(), speed_by_lane)
            .reading_in_place(Tiles::of::<InPlace, F>())
    }

    const fn with_dots<ByLane: Mac<Sum = i32>>(kernel: Kernel) -> Kernel {
        Kernel { dots: Some(dots::<ByLane>), ..kernel }
    }

    /// In the same order as on x86. Every CPU has NEON, so its kernels are the portable ones.
    pub static KERNELS: &[&[Kernel]] = &[
        &[
            kernel::<Mmla<bf16, bf16>, Dot<bf16, bf16>, PairRows>(I8mm, "bf16_mmla", [Bf16, Bf16], 24),
            with_dots::<LaneDot<i8, i8>>(kernel::<Mmla<i8, i8>, Dot<i8, i8>, ByteRows>(
                I8mm,
                "s8s8_mmla",
                [I8, I8],
                48,
            )),
            with_dots::<LaneDot<u8, i8>>(kernel::<Mmla<u8, i8>, Dot<u8, i8>, ByteRows>(
                I8mm,
                "u8s8_mmla",
                [U8, I8],
                48,
            )),
        ],
        &[
            with_dots::<LaneDot<i8, i8>>(kernel::<Dot<i8, i8>, Dot<i8, i8>, ByteRows>(
                DotProd,
                "s8s8_dot",
                [I8, I8],
                20,
            )),
            with_dots::<LaneDot<u8, u8>>(kernel::<Dot<u8, u8>, Dot<u8, u8>, ByteRows>(
                DotProd,
                "u8u8_dot",
                [U8, U8],
                20,
            )),
        ],
        &[
            kernel::<Long<i8>, Long<i8>, ByteRows>(Portable, "s8s8_long", [I8, I8], 4),
            kernel::<Long<u8>, Long<u8>, ByteRows>(Portable, "u8u8_long", [U8, U8], 4),
            Kernel::new(Portable, "i16_long", [I16, I16], Tiles::of::<Long<i16>, Plain>(), 2),
        ],
        &float_kernels::<Baseline>(Portable),
    ];
}

#[cfg(target_arch = "aarch64")]
pub use arm::KERNELS;

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub static KERNELS: &[&[Kernel]] =
    &[&float_kernels::<Baseline>(Level::Portable), &word_kernels::<Baseline>(Level::Portable, None)];
