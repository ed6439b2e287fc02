//! Which instruction set runs.

use std::ffi::CStr;
use std::fmt;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::environment;

/// An instruction set. Those of one architecture are ordered from the oldest to the newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Level {
    /// What every CPU of the architecture has.
    Portable,
    /// AVX2 with FMA, F16C, BMI1 and BMI2.
    Avx2,
    /// AVX2 with the 256-bit byte dot product.
    AvxVnni,
    /// AVX-512 F, BW, DQ and VL.
    Avx512,
    /// AVX-512 with the byte dot product.
    Avx512Vnni,
    /// AVX-512 VNNI with the bf16 dot product.
    Avx512Bf16,
    /// Arm's Advanced SIMD.
    Neon,
    /// NEON with the byte dot product.
    DotProd,
    /// NEON with the dot products and matrix multiplies of bytes and of bf16.
    I8mm,
}

impl Level {
    /// The levels of the architecture that this library was built for, lowest first.
    pub const NATIVE: &[Self] = if cfg!(target_arch = "x86_64") {
        &[Self::Portable, Self::Avx2, Self::AvxVnni, Self::Avx512, Self::Avx512Vnni, Self::Avx512Bf16]
    } else if cfg!(target_arch = "aarch64") {
        &[Self::Portable, Self::Neon, Self::DotProd, Self::I8mm]
    } else {
        &[Self::Portable]
    };

    /// The name that `CPUKERN_MAX_ISA` takes.
    pub fn name(self) -> &'static CStr {
        match self {
            Self::Portable => c"portable",
            Self::Avx2 => c"avx2",
            Self::AvxVnni => c"avxvnni",
            Self::Avx512 => c"avx512",
            Self::Avx512Vnni => c"avx512vnni",
            Self::Avx512Bf16 => c"avx512bf16",
            Self::Neon => c"neon",
            Self::DotProd => c"dotprod",
            Self::I8mm => c"i8mm",
        }
    }

    /// The level of this architecture that has the name, in any case.
    pub fn from_name(name: &[u8]) -> Option<Self> {
        Self::NATIVE.iter().copied().find(|level| level.name().to_bytes().eq_ignore_ascii_case(name))
    }

    /// Whether the CPU and the operating system support it. A higher level does not imply it: most CPUs with AVX-512
    /// lack AVX-VNNI.
    #[inline]
    pub fn is_available(self) -> bool {
        self == Self::Portable || super::native::supports(self)
    }

    /// The best available level that is not above this one.
    pub fn or_lower(self) -> Self {
        let allowed = Self::NATIVE.iter().copied().filter(|&level| level <= self && level.is_available());
        allowed.max().unwrap_or(Self::Portable)
    }
}

/// The level in use, or `UNCHOSEN`. Racing to store one answer takes no lock, which a `fork` could leave held.
static CHOSEN: AtomicU8 = AtomicU8::new(UNCHOSEN);
const UNCHOSEN: u8 = u8::MAX;

/// The level in use: the best that is available, capped by `CPUKERN_MAX_ISA`.
#[inline]
pub fn level() -> Level {
    match CHOSEN.load(Relaxed) {
        UNCHOSEN => choose(),
        // SAFETY: nothing else is stored there but a level.
        number => unsafe { std::mem::transmute::<u8, Level>(number) },
    }
}

/// C's convention says that it cannot unwind, without which the compiler ignores `cold` inside an export.
#[cold]
extern "C" fn choose() -> Level {
    const VARIABLE: &CStr = c"CPUKERN_MAX_ISA";
    let setting = environment::setting(VARIABLE);
    let cap = setting.and_then(|name| Level::from_name(name.to_bytes().trim_ascii()));
    let level = cap.unwrap_or(Level::NATIVE[Level::NATIVE.len() - 1]).or_lower();
    if let (UNCHOSEN, Some(setting), None) = (CHOSEN.swap(level as u8, Relaxed), setting, cap) {
        let names = fmt::from_fn(|formatter| {
            Level::NATIVE.iter().try_for_each(|level| write!(formatter, " {}", level.name().to_string_lossy()))
        });
        environment::warn_ignored(VARIABLE, setting, format_args!("one of{names}"));
    }
    level
}
