//! Arrays of floats as any other type of number, and 64-bit integers as 32-bit ones.

use bytemuck::{cast_slice, cast_slice_mut};
use half::{bf16, f16};

use super::convert::Half;
use super::elementwise::{Step, Streams};
use super::saturator::Saturator;
use crate::dtype::DType;
use crate::isa::{Lane, Simd, Vector, with_simd};
use crate::numeric::Saturation;
use crate::operand::Operand;

type Floats<S> = Vector<S, f32>;

/// What an f64 keeps of its mantissa on its way through f32: two bits more than f16 has, and so few that f32 holds even
/// those of a subnormal bf16.
const BITS_FOR_HALVES: u32 = 12;
const BITS_FOR_INTEGERS: u32 = f32::MANTISSA_DIGITS - 1;

/// A float type as the input of an element-wise step.
pub trait Source: Sync {
    /// The lane that it is loaded as.
    type Bits: Lane;
    /// The narrower of f32 and f64 that holds every value.
    type Exact: Truncate;

    /// The step's `part`th vector of values.
    fn load<S: Simd>(step: Step<S, Self::Bits>, part: usize) -> Vector<S, Self::Exact>;

    /// The step's `part`th vector of f32. An f64 is rounded to nearest or, given `odd_bits`, to an odd number with so
    /// many bits after the point. A later rounding to fewer then gives what it would have from the f64.
    #[inline(always)]
    fn load_f32<S: Simd>(step: Step<S, Self::Bits>, part: usize, _odd_bits: Option<u32>) -> Floats<S> {
        Self::load(step, part).cast()
    }
}

impl Source for f32 {
    type Bits = i32;
    type Exact = f32;

    #[inline(always)]
    fn load<S: Simd>(step: Step<S, i32>, part: usize) -> Floats<S> {
        step.load(0, part).cast()
    }
}

impl<H: Half> Source for H {
    type Bits = i16;
    type Exact = f32;

    #[inline(always)]
    fn load<S: Simd>(step: Step<S, i16>, part: usize) -> Floats<S> {
        H::widen(step.load_for::<f32>(0, part).cast())
    }
}

impl Source for f64 {
    type Bits = i64;
    type Exact = f64;

    #[inline(always)]
    fn load<S: Simd>(step: Step<S, i64>, part: usize) -> Vector<S, f64> {
        step.load(0, part).cast()
    }

    #[inline(always)]
    fn load_f32<S: Simd>(step: Step<S, i64>, part: usize, odd_bits: Option<u32>) -> Floats<S> {
        let mut pair = [step.load(0, 2 * part), step.load(0, 2 * part + 1)];
        if let Some(kept) = odd_bits {
            for bits in &mut pair {
                let dropped = Vector::splat(bits.simd(), (1 << (f64::MANTISSA_DIGITS - 1 - kept)) - 1);
                // The sum carries into the last kept bit if any dropped one is set.
                *bits = (*bits | ((*bits & dropped) + dropped) | dropped) ^ dropped;
            }
        }
        let [singles] = each_lane([pair[0].cast::<f64>(), pair[1].cast()], |value| value as f32);
        singles
    }
}

/// Rounding toward zero with saturation, NaN giving 0: what `as` does, in a form that the compiler vectorises.
pub trait Truncate: Lane + Into<f64> {
    fn to_i32(self) -> i32;
    fn to_u32(self) -> u32;
    fn to_i64(self) -> i64;
    fn to_u64(self) -> u64;
}

macro_rules! truncate {
    ($($float:ty),*) => {$(
        impl Truncate for $float {
            truncate!(@ to_i32 i32, to_u32 u32, to_i64 i64, to_u64 u64);
        }
    )*};
    (@ $($name:ident $integer:ty),*) => {$(
        #[inline(always)]
        fn $name(self) -> $integer {
            let (lowest, beyond) = (<$integer>::MIN as Self, (<$integer>::MAX / 2 + 1) as Self * 2.0);
            let below = if self < beyond { self } else { 0.0 };
            let inside = if below > lowest { below } else { lowest };
            // SAFETY: the value is a number within the integer's range.
            let truncated: $integer = unsafe { inside.to_int_unchecked() };
            if self >= beyond { <$integer>::MAX } else { truncated }
        }
    )*};
}

truncate!(f32, f64);

