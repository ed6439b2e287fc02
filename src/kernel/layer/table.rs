//! The channels-last kernels of each instruction set, as data.

use super::dense::{CHAINED, HALVED, Kind, SATURATING, WHOLE};
use super::saturation::BytePairs;
use super::{DenseTiles, DepthwiseTiles, SlidingTiles, TilesAcross, abreast, dense, depthwise};
use crate::dtype::DType;
use crate::isa::mac::{Fused, Groups, Mac, WordPairs};
use crate::isa::native::Baseline;
use crate::isa::{Level, Simd};
use crate::kernel::product::Format;
use crate::kernel::product::feed::{EvenOdd, Feed, Plain};
use crate::shape::Axis;

/// The heights that dense tiles have. The first two make up any number from 20.
const HEIGHTS: [usize; 4] = [6, 5, 3, 1];
/// The most vectors in a row of a tile.
const MOST_VECTORS: usize = 4;

type Dense = unsafe fn(&mut DenseTiles);
type Depthwise = unsafe fn(&DepthwiseTiles);

pub struct LayerKernel {
    level: Level,
    /// How tiles take the input. Depthwise weights have elements of the same size; dense ones keep their own.
    pub input: Format,
    /// Channels in a vector.
    pub lanes: usize,
    /// The most vectors in a row of a dense tile.
    pub widest: usize,
    /// About how many multiply-adds it does in a nanosecond.
    pub speed: u64,
    dense: [Option<[Dense; HEIGHTS.len()]>; MOST_VECTORS],
    abreast: Option<[Dense; HEIGHTS.len()]>,
    /// Dense tiles of two vectors, for segments that end halfway through a step, as those of three channels do.
    halved: Option<[Dense; HEIGHTS.len()]>,
    /// Dense tiles that take unsigned bytes as they are, and a list of stops: without chains, and with them.
    saturating: [[Option<[Dense; HEIGHTS.len()]>; 2]; 2],
    depthwise: Option<[Depthwise; MOST_VECTORS]>,
    /// For kernels of 3 and of 5, each at strides of 1 and of 2.
    sliding: Option<[[SlidingTiles; 2]; 2]>,
    /// In place of those, where they would be slower.
    across: Option<[[TilesAcross; 2]; 2]>,
}

