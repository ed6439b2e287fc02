//! Element-wise sums, maxima and minima. The loops run over bytes; a [`Combine`] gives them their meaning.

use std::marker::PhantomData;

use half::{bf16, f16};

use super::convert::Half;
use super::elementwise::Streams;
use crate::dtype::DType;
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::numeric::Reduction;
use crate::operand::Operand;

type Bytes<S> = Vector<S, u8>;
type Inputs<'a> = &'a [Operand<'a, u8>];

/// Accumulators over which the walk through a list of inputs is spread.
const ACCUMULATORS: usize = 4;

/// Folds two or more inputs from left to right. They have the output's length, a whole number of elements.
#[inline(always)]
pub fn reduce(reduction: Reduction, dtype: DType, inputs: Inputs, output: &mut [u8]) {
    let kernel = match (reduction, dtype) {
        (Reduction::Sum, DType::Bool) => run::<Truth<true>>,
        (Reduction::Sum, DType::I8 | DType::U8) => run::<Sum<u8>>,
        (Reduction::Sum, DType::I16 | DType::U16) => run::<Sum<u16>>,
        (Reduction::Sum, DType::I32 | DType::U32) => run::<Sum<u32>>,
        (Reduction::Sum, DType::I64 | DType::U64) => run::<Sum<u64>>,
        (Reduction::Sum, DType::F16) => run::<HalfSum<f16>>,
        (Reduction::Sum, DType::Bf16) => run::<HalfSum<bf16>>,
        (Reduction::Sum, DType::F32 | DType::Complex64) => run::<Sum<f32>>,
        (Reduction::Sum, DType::F64) => run::<Sum<f64>>,
        (Reduction::Max, _) => extreme::<true>(dtype),
        (Reduction::Min, _) => extreme::<false>(dtype),
    };
    kernel(inputs, output);
}

#[inline(always)]
fn extreme<const MAX: bool>(dtype: DType) -> fn(Inputs, &mut [u8]) {
    match dtype {
        DType::Bool => run::<Truth<MAX>>,
        DType::I8 => run::<Extreme<i8, MAX>>,
        DType::I16 => run::<Extreme<i16, MAX>>,
        DType::I32 => run::<Extreme<i32, MAX>>,
        DType::I64 => run::<Extreme<i64, MAX>>,
        DType::U8 => run::<Extreme<u8, MAX>>,
        DType::U16 => run::<Extreme<u16, MAX>>,
        DType::U32 => run::<Extreme<u32, MAX>>,
        DType::U64 => run::<Extreme<u64, MAX>>,
        DType::F16 => run::<HalfExtreme<f16, MAX>>,
        DType::Bf16 => run::<HalfExtreme<bf16, MAX>>,
        DType::F32 => run::<Extreme<f32, MAX>>,
        DType::F64 => run::<Extreme<f64, MAX>>,
        DType::Complex64 => run::<ComplexExtreme<MAX>>,
    }
}

fn run<C: Combine>(inputs: Inputs, output: &mut [u8]) {
    let &[a, b] = inputs else { return run_many::<C>(inputs, output) };
    Streams::new([a, b], output).in_groups(C::BYTES).split(
        #[inline(always)]
        |part| {
            with_simd!(|simd| part.map(
                simd,
                #[inline(always)]
                |step| [C::combine(step.load(0, 0), step.load(1, 0))]
            ));
        },
    );
}

#[inline(never)]
fn run_many<C: Combine>(inputs: Inputs, output: &mut [u8]) {
    Streams::new(inputs, output).in_groups(C::BYTES).split(
        #[inline(always)]
        |part| {
            with_simd!(|simd| part.map(
                simd,
                #[inline(always)]
                |step| {
                    let mut totals = [Vector::zero(simd); ACCUMULATORS];
                    for part in 0..ACCUMULATORS {
                        totals[part] = step.load(0, part);
                    }
                    for input in 1..step.inputs() {
                        for part in 0..ACCUMULATORS {
                            totals[part] = C::combine(totals[part], step.load(input, part));
                        }
                    }
                    totals
                }
            ));
        },
    );
}

/// One operation on one type of element.
trait Combine {
    const BYTES: usize;

    /// `a` is the accumulator.
    fn combine<S: Simd>(a: Bytes<S>, b: Bytes<S>) -> Bytes<S>;
}

struct Sum<T>(PhantomData<T>);

impl<T: Lane> Combine for Sum<T> {
    const BYTES: usize = size_of::<T>();

    #[inline(always)]
    fn combine<S: Simd>(a: Bytes<S>, b: Bytes<S>) -> Bytes<S> {
        (a.cast::<T>() + b.cast()).cast()
    }
}

struct Extreme<T, const MAX: bool>(PhantomData<T>);

impl<T: Lane, const MAX: bool> Combine for Extreme<T, MAX> {
    const BYTES: usize = size_of::<T>();

    #[inline(always)]
    fn combine<S: Simd>(a: Bytes<S>, b: Bytes<S>) -> Bytes<S> {
        if MAX { a.cast::<T>().max(b.cast()) } else { a.cast::<T>().min(b.cast()) }.cast()
    }
}

/// OR if `ANY`, and otherwise AND.
struct Truth<const ANY: bool>;

impl<const ANY: bool> Combine for Truth<ANY> {
    const BYTES: usize = 1;

    #[inline(always)]
    fn combine<S: Simd>(a: Bytes<S>, b: Bytes<S>) -> Bytes<S> {
        Extreme::<u8, ANY>::combine(a, b).min(Vector::splat(a.simd(), 1))
    }
}

struct HalfSum<H>(PhantomData<H>);

impl<H: Half> Combine for HalfSum<H> {
    const BYTES: usize = 2;

    #[inline(always)]
    fn combine<S: Simd>(a: Bytes<S>, b: Bytes<S>) -> Bytes<S> {
        let (a, b) = (H::split(a.cast()), H::split(b.cast()));
        H::join_computed([a[0] + b[0], a[1] + b[1]]).cast()
    }
}

/// Compares the bits as integers, which is faster than widening and leaves a signalling NaN as it is.
struct HalfExtreme<H, const MAX: bool>(PhantomData<H>);

impl<H: Half, const MAX: bool> Combine for HalfExtreme<H, MAX> {
    const BYTES: usize = 2;

    #[inline(always)]
    fn combine<S: Simd>(a: Bytes<S>, b: Bytes<S>) -> Bytes<S> {
        let (simd, a, b) = (a.simd(), a.cast::<i16>(), b.cast::<i16>());
        // Two negative values are in reverse order. That turns a tie into a win, but a tie has the same bits.
        let wins = if MAX { a.greater(b) } else { b.greater(a) } ^ ((a & b) >> 15);
        // With this added, a NaN wraps around and two zeros stay level with it.
        let (magnitude, headroom) =
            (Vector::splat(simd, i16::MAX), Vector::splat(simd, i16::MAX - H::INFINITY_BITS as i16));
        let ordered = ((a & magnitude).max(b & magnitude) + headroom).greater(headroom);
        (wins & ordered).select(a, b).cast()
    }
}

struct ComplexExtreme<const MAX: bool>;

impl<const MAX: bool> Combine for ComplexExtreme<MAX> {
    const BYTES: usize = 8;

    #[inline(always)]
    fn combine<S: Simd>(a: Bytes<S>, b: Bytes<S>) -> Bytes<S> {
        let (a, b) = (a.cast::<f32>(), b.cast::<f32>());
        let (beats, level) = (if MAX { a.greater(b) } else { b.greater(a) }.cast::<u64>(), a.equal(b).cast::<u64>());
        // The verdict forms in the imaginary part's half, the upper one.
        let wins = (beats << 32) | ((level << 32) & beats);
        (wins | (wins >> 32)).select(a.cast(), b.cast()).cast()
    }
}