/// Applies a scalar function to as many lanes as the result has, and leaves its vectorisation to the compiler.
#[inline(always)]
fn each_lane<S: Simd, A: Lane, B: Lane, const VECTORS: usize>(
    inputs: [Vector<S, A>; 2],
    function: impl Fn(A) -> B,
) -> [Vector<S, B>; VECTORS] {
    let (simd, lanes) = (inputs[0].simd(), Vector::<S, B>::LANES);
    let (mut values, mut results) = ([A::default(); 32], [B::default(); 32]);
    inputs[0].store(&mut values);
    inputs[1].store(&mut values[Vector::<S, A>::LANES..]);
    for index in 0..VECTORS * lanes {
        results[index] = function(values[index]);
    }
    let mut outputs = [Vector::zero(simd); VECTORS];
    for part in 0..VECTORS {
        outputs[part] = Vector::load(simd, &results[part * lanes..]);
    }
    outputs
}

/// Makes `VECTORS` vectors of 32- or 64-bit results from a step's values, which fill one vector or two.
#[inline(always)]
fn each_value<S: Simd, F: Source, Out: Lane, const VECTORS: usize>(
    step: Step<S, F::Bits>,
    function: impl Fn(F::Exact) -> Out,
) -> [Vector<S, Out>; VECTORS] {
    let last = VECTORS * size_of::<F::Exact>() / size_of::<Out>() - 1;
    each_lane([F::load(step, 0), F::load(step, last)], function)
}

/// Truncates what may fit 16 bits; the rest stays outside that range.
#[inline(always)]
fn small_integers<S: Simd, F: Source>(step: Step<S, F::Bits>, part: usize) -> Vector<S, i32> {
    let values = F::load_f32(step, part, Some(BITS_FOR_INTEGERS));
    let (numbers, simd) = (values & values.equal(values), values.simd());
    numbers.max(Vector::splat(simd, -65536.0)).min(Vector::splat(simd, 65536.0)).truncate_to_i32()
}

#[inline(always)]
fn halves<S: Simd, F: Source, H: Half>(step: Step<S, F::Bits>) -> [Vector<S, u16>; 1] {
    [H::narrow_pair([F::load_f32(step, 0, Some(BITS_FOR_HALVES)), F::load_f32(step, 1, Some(BITS_FOR_HALVES))])]
}

/// Rounding to f32 first is harmless unless it lands halfway between two bf16, and without such ties the rest is quick.
#[inline(always)]
fn doubles_to_bf16<S: Simd, F: Source>(step: Step<S, F::Bits>) -> [Vector<S, u16>; 1] {
    let (low, high) = (F::load_f32(step, 0, None), F::load_f32(step, 1, None));
    let (simd, nan) = (low.simd(), maybe_nan(low, high));
    let (half, kept) = (Vector::splat(simd, 0x8000), Vector::splat(simd, 0xFFFF_0000));
    let (low, high) = (low.cast::<u32>() + half, high.cast::<u32>() + half);
    let ties = (low.cast::<u16>().min(high.cast()).cast::<u32>() | kept).equal(kept);
    if (ties | nan).any() {
        return halves::<S, F, bf16>(step);
    }
    [low.cast::<u16>().unzip_odd(high.cast()).in_order::<2>()]
}

/// Where no NaN needs care, the rounding is done in 16-bit lanes, of which there are twice as many.
#[inline(always)]
fn singles_to_bf16<S: Simd, F: Source>(step: Step<S, F::Bits>) -> [Vector<S, u16>; 1] {
    const EVEN_THEN_ODD: [u8; 16] = [0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15];
    let (low, high) = (F::load_f32(step, 0, None), F::load_f32(step, 1, None));
    if maybe_nan(low, high).any() {
        return [bf16::narrow_pair([low, high])];
    }
    let alternating = bf16::join_computed([low, high]).cast::<u8>();
    [alternating.shuffle_bytes(Vector::splat_block(low.simd(), &EVEN_THEN_ODD)).in_order::<2>().cast()]
}

/// A mask of the lanes where either is NaN, or they are opposite infinities.
#[inline(always)]
fn maybe_nan<S: Simd>(a: Floats<S>, b: Floats<S>) -> Vector<S, u32> {
    (a + b).equal(a + b).cast() ^ Vector::splat(a.simd(), u32::MAX)
}

/// An instruction set either saturates as is wanted or gives the lowest integer, so only that result needs a second look.
#[inline(always)]
fn singles_to_i32<S: Simd, F: Source>(simd: S, step: Step<S, F::Bits>) -> [Vector<S, i32>; 4] {
    let mut integers = [Vector::zero(simd); 4];
    for part in 0..4 {
        integers[part] = F::load_f32(step, part, None).truncate_to_i32();
    }
    let (lowest, [a, b, c, d]) = (Vector::splat(simd, i32::MIN), integers);
    if a.min(b).min(c.min(d)).equal(lowest).any() {
        for part in 0..4 {
            let values = F::load_f32(step, part, None);
            let too_high = integers[part].equal(lowest) & values.greater(Vector::zero(simd)).cast();
            integers[part] = (integers[part] ^ too_high) & values.equal(values).cast();
        }
    }
    integers
}