impl LayerKernel {
    /// The best one at `level` for inputs of this type, with depthwise tiles if those are wanted.
    pub fn choose(level: Level, input: DType, depthwise: bool) -> &'static Self {
        let mut available = KERNELS.iter().filter(|kernel| kernel.level <= level && kernel.level.is_available());
        let suits = |kernel: &&Self| kernel.input.takes(input) && (kernel.depthwise.is_some() || !depthwise);
        available.find(suits).expect("no portable kernel")
    }

    /// For an instruction that takes just one group of its left operand, and so cannot serve depthwise tiles.
    const fn only_dense<M: Mac, F: Feed>(level: Level, input: Format, speed_by_lane: u64) -> Self {
        let lanes = Groups::<M::Simd>::LANES;
        let (widest, dense) = match has_room::<M>() {
            true => (
                4,
                [
                    heights::<M, F, WHOLE, 1>(),
                    heights::<M, F, WHOLE, 2>(),
                    heights::<M, F, WHOLE, 3>(),
                    heights::<M, F, WHOLE, 4>(),
                ],
            ),
            false => (2, [heights::<M, F, WHOLE, 1>(), heights::<M, F, WHOLE, 2>(), None, None]),
        };
        // Narrower vectors lose less to narrow groups, and have no registers for these tiles.
        let abreast = if lanes == 16 && F::PARTS == 1 { heights_abreast::<M>() } else { None };
        Self {
            level,
            input,
            lanes,
            widest,
            abreast,
            halved: None,
            saturating: [[None; _]; _],
            speed: speed_by_lane * lanes as u64,
            dense,
            depthwise: None,
            sliding: None,
            across: None,
        }
    }

    const fn of<M: Mac, F: Feed, const GROUP: usize>(level: Level, input: Format, speed_by_lane: u64) -> Self {
        Self::only_dense::<M, F>(level, input, speed_by_lane).with_depthwise::<M, GROUP>()
    }

    /// `GROUP` is that of the input's format.
    const fn with_depthwise<M: Mac, const GROUP: usize>(self) -> Self {
        assert!(GROUP == self.input.group());
        use depthwise::run;
        let depthwise: [Depthwise; MOST_VECTORS] = match has_room::<M>() {
            true => [run::<M, 8, 1>, run::<M, 8, 2>, run::<M, 4, 3>, run::<M, 4, 4>],
            false => [run::<M, 4, 1>, run::<M, 4, 2>, run::<M, 2, 3>, run::<M, 2, 4>],
        };
        if M::Simd::BYTES == 32 && GROUP <= 2 {
            let across = Some([
                [TilesAcross::of::<M, GROUP, 3, 1>(), TilesAcross::of::<M, GROUP, 3, 2>()],
                [TilesAcross::of::<M, GROUP, 5, 1>(), TilesAcross::of::<M, GROUP, 5, 2>()],
            ]);
            return Self { depthwise: Some(depthwise), across, ..self };
        }
        let sliding = Some([
            [SlidingTiles::of::<M, GROUP, 3, 2>(), SlidingTiles::of::<M, GROUP, 3, 1>()],
            [SlidingTiles::of::<M, GROUP, 5, 2>(), SlidingTiles::of::<M, GROUP, 5, 1>()],
        ]);
        Self { depthwise: Some(depthwise), sliding, ..self }
    }

    pub fn has_tiles_abreast(&self) -> bool {
        self.abreast.is_some()
    }

    pub fn has_saturating_tiles(&self) -> bool {
        self.saturating[0][0].is_some()
    }

    pub fn sliding(&self, y: Axis, x: Axis) -> Option<SlidingTiles> {
        for_window(self.sliding?, y, x)
    }

    pub fn across(&self, y: Axis, x: Axis) -> Option<TilesAcross> {
        for_window(self.across?, y, x)
    }

    /// Covers any number of pixels with tiles of `vectors`, which is `1..=self.widest`, or with those for groups `abreast`.
    ///
    /// # Safety
    /// All must be as [`DenseTiles`] says, in this kernel's formats, and the outputs must suit the sink.
    #[inline]
    pub unsafe fn dense(&self, vectors: usize, abreast: bool, tiles: &mut DenseTiles) {
        let runs = match tiles.stops {
            Some(stops) => &self.saturating[usize::from(stops.chained)][vectors - 1],
            None if abreast => &self.abreast,
            None if tiles.ends_halfway && vectors == 2 && self.halved.is_some() => &self.halved,
            None => &self.dense[vectors - 1],
        };
        let runs = runs.expect("no tile of this width");
        let mut pixels = tiles.pixels;
        // Each pixel that is missing from a whole number of the tallest tiles makes one of them lower.
        let missing = pixels.len().next_multiple_of(HEIGHTS[0]) - pixels.len();
        let mut kept = if HEIGHTS[1] * missing <= pixels.len() { HEIGHTS[1] * missing } else { 0 };
        // Without chains, the tallest tile has no register left for widening the pairs.
        if tiles.stops.is_some_and(|stops| !stops.chained) {
            kept = pixels.len();
        }
        for (run, height) in runs.into_iter().zip(HEIGHTS) {
            (tiles.pixels, pixels) = pixels.split_at((pixels.len() - kept) / height * height);
            kept = 0;
            if !tiles.pixels.is_empty() {
                // SAFETY: `choose` checked the CPU, and the caller vouches for the rest.
                unsafe { run(tiles) };
            }
        }
    }

    /// Covers any number of channels.
    ///
    /// # Safety
    /// All must be as [`DepthwiseTiles`] says, in this kernel's formats, and the place must suit the sink.
    #[inline]
    pub unsafe fn depthwise(&self, mut tiles: DepthwiseTiles) {
        let runs = self.depthwise.as_ref().expect("no depthwise tiles");
        let (columns, shift) = (tiles.place.columns, self.lanes.trailing_zeros());
        let vectors = (columns + self.lanes - 1) >> shift;
        let wide = columns.min((vectors - vectors % MOST_VECTORS) << shift);
        // SAFETY: `choose` checked the CPU, and the caller vouches for the rest.
        unsafe {
            if wide > 0 {
                tiles.place.columns = wide;
                runs[MOST_VECTORS - 1](&tiles);
            }
            if wide < columns {
                (tiles.input, tiles.weights) = (tiles.input.add(4 * wide), tiles.weights.add(4 * wide));
                (tiles.channel, tiles.place.offset) = (tiles.channel + wide, tiles.place.offset + wide);
                tiles.place.columns = columns - wide;
                runs[vectors % MOST_VECTORS - 1](&tiles);
            }
        }
    }
}

/// Picks from tiles for kernels of 3 and of 5, each at strides of 1 and of 2.
fn for_window<T: Copy>(tiles: [[T; 2]; 2], y: Axis, x: Axis) -> Option<T> {
    let kernel = [3, 5].iter().position(|&kernel| (kernel, kernel) == (y.kernel, x.kernel))?;
    tiles[kernel].get(x.stride - 1).copied().filter(|_| x.stride == 1 || x.dilation == 1)
}

