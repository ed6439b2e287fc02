//! Element-wise sums, maxima and minima. The loops run over bytes; a [`Combine`] gives them their meaning.

use std::marker::PhantomData;

use half::{bf16, f16};

use super::convert::Half;
use super::elementwise::{CACHE_LINE, Streams, UNCACHED_BYTES, fetch_ahead, workers_and_tasks};
use crate::dtype::DType;
use crate::error::Result;
use crate::isa::{Lane, Simd, Vector, finish_streaming, opaque, with_simd};
use crate::numeric::Reduction;
use crate::operand::Operand;
use crate::threads::Threads;

type Bytes<S> = Vector<S, u8>;
type Inputs<'a> = &'a [Operand<'a, u8>];

/// Accumulators over which the walk through a list of inputs is spread, and the most bytes that they hold.
const ACCUMULATORS: usize = 4;
const STEP_BYTES: usize = ACCUMULATORS * CACHE_LINE;

/// The loops of one [`Combine`].
#[derive(Clone, Copy)]
struct Kernel {
    pair: fn(&mut Streams<u8, u8, 2>),
    many: fn(Inputs, usize, &mut [u8], bool),
}

/// The buffers have one length, a whole number of elements.
#[inline(always)]
pub fn reduce(reduction: Reduction, dtype: DType, inputs: [Operand<u8>; 2], output: &mut [u8]) {
    let pair = kernel(reduction, dtype).pair;
    Streams::new(inputs, output).split(
        #[inline(always)]
        move |mut part| pair(&mut part),
    );
}

/// Folds two or more inputs from left to right.
pub fn reduce_many(reduction: Reduction, dtype: DType, inputs: Inputs, output: &mut [u8]) -> Result {
    let apart = inputs.iter().filter(|input| matches!(input, Operand::Slice(_))).count();
    let (kernel, bytes) = (kernel(reduction, dtype), output.len().saturating_mul(apart + 1));
    let (workers, tasks) = workers_and_tasks(bytes);
    let share = output.len().div_ceil(tasks).next_multiple_of(STEP_BYTES);
    Threads::Pool.for_each_chunk(workers, output, share, 0, |task, output, _| {
        let to_line = (output.as_ptr().addr().wrapping_neg() % CACHE_LINE) & dtype.size().wrapping_neg();
        let (head, rest) = output.split_at_mut(to_line.min(output.len()));
        let (body, tail) = rest.split_at_mut(rest.len() / STEP_BYTES * STEP_BYTES);
        let start = task * share;
        kernel.in_pairs(inputs, start, head);
        (kernel.many)(inputs, start + head.len(), body, bytes >= UNCACHED_BYTES);
        kernel.in_pairs(inputs, start + head.len() + body.len(), tail);
    })
}

impl Kernel {
    const fn of<C: Combine>() -> Self {
        Self { pair: run_pair::<C>, many: run_many::<C> }
    }

    /// Folds less than a step, from byte `start` of the inputs.
    fn in_pairs(self, inputs: Inputs, start: usize, output: &mut [u8]) {
        if output.is_empty() {
            return;
        }
        let totals = &mut [0; STEP_BYTES][..output.len()];
        let part = |index: usize| match inputs[index] {
            Operand::Slice(input) => Operand::Slice(&input[start..][..output.len()]),
            Operand::Output => Operand::Slice(output),
        };
        for index in 1..inputs.len() {
            let so_far = if index == 1 { part(0) } else { Operand::Output };
            (self.pair)(&mut Streams::new([so_far, part(index)], totals));
        }
        output.copy_from_slice(totals);
    }
}

#[inline(always)]
fn kernel(reduction: Reduction, dtype: DType) -> Kernel {
    match (reduction, dtype) {
        (Reduction::Sum, DType::Bool) => Kernel::of::<Truth<true>>(),
        (Reduction::Sum, DType::I8 | DType::U8) => Kernel::of::<Sum<u8>>(),
        (Reduction::Sum, DType::I16 | DType::U16) => Kernel::of::<Sum<u16>>(),
        (Reduction::Sum, DType::I32 | DType::U32) => Kernel::of::<Sum<u32>>(),
        (Reduction::Sum, DType::I64 | DType::U64) => Kernel::of::<Sum<u64>>(),
        (Reduction::Sum, DType::F16) => Kernel::of::<HalfSum<f16>>(),
        (Reduction::Sum, DType::Bf16) => Kernel::of::<HalfSum<bf16>>(),
        (Reduction::Sum, DType::F32 | DType::Complex64) => Kernel::of::<Sum<f32>>(),
        (Reduction::Sum, DType::F64) => Kernel::of::<Sum<f64>>(),
        (Reduction::Max, _) => extreme::<true>(dtype),
        (Reduction::Min, _) => extreme::<false>(dtype),
    }
}

#[inline(always)]
fn extreme<const MAX: bool>(dtype: DType) -> Kernel {
    match dtype {
        DType::Bool => Kernel::of::<Truth<MAX>>(),
        DType::I8 => Kernel::of::<Extreme<i8, MAX>>(),
        DType::I16 => Kernel::of::<Extreme<i16, MAX>>(),
        DType::I32 => Kernel::of::<Extreme<i32, MAX>>(),
        DType::I64 => Kernel::of::<Extreme<i64, MAX>>(),
        DType::U8 => Kernel::of::<Extreme<u8, MAX>>(),
        DType::U16 => Kernel::of::<Extreme<u16, MAX>>(),
        DType::U32 => Kernel::of::<Extreme<u32, MAX>>(),
        DType::U64 => Kernel::of::<Extreme<u64, MAX>>(),
        DType::F16 => Kernel::of::<HalfExtreme<f16, MAX>>(),
        DType::Bf16 => Kernel::of::<HalfExtreme<bf16, MAX>>(),
        DType::F32 => Kernel::of::<Extreme<f32, MAX>>(),
        DType::F64 => Kernel::of::<Extreme<f64, MAX>>(),
        DType::Complex64 => Kernel::of::<ComplexExtreme<MAX>>(),
    }
}

fn run_pair<C: Combine>(streams: &mut Streams<u8, u8, 2>) {
    with_simd!(|simd| streams.reborrow().map_groups(
        simd,
        C::BYTES,
        #[inline(always)]
        |step| [C::combine(step.load(0, 0), step.load(1, 0))]
    ));
}

/// Folds whole steps, from byte `start` of the inputs. Having no other case keeps its many copies small.
fn run_many<C: Combine>(inputs: Inputs, start: usize, output: &mut [u8], uncached: bool) {
    assert!(inputs.iter().all(|input| !matches!(input, Operand::Slice(slice) if slice.len() < start + output.len())));
    let (steps, target) = (output.len() / STEP_BYTES, output.as_mut_ptr());
    let in_place = inputs.iter().any(|input| matches!(input, Operand::Output));
    let streamed = uncached && !in_place && target.addr().is_multiple_of(CACHE_LINE);
    // SAFETY: every buffer has the steps, and a streamed one is aligned.
    with_simd!(|simd| unsafe { fold_steps::<_, C>(simd, inputs, start, target, steps, [uncached, streamed]) });
    if streamed {
        finish_streaming();
    }
}

/// # Safety
/// The inputs have so many steps from `start` on, and so has `target`, which is aligned if it is `streamed`.
#[inline(always)]
unsafe fn fold_steps<S: Simd, C: Combine>(
    simd: S,
    inputs: Inputs,
    start: usize,
    target: *mut u8,
    steps: usize,
    [uncached, streamed]: [bool; 2],
) {
    let first_byte = |input: &Operand<u8>| match input {
        Operand::Slice(slice) => slice.as_ptr().wrapping_add(start),
        Operand::Output => target.cast_const(),
    };
    let ahead = if uncached { ACCUMULATORS * S::BYTES } else { 0 };
    for at in (0..steps * STEP_BYTES).step_by(ACCUMULATORS * S::BYTES) {
        let mut totals = [Vector::zero(simd); ACCUMULATORS];
        // SAFETY: the caller's promise.
        unsafe {
            fetch_ahead(first_byte(&inputs[0]).add(at), ahead);
            for part in 0..ACCUMULATORS {
                totals[part] = Vector::read(simd, first_byte(&inputs[0]).add(at + part * S::BYTES));
            }
            // Hiding the index keeps the compiler from unrolling the loop.
            let mut index = 1;
            while index < inputs.len() {
                let source = first_byte(&inputs[index]).add(at);
                fetch_ahead(source, ahead);
                for part in 0..ACCUMULATORS {
                    totals[part] = C::combine(totals[part], Vector::read(simd, source.add(part * S::BYTES)));
                }
                index = opaque(index + 1);
            }
            for part in 0..ACCUMULATORS {
                let target = target.add(at + part * S::BYTES);
                if streamed { totals[part].stream(target) } else { totals[part].write(target) }
            }
        }
    }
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