/// With [`Operand::Output`], the output's bytes are the input's elements.
#[inline(always)]
fn streams<'a, In: Lane, Out: Lane>(input: Operand<'a, u8>, output: &'a mut [u8]) -> Streams<'a, In, Out, 1> {
    match input {
        Operand::Slice(input) => Streams::new([Operand::Slice(cast_slice(input))], cast_slice_mut(output)),
        Operand::Output => Streams::in_place(cast_slice_mut(output)),
    }
}

macro_rules! map {
    ($input:expr, $output:expr, |$simd:ident, $step:ident| $vectors:expr) => {
        streams($input, $output).split(
            #[inline(always)]
            move |part| {
                with_simd!(|$simd| part.map(
                    $simd,
                    #[inline(always)]
                    |$step| $vectors
                ))
            },
        )
    };
}

/// Casts from a float type to another integer or real type.
///
/// # Panics
/// On other types, or buffers that are not aligned, equally many elements.
#[inline]
pub fn cast_floats(from: DType, input: Operand<u8>, to: DType, output: &mut [u8]) {
    match from {
        DType::F16 => cast_from::<f16, { DType::F16 as u8 }>(input, to, output),
        DType::Bf16 => cast_from::<bf16, { DType::Bf16 as u8 }>(input, to, output),
        DType::F32 => cast_from::<f32, { DType::F32 as u8 }>(input, to, output),
        DType::F64 => cast_from::<f64, { DType::F64 as u8 }>(input, to, output),
        _ => unreachable!("{from} is no float"),
    }
}

/// `FROM` is the number of `F`, so that no cast to the same type is compiled.
fn cast_from<F: Source, const FROM: u8>(input: Operand<u8>, to: DType, output: &mut [u8]) {
    let signed = matches!(to, DType::I8 | DType::I16);
    match to {
        DType::I8 | DType::U8 => map!(input, output, |simd, step| {
            let low = [small_integers::<_, F>(step, 0), small_integers::<_, F>(step, 1)];
            let all = [low[0], low[1], small_integers::<_, F>(step, 2), small_integers::<_, F>(step, 3)];
            [Saturator::new(simd, Saturation { signed, ..Saturation::default() }).packed_bytes(all).in_order::<4>()]
        }),
        DType::I16 | DType::U16 => map!(input, output, |simd, step| {
            let all = [small_integers::<_, F>(step, 0), small_integers::<_, F>(step, 1)];
            [Saturator::new(simd, Saturation { signed, ..Saturation::default() }).packed_words(all).in_order::<2>()]
        }),
        DType::I32 if const { size_of::<F::Exact>() == 4 } => {
            map!(input, output, |simd, step| singles_to_i32::<_, F>(simd, step))
        }
        DType::I32 if const { size_of::<F::Exact>() == 8 } => {
            map!(input, output, |simd, step| each_value::<_, F, _, 1>(step, Truncate::to_i32))
        }
        DType::U32 => map!(input, output, |simd, step| each_value::<_, F, _, 1>(step, Truncate::to_u32)),
        DType::I64 => map!(input, output, |simd, step| each_value::<_, F, _, 2>(step, Truncate::to_i64)),
        DType::U64 => map!(input, output, |simd, step| each_value::<_, F, _, 2>(step, Truncate::to_u64)),
        DType::F16 if const { FROM != DType::F16 as u8 } => map!(input, output, |simd, step| halves::<_, F, f16>(step)),
        DType::Bf16 if const { FROM == DType::F64 as u8 } => {
            map!(input, output, |simd, step| doubles_to_bf16::<_, F>(step))
        }
        DType::Bf16 if const { FROM != DType::Bf16 as u8 && FROM != DType::F64 as u8 } => {
            map!(input, output, |simd, step| singles_to_bf16::<_, F>(step))
        }
        DType::F32 if const { FROM != DType::F32 as u8 } => {
            map!(input, output, |simd, step| [F::load_f32(step, 0, None)])
        }
        DType::F64 if const { FROM != DType::F64 as u8 } => {
            map!(input, output, |simd, step| each_value::<_, F, f64, 2>(step, Into::into));
        }
        _ => unreachable!("no cast gives {to}"),
    }
}

/// Keeps the lower half of each i64.
pub fn wrap_to_i32(input: Operand<u8>, output: &mut [u8]) {
    map!(input, output, |simd, step| lower_halves(step));
}

#[inline(always)]
fn lower_halves<S: Simd>(step: Step<S, i64>) -> [Vector<S, i32>; 1] {
    [step.load(0, 0).cast::<i32>().unzip_even(step.load(0, 1).cast()).in_order::<2>()]
}
