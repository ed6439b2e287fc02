//! The planner: which kernel runs a product, and how the operands reach it.

use std::fmt;
use std::ptr;

use super::problem::{Gemm, Shape};
use crate::error::{Error, ErrorKind, Result};
use crate::gemm::{Corrections, Direct, MOST_NEAR_BYTES, Shortlist, Summation, kernels};
use crate::isa::Level;
use crate::kernel::product::{Kernel, MAX_ROWS};
use crate::view::Layout;

/// How a product is run. The numbers are those of the C interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Batches of one row, run as the rows of one product.
    GemvBatched = 1,
    /// One row, and a B that was packed beforehand.
    GemvPretransposed = 2,
    /// One row, and B read in place.
    GemvNative = 3,
    /// B is read in place, and so is A unless the instruction cannot take it as it is.
    GemmNative = 4,
    /// Only B is packed.
    GemmHybrid = 5,
    /// A and B are packed.
    GemmInterleaved = 6,
}

impl Method {
    /// In the order of their numbers.
    pub const ALL: [Self; 6] = {
        use Method::*;
        [GemvBatched, GemvPretransposed, GemvNative, GemmNative, GemmHybrid, GemmInterleaved]
    };
}

/// Which operands are packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packing {
    Native,
    Hybrid,
    Interleaved,
}

/// One way to run a product. It displays as its name.
#[derive(Clone, Copy)]
pub struct Route {
    pub(super) kernel: &'static Kernel,
    pub(super) packing: Packing,
    /// Whether it skips the blocking.
    pub(super) direct: bool,
    pub method: Method,
}

impl fmt::Display for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.name_parts().into_iter().try_for_each(|part| formatter.write_str(part))
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{self} ({:?})", self.method)
    }
}

impl Route {
    /// Room for any name, and a zero after it.
    pub const NAME_BYTES: usize = 64;

    /// The name, followed by zeros.
    pub fn name(&self) -> [u8; Self::NAME_BYTES] {
        let (mut name, mut length) = ([0; Self::NAME_BYTES], 0);
        for part in self.name_parts() {
            name[length..][..part.len()].copy_from_slice(part.as_bytes());
            length += part.len();
        }
        name
    }

    fn name_parts(&self) -> [&'static str; 5] {
        let level = self.kernel.level.name().to_str().unwrap_or_default();
        let packing = ["_native_", "_hybrid_", "_interleaved_"][self.packing as usize];
        [level, "_", self.kernel.name, packing, if self.direct { "direct" } else { "blocked" }]
    }

    fn meets(&self, gemm: &Gemm) -> bool {
        let named = |part| str::from_utf8(&self.name()).is_ok_and(|name| name.contains(part));
        gemm.method.is_none_or(|method| method == self.method) && gemm.kernel.is_none_or(named)
    }
}

/// What is known of B.
#[derive(Clone, Copy)]
pub(super) enum Weights<'a> {
    Ordinary(&'a Layout),
    ToBePacked,
    PackedFor(&'static Kernel),
}

pub(super) struct Planner<'a> {
    pub gemm: &'a Gemm<'a>,
    pub shape: &'a Shape,
    pub weights: Weights<'a>,
    pub level: Level,
}

