//! The planner: which kernel runs a product, and how the operands reach it.

use std::ffi::CStr;
use std::fmt;
use std::io::Write;
use std::ptr;

use super::problem::{Gemm, Shape};
use crate::error::{Error, ErrorKind, Result};
use crate::gemm::{Corrections, Direct, Shortlist, kernels};
use crate::isa::Level;
use crate::kernel::product::Kernel;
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
        let level = CStr::to_str(self.kernel.level.name()).unwrap_or_default();
        let packing = ["native", "hybrid", "interleaved"][self.packing as usize];
        write!(formatter, "{level}_{}_{packing}_{}", self.kernel.name, if self.direct { "direct" } else { "blocked" })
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
        let mut name = [0; Self::NAME_BYTES];
        // Every name fits.
        let _ = write!(&mut name[..Self::NAME_BYTES - 1], "{self}");
        name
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
    #[inline(always)]
    pub fn choose(&self) -> Result<Route> {
        if self.gemm.method.is_some() || self.gemm.kernel.is_some() {
            return self.forced();
        }
        Ok(self.best_for(self.best_kernel()))
    }

    #[cold]
    fn forced(&self) -> Result<Route> {
        self.routes().find(|route| route.meets(self.gemm)).ok_or_else(|| {
            let (kernel, method) = (self.gemm.kernel.unwrap_or_default(), self.gemm.method.map_or(0, |method| method as u8));
            let best = self.best_for(self.best_kernel());
            Error::new(ErrorKind::NoKernel, format_args!("kernel is {kernel:?} and method is {method}, which no kernel for this problem matches; the default is {best}"))
        })
    }

    /// Every route that can run the product, in order of preference.
    pub fn routes(&self) -> impl Iterator<Item = Route> {
        let (best, types) = (self.best_kernel(), self.gemm.types);
        let free = !matches!(self.weights, Weights::PackedFor(_));
        let others = kernels(self.level).filter(move |&kernel| {
            free && !ptr::eq(kernel, best) && kernel.summation == types.summation() && kernel.takes(types.a, types.b)
        });
        [best].into_iter().chain(others).flat_map(move |kernel| {
            let first = self.best_for(kernel);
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
    fn best_kernel(&self) -> &'static Kernel {
        let types = self.gemm.types;
        if let Weights::PackedFor(kernel) = self.weights {
            return kernel;
        }
        let shortlist = Shortlist::of(self.level, types.summation(), types.a);
        match self.weights {
            Weights::Ordinary(_) if !self.prefers_in_place(shortlist.narrow) => shortlist.packing,
            _ => shortlist.narrow,
        }
    }

    #[inline(always)]
    fn best_for(&self, kernel: &'static Kernel) -> Route {
        let packing = if self.prefers_in_place(kernel) {
            Packing::Native
        } else if self.prefers_a_in_place(kernel) {
            Packing::Hybrid
        } else {
            Packing::Interleaved
        };
        self.route(kernel, packing, self.can_run(kernel, packing, true))
    }

    /// Packing B pays when many rows use each block, unless B is so small that it stays in the cache as it is.
    #[inline(always)]
    fn prefers_in_place(&self, kernel: &Kernel) -> bool {
        let size = self.shape.size;
        if Direct::fits(kernel, size) {
            (kernel.packs_as_rows() || size.rows <= 6) && self.can_run(kernel, Packing::Native, true)
        } else {
            size.rows <= 6 && self.can_run(kernel, Packing::Native, false)
        }
    }

    #[inline(always)]
    fn prefers_a_in_place(&self, kernel: &Kernel) -> bool {
        self.a_as_it_is(kernel) && (!self.shape.a.transposed || Direct::fits(kernel, self.shape.size))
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
        Corrections::new(kernel, [types.a, types.b], offsets.map(i32::from), k)
    }

    #[inline(always)]
    fn can_run(&self, kernel: &Kernel, packing: Packing, direct: bool) -> bool {
        let size = self.shape.size;
        let operands_suit = match (packing, self.weights) {
            (Packing::Native, Weights::Ordinary(b)) => {
                let whole = if direct {
                    Direct::reads_in_place(kernel, size)
                } else {
                    kernel.in_place_for(size.rows).is_some()
                };
                whole && kernel.can_read(self.gemm.types.b, b)
            }
            (Packing::Native, _) => false,
            (Packing::Hybrid, _) => self.a_as_it_is(kernel),
            (Packing::Interleaved, _) => true,
        };
        let transposes_a = self.shape.a.transposed && self.copies_a(kernel, packing);
        operands_suit
            && (!direct
                || (Direct::fits(kernel, size) && !transposes_a && self.corrections(kernel).per_column_sum == 0))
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
