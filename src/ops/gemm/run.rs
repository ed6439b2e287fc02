//! The calls: running a product, packing its B, and asking how it would run.

use std::ops::Range;
use std::time::Instant;

use super::problem::{Gemm, Shape};
use super::route::{Packing, Planner, Route, Weights};
use super::{OutputOffset, PackedB};
use crate::error::{Result, ensure};
use crate::gemm::{
    Copied, Direct, Epilogue, Left, PackedRight, Product, Right, RightMatrix, RightOperand, ScaleFloats, ScaleInts,
    Summation,
};
use crate::isa::{Level, level};
use crate::span::{Span, SpanMut};
use crate::threads::Threads;
use crate::verbose;
use crate::view::Matrix;

impl Gemm<'_> {
    /// Runs the product. Nothing from C's first element to its last may lie between those of A or of B.
    #[inline(always)]
    pub fn run(&self, a: Span, b: Span, c: SpanMut, threads: Threads) -> Result {
        let shape = self.shape()?;
        let (b, addresses) = b.locate("b", self.types.b, self.b_layout(shape.batches)?)?;
        self.multiply(&shape, a, Given::Ordinary(&b, addresses), c, threads)
    }

    /// Runs the product with a B that was packed for the same types, `k`, `n` and multis. B's storage is ignored.
    #[inline(always)]
    pub fn run_packed(&self, a: Span, b: &PackedB, c: SpanMut, threads: Threads) -> Result {
        let shape = self.shape()?;
        let (types, sizes) = ([self.types.a, self.types.b], [self.k, self.n, self.multis]);
        if b.types != types || b.shape != sizes {
            return Err(b.mismatch(types, sizes));
        }
        self.multiply(&shape, a, Given::Packed(&b.right), c, threads)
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
    fn multiply(&self, shape: &Shape, a: Span, b: Given, c: SpanMut, threads: Threads) -> Result {
        let Self { types, beta, c_offset, .. } = *self;
        let (a, inputs) = a.locate("a", types.a, shape.a)?;
        let (c, outputs) = c.locate("c", types.c, shape.c)?;
        check_apart(&outputs, "a", &inputs)?;
        let weights = match &b {
            Given::Ordinary(b, inputs) => {
                check_apart(&outputs, "b", inputs)?;
                Weights::Ordinary(b.layout())
            }
            Given::Packed(b) => Weights::PackedFor(b.kernel()),
        };
        let planner = Planner { gemm: self, shape, weights, level: level() };
        let route = planner.choose()?;
        let start = verbose::is_on().then(Instant::now);

        let (kernel, size) = (route.kernel, shape.size);
        let right = match b {
            Given::Ordinary(b, _) if route.packing == Packing::Native => RightOperand::InPlace(b),
            Given::Ordinary(b, _) => RightOperand::Repacked(b),
            Given::Packed(b) => RightOperand::Packed(b, shape.batches),
        };
        // An empty sum is 0 even if alpha is infinite.
        let alpha = if self.k == 0 && !self.alpha.is_finite() { 0.0 } else { self.alpha };
        let (floats, integers);
        let (epilogue, output): (&dyn Epilogue, _) = if types.summation() == Summation::Integer {
            integers = ScaleInts { output: c, alpha, beta, offset: c_offset };
            (&integers, &integers.output)
        } else {
            floats = ScaleFloats { output: &c, alpha, beta };
            (&floats, &c)
        };
        let copies_left = planner.copies_a(kernel, route.packing);
        let workers = if route.direct && size.count == 1 { 1 } else { threads.workers_for(size.nanos(kernel)) };
        if outputs.is_empty() {
            // There is nothing to compute, but the call is still reported.
        } else if route.direct {
            let plain =
                alpha == 1.0 && beta == 0.0 && types.c.size() == 4 && matches!(c_offset, OutputOffset::Fixed(0));
            let (corrections, plain_output) = (planner.corrections(kernel), plain.then_some(output));
            Direct { kernel, size, left: &a, copies_left, right, corrections, epilogue, plain_output }
                .run(threads, workers)?;
        } else {
            let left: &dyn Left = if copies_left { &Copied(&a) } else { &a };
            let offsets = self.offsets.map(i32::from);
            let run =
                |right: &dyn Right| Product { kernel, size, left, right, offsets, epilogue }.run_on(threads, workers);
            match right {
                RightOperand::InPlace(matrix) => run(&RightMatrix { matrix, in_place: true }),
                RightOperand::Repacked(matrix) => run(&RightMatrix { matrix, in_place: false }),
                RightOperand::Packed(packed, repeats) => run(&packed.source(repeats)),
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
enum Given<'a> {
    /// With the addresses that it spans.
    Ordinary(&'a Matrix<'a>, Range<usize>),
    Packed(&'a PackedRight),
}

#[inline(always)]
fn check_apart(outputs: &Range<usize>, name: &str, inputs: &Range<usize>) -> Result {
    let start = outputs.start;
    ensure!(start.max(inputs.start) >= outputs.end.min(inputs.end), "c ({start:#x}) overlaps {name}");
    Ok(())
}