impl Planner<'_> {
    /// The best route that meets the caller's constraints.
    pub fn choose(&self) -> Result<Route> {
        if self.gemm.method.is_some() || self.gemm.kernel.is_some() {
            return self.forced();
        }
        Ok(self.best())
    }

    /// The best route of all, if it is a direct one.
    #[inline(always)]
    pub fn best_if_direct(&self) -> Option<Route> {
        let (Shortlist { packing, narrow }, size) = (self.shortlist(), self.shape.size);
        if !Direct::fits(packing, size) {
            return None;
        }
        let (kernel, packing) = match self.prefers_in_place(narrow, true) {
            true => (narrow, Packing::Native),
            false if self.a_as_it_is(packing) => (packing, Packing::Hybrid),
            false => (packing, Packing::Interleaved),
        };
        if self.corrections(kernel).per_column_sum == 0 { Some(self.route(kernel, packing, true)) } else { None }
    }

    #[cold]
    fn forced(&self) -> Result<Route> {
        self.routes().find(|route| route.meets(self.gemm)).ok_or_else(|| {
            let (kernel, method) = (self.gemm.kernel.unwrap_or_default(), self.gemm.method.map_or(0, |method| method as u8));
            let best = self.best();
            Error::new(ErrorKind::NoKernel, format_args!("kernel is {kernel:?} and method is {method}, which no kernel for this problem matches; the default is {best}"))
        })
    }

    /// Every route that can run the product, in order of preference.
    pub fn routes(&self) -> impl Iterator<Item = Route> {
        let (best, types) = (self.best(), self.gemm.types);
        let free = !matches!(self.weights, Weights::PackedFor(_));
        let others = kernels(self.level).filter(move |&kernel| {
            // The packers write whole vectors of the level in use, which would not fit narrower panels.
            free && !ptr::eq(kernel, best.kernel)
                && kernel.tiles.lanes == best.kernel.tiles.lanes
                && kernel.summation == types.summation()
                && kernel.takes(types.a, types.b)
        });
        [best.kernel].into_iter().chain(others).flat_map(move |kernel| {
            let first = if ptr::eq(kernel, best.kernel) { best } else { self.best_for(kernel) };
            let ways = [Packing::Native, Packing::Hybrid, Packing::Interleaved]
                .into_iter()
                .flat_map(|packing| [(packing, true), (packing, false)]);
            let rest = ways.filter(move |&(packing, direct)| {
                (packing, direct) != (first.packing, first.direct) && self.can_run(kernel, packing, direct)
            });
            [first].into_iter().chain(rest.map(move |(packing, direct)| self.route(kernel, packing, direct)))
        })
    }

    #[inline(always)]
    fn shortlist(&self) -> Shortlist {
        let types = self.gemm.types;
        let kernel = match self.weights {
            Weights::Ordinary(_) => return Shortlist::of(self.level, types.summation(), types.a),
            Weights::ToBePacked => Shortlist::of(self.level, types.summation(), types.a).narrow,
            Weights::PackedFor(kernel) => kernel,
        };
        Shortlist { packing: kernel, narrow: kernel }
    }

    fn best(&self) -> Route {
        self.best_if_direct().unwrap_or_else(|| {
            let Shortlist { packing, narrow } = self.shortlist();
            let kernel = if !self.sweeps(packing) && self.prefers_in_place(narrow, false) { narrow } else { packing };
            self.route(kernel, self.best_packing(kernel, false), false)
        })
    }

    fn best_for(&self, kernel: &'static Kernel) -> Route {
        let direct = self.can_run(kernel, Packing::Interleaved, true);
        self.route(kernel, self.best_packing(kernel, direct), direct)
    }

    fn best_packing(&self, kernel: &Kernel, direct: bool) -> Packing {
        if self.prefers_in_place(kernel, direct) {
            Packing::Native
        } else if self.a_as_it_is(kernel) && (direct || !self.shape.a.transposed) {
            Packing::Hybrid
        } else {
            Packing::Interleaved
        }
    }

    /// Packing B pays when many rows use each block, unless B is so small that it stays in the cache as it is.
    /// It pays later where the tiles need not rearrange what they read in place.
    #[inline(always)]
    fn prefers_in_place(&self, kernel: &Kernel, direct: bool) -> bool {
        let Weights::Ordinary(b) = self.weights else { return false };
        let most_rows = match kernel.packs_as_rows() {
            true if direct => usize::MAX,
            _ if direct => MAX_ROWS,
            _ if self.sweeps(kernel) => return true,
            _ if b.transposed && kernel.summation == Summation::Integer => 4 * MAX_ROWS,
            // These tiles transpose in registers, which costs less than packing does.
            _ if b.transposed && kernel.level == Level::Avx2 => MAX_ROWS,
            // Other floats are transposed into memory either way, so reading them in place only hides the wait for memory.
            _ if b.transposed && self.b_bytes() > MOST_NEAR_BYTES => MAX_ROWS / 2,
            _ if b.transposed => return false,
            true => 3 * MAX_ROWS,
            false => MAX_ROWS,
        };
        self.shape.size.rows <= most_rows && self.reads_in_place(kernel, b, direct)
    }

    fn sweeps(&self, kernel: &Kernel) -> bool {
        let Weights::Ordinary(b) = self.weights else { return false };
        kernel.sweep(self.gemm.types.b, b, self.shape.size.rows).is_some()
            && self.corrections(kernel).per_column_sum == 0
    }

    fn b_bytes(&self) -> usize {
        self.gemm.k.saturating_mul(self.gemm.n).saturating_mul(self.gemm.types.b.size())
    }

    #[inline(always)]
    fn reads_in_place(&self, kernel: &Kernel, b: &Layout, direct: bool) -> bool {
        let (size, dtype) = (self.shape.size, self.gemm.types.b);
        if direct {
            return !b.transposed && kernel.right.size() == dtype.size() && Direct::reads_in_place(kernel, size);
        }
        // The tiles for a transposed B take only contiguous rows.
        let rows_suit = !self.shape.a.transposed && self.corrections(kernel).per_column_sum == 0;
        kernel.in_place_tiles(dtype, b.transposed, size.rows).is_some() && (!b.transposed || rows_suit)
            || self.sweeps(kernel)
    }

    #[inline(always)]
    fn a_as_it_is(&self, kernel: &Kernel) -> bool {
        kernel.can_broadcast(self.gemm.types.a, &self.shape.a)
    }

    /// Whether the route copies A.
    #[inline(always)]
    pub fn copies_a(&self, kernel: &Kernel, packing: Packing) -> bool {
        packing == Packing::Interleaved || !self.a_as_it_is(kernel)
    }

    #[inline(always)]
    pub fn corrections(&self, kernel: &Kernel) -> Corrections {
        let Gemm { types, offsets, k, .. } = *self.gemm;
        Corrections::new(kernel, [types.a, types.b], [offsets[0].into(), offsets[1].into()], k)
    }

    fn can_run(&self, kernel: &Kernel, packing: Packing, direct: bool) -> bool {
        let operands_suit = match (packing, self.weights) {
            (Packing::Native, Weights::Ordinary(b)) => self.reads_in_place(kernel, b, direct),
            (Packing::Native, _) => false,
            (Packing::Hybrid, _) => self.a_as_it_is(kernel),
            (Packing::Interleaved, _) => true,
        };
        operands_suit
            && (!direct || Direct::fits(kernel, self.shape.size) && self.corrections(kernel).per_column_sum == 0)
    }

    #[inline(always)]
    fn route(&self, kernel: &'static Kernel, packing: Packing, direct: bool) -> Route {
        let method = match (self.gemm.m, packing, self.weights) {
            (1, ..) if self.shape.size.rows > 1 => Method::GemvBatched,
            (1, _, Weights::ToBePacked | Weights::PackedFor(_)) => Method::GemvPretransposed,
            (1, Packing::Native, _) => Method::GemvNative,
            (_, Packing::Native, _) => Method::GemmNative,
            (_, Packing::Hybrid, _) => Method::GemmHybrid,
            (_, Packing::Interleaved, _) => Method::GemmInterleaved,
        };
        Route { kernel, packing, direct, method }
    }
}