/// Whether the registers hold the largest dense tile, a step of its weights, one input and the temporaries. Squares
/// take several inputs at once.
const fn has_room<M: Mac>() -> bool {
    !M::HAS_SQUARES && (HEIGHTS[0] + 1) * MOST_VECTORS + M::TEMPORARIES < M::Simd::REGISTERS
}

const fn heights<M: Mac, F: Feed, const KIND: Kind, const WIDTH: usize>() -> Option<[Dense; HEIGHTS.len()]> {
    Some([
        // `LayerKernel::dense` takes none of the tallest of this kind.
        match KIND {
            SATURATING => dense::run::<M, F, KIND, { HEIGHTS[1] }, WIDTH>,
            _ => dense::run::<M, F, KIND, { HEIGHTS[0] }, WIDTH>,
        },
        dense::run::<M, F, KIND, { HEIGHTS[1] }, WIDTH>,
        dense::run::<M, F, KIND, { HEIGHTS[2] }, WIDTH>,
        dense::run::<M, F, KIND, { HEIGHTS[3] }, WIDTH>,
    ])
}

const fn heights_abreast<M: Mac>() -> Option<[Dense; HEIGHTS.len()]> {
    Some([
        abreast::run::<M, { HEIGHTS[0] }>,
        abreast::run::<M, { HEIGHTS[1] }>,
        abreast::run::<M, { HEIGHTS[2] }>,
        abreast::run::<M, { HEIGHTS[3] }>,
    ])
}

const fn floats<S: Simd>(level: Level) -> LayerKernel {
    LayerKernel::of::<Fused<S>, Plain, 1>(level, Format::F32, 7)
}

const fn widened_bytes<S: Simd>(level: Level) -> LayerKernel {
    let mut kernel = LayerKernel::of::<WordPairs<S>, EvenOdd<Plain>, 2>(level, Format::I16, 9);
    if S::BYTES == 32 {
        kernel.halved = heights::<WordPairs<S>, EvenOdd<Plain>, HALVED, 2>();
        kernel.saturating = [
            [heights::<BytePairs<S>, Plain, SATURATING, 1>(), heights::<BytePairs<S>, Plain, SATURATING, 2>()],
            [heights::<BytePairs<S>, Plain, CHAINED, 1>(), heights::<BytePairs<S>, Plain, CHAINED, 2>()],
        ];
    }
    kernel
}

/// The best first.
#[cfg(target_arch = "x86_64")]
static KERNELS: &[LayerKernel] = {
    use crate::isa::native::vnni::{LEFT_UNSIGNED, Vnni};
    use crate::isa::native::{Avx2, Avx512};
    &[
        LayerKernel::of::<Vnni<Avx512, LEFT_UNSIGNED>, Plain, 4>(Level::Avx512Vnni, Format::U8, 28),
        widened_bytes::<Avx512>(Level::Avx512),
        floats::<Avx512>(Level::Avx512),
        LayerKernel::of::<Vnni<Avx2, LEFT_UNSIGNED>, Plain, 4>(Level::AvxVnni, Format::U8, 28),
        widened_bytes::<Avx2>(Level::Avx2),
        floats::<Avx2>(Level::Avx2),
        widened_bytes::<Baseline>(Level::Portable),
        floats::<Baseline>(Level::Portable),
    ]
};

#[cfg(target_arch = "aarch64")]
static KERNELS: &[LayerKernel] = {
    use crate::isa::native::dot::{Dot, LaneDot};
    use crate::isa::native::{long::Long, mmla::Mmla};
    &[
        LayerKernel::only_dense::<Mmla<u8, i8>, Plain>(Level::I8mm, Format::U8, 48)
            .with_depthwise::<LaneDot<u8, i8>, 4>(),
        LayerKernel::only_dense::<Dot<i8, i8>, Plain>(Level::DotProd, Format::I8, 20)
            .with_depthwise::<LaneDot<i8, i8>, 4>(),
        LayerKernel::only_dense::<Long<i8>, Plain>(Level::Portable, Format::I8, 4),
        LayerKernel { dense: [None; _], ..widened_bytes::<Baseline>(Level::Portable) },
        floats::<Baseline>(Level::Portable),
    ]
};

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
static KERNELS: &[LayerKernel] = &[widened_bytes::<Baseline>(Level::Portable), floats::<Baseline>(Level::Portable)];
