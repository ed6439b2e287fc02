//! The calls: running a product, packing its B, and asking how it would run.

use std::ops::Range;
use std::time::Instant;

use super::PackedB;
use super::problem::{Gemm, Shape};
use super::route::{Packing, Planner, Route, Weights};
use crate::error::{Result, ensure};
use crate::gemm::{
    Copied, Direct, Left, PackedRight, Product, Right, RightMatrix, RightOperand, ScaleFloats, ScaleInts, Scaling,
    Summation,
};
use crate::isa::{Level, level};
use crate::span::{Span, SpanMut};
use crate::threads::Threads;
use crate::verbose;
use crate::view::{Matrix, MatrixMut};

/// A larger product gains nothing from a quick start. A power of two.
const MOST_QUICK_SIZE: usize = 256;

impl Gemm<'_> {
    /// Runs the product. Nothing from C's first element to its last may lie between those of A or of B.
    #[inline(always)]
    pub fn run(&self, a: Span, b: Span, c: SpanMut, threads: Threads) -> Result {
        self.run_with(a, Given::Ordinary(b), c, threads)
    }

    /// Runs the product with a B that was packed for the same types, `k`, `n` and multis. B's storage is ignored.
    #[inline(always)]
    pub fn run_packed(&self, a: Span, b: &PackedB, c: SpanMut, threads: Threads) -> Result {
        self.run_with(a, Given::Packed(b), c, threads)
    }

    /// Packs the B of every multi, for the route that this product would take. Any `m` can then use it.
    pub fn pack_b(&self, b: Span) -> Result<PackedB> {
        let route = self.route(level(), true)?;
        let (b, _) = b.locate("b", self.types.b, self.b_layout(1)?)?;
        let right = PackedRight::new(route.kernel, &b)?;
        Ok(PackedB { right, types: [self.types.a, self.types.b], shape: [self.k, self.n, self.multis] })
    }

    /// The route that the product takes when instruction sets are capped at `level`.
    pub fn route(&self, level: Level, packed_b: bool) -> Result<Route> {
        self.plan(level, packed_b, |planner| planner.choose())?
    }

    /// Shows `visit` every route that can run the product, in order of preference.
    pub fn for_each_route(&self, level: Level, packed_b: bool, visit: impl FnMut(Route) -> Result) -> Result {
        self.plan(level, packed_b, |planner| planner.routes().try_for_each(visit))?
    }

    /// The most threads, of so many, that the product takes on this route.
    pub fn threads_used(&self, route: &Route, threads: usize) -> Result<usize> {
        let size = self.shape()?.size;
        Ok(Threads::most_workers(
            size.nanos(route.kernel),
            if route.direct { threads.min(size.count) } else { threads },
        ))
    }

    fn plan<T>(&self, level: Level, packed_b: bool, ask: impl FnOnce(&Planner) -> T) -> Result<T> {
        let (shape, layout) = (self.shape()?, if packed_b { None } else { Some(self.b_layout(1)?) });
        let weights = layout.as_ref().map_or(Weights::ToBePacked, Weights::Ordinary);
        Ok(ask(&Planner { gemm: self, shape: &shape, weights, level: level.min(crate::level()).or_lower() }))
    }

    #[inline(always)]
    fn run_with(&self, a: Span, b: Given, c: SpanMut, threads: Threads) -> Result {
        let Self { m, n, k, batches, multis, method, kernel, .. } = *self;
        let small = m.wrapping_sub(1) | n.wrapping_sub(1) | k.wrapping_sub(1) < MOST_QUICK_SIZE;
        if !(small && batches == 1 && multis == 1 && method.is_none() && kernel.is_none()) || verbose::is_on() {
            return { *self }.run_any(a, b, c, threads);
        }
        // The same steps, but here the compiler sees which do not apply, and keeps the problem in registers.
        let gemm = Self { batches: 1, multis: 1, method: None, kernel: None, ..*self };
        let mut c = c;
        let checked = gemm.check(a, b, c.reborrow())?;
        let planner = gemm.planner(&checked.shape, &checked.b);
        let Some(route) = planner.best_if_direct() else { return { *self }.run_any(a, b, c, threads) };
        let direct = checked.direct(&planner, route);
        direct.run_one(&gemm.scaling(checked.c))
    }

    #[inline(always)]
    fn check<'a>(&self, a: Span<'a>, b: Given<'a>, c: SpanMut<'a>) -> Result<Checked<'a>> {
        let (shape, types) = (self.shape()?, self.types);
        let (b, b_addresses) = match b {
            Given::Ordinary(b) => {
                let (b, addresses) = b.locate("b", types.b, self.b_layout(shape.batches)?)?;
                (RightOperand::Repacked(b), addresses)
            }
            Given::Packed(b) => {
                if b.types != [types.a, types.b]
                    || (b.shape[0], b.shape[1], b.shape[2]) != (self.k, self.n, self.multis)
                {
                    return Err(b.mismatch([types.a, types.b], [self.k, self.n, self.multis]));
                }
                (RightOperand::Packed(&b.right, shape.batches), 0..0)
            }
        };
        let (a, a_addresses) = a.locate("a", types.a, shape.a)?;
        let (c, outputs) = c.locate("c", types.c, shape.c)?;
        check_apart(&outputs, "a", &a_addresses)?;
        check_apart(&outputs, "b", &b_addresses)?;
        Ok(Checked { shape, a, b, c })
    }

    #[inline(always)]
    fn planner<'a>(&'a self, shape: &'a Shape, b: &'a RightOperand) -> Planner<'a> {
        let weights = match b {
            RightOperand::InPlace(b) | RightOperand::Repacked(b) => Weights::Ordinary(b.layout()),
            RightOperand::Packed(b, _) => Weights::PackedFor(b.kernel()),
        };
        Planner { gemm: self, shape, weights, level: level() }
    }

    #[inline(always)]
    fn scaling<'a>(&'a self, output: MatrixMut<'a>) -> Scaling<'a> {
        // An empty sum is 0 even if alpha is infinite.
        let (alpha, beta) = (if self.k == 0 && !self.alpha.is_finite() { 0.0 } else { self.alpha }, self.beta);
        match self.types.summation() {
            Summation::Integer => Scaling::Ints(ScaleInts { output, alpha, beta, offset: self.c_offset }),
            _ => Scaling::Floats(ScaleFloats { output, alpha, beta }),
        }
    }

    #[inline(never)]
    fn run_any(&self, a: Span, b: Given, c: SpanMut, threads: Threads) -> Result {
        let checked = self.check(a, b, c)?;
        let planner = self.planner(&checked.shape, &checked.b);
        let route = planner.choose()?;
        let start = verbose::is_on().then(Instant::now);
        let direct @ Direct { kernel, size, copies_left, right, .. } = checked.direct(&planner, route);
        let epilogue = &self.scaling(checked.c);
        let workers = if route.direct && size.count == 1 { 1 } else { threads.workers_for(size.nanos(kernel)) };
        if size.count == 0 || size.rows == 0 || size.columns == 0 {
            // There is nothing to compute, but the call is still reported.
        } else if route.direct {
            direct.run(epilogue, threads, workers)?;
        } else {
            let left: &dyn Left = if copies_left { &Copied(&direct.left) } else { &direct.left };
            let offsets = self.offsets.map(i32::from);
            let run =
                |right: &dyn Right| Product { kernel, size, left, right, offsets, epilogue }.run_on(threads, workers);
            match &right {
                RightOperand::InPlace(matrix) => run(&RightMatrix { matrix, in_place: true }),
                RightOperand::Repacked(matrix) => run(&RightMatrix { matrix, in_place: false }),
                RightOperand::Packed(packed, repeats) => run(&packed.source(*repeats)),
            }?;
        }
        if let Some(start) = start {
            self.report(route, matches!(right, RightOperand::Packed(..)), workers, start);
        }
        Ok(())
    }

    #[cold]
    fn report(&self, route: Route, packed_b: bool, workers: usize, start: Instant) {
        let (Self { types, m, n, k, batches, multis, .. }, micros) = (self, start.elapsed().as_secs_f64() * 1e6);
        let [a, b] = [self.a, self.b].map(|storage| if storage.transposed { "transposed" } else { "plain" });
        let b = if packed_b { "packed" } else { b };
        verbose::print(format_args!(
            "gemm {types} m={m} n={n} k={k} batches={batches} multis={multis} a={a} b={b} kernel={route} threads={workers} time={micros:.2}us"
        ));
    }
}

/// B as the caller gave it.
#[derive(Clone, Copy)]
enum Given<'a> {
    Ordinary(Span<'a>),
    Packed(&'a PackedB),
}

/// A product and its operands, with nothing wrong.
struct Checked<'a> {
    shape: Shape,
    a: Matrix<'a>,
    b: RightOperand<'a>,
    c: MatrixMut<'a>,
}

impl<'a> Checked<'a> {
    /// The operands as they go along a route.
    #[inline(always)]
    fn direct(&self, planner: &Planner, Route { kernel, packing, .. }: Route) -> Direct<'a> {
        let right = match self.b {
            RightOperand::Repacked(b) if packing == Packing::Native => RightOperand::InPlace(b),
            other => other,
        };
        let (copies_left, corrections) = (planner.copies_a(kernel, packing), planner.corrections(kernel));
        Direct { kernel, size: self.shape.size, left: self.a, copies_left, right, corrections }
    }
}

#[inline(always)]
fn check_apart(outputs: &Range<usize>, name: &str, inputs: &Range<usize>) -> Result {
    let start = outputs.start;
    ensure!(start.max(inputs.start) >= outputs.end.min(inputs.end), "c ({:#x}) overlaps {}", { start }, { name });
    Ok(())
}
