//! What a product is, and which ones make sense.

use std::fmt;

use super::{Method, OutputOffset};
use crate::dtype::DType;
use crate::error::{Error, ErrorKind, Result, ensure, invalid};
use crate::gemm::{Size, Summation};
use crate::shape::check_length;
use crate::view::{Batch, Layout};

/// The element types of the three matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types {
    pub a: DType,
    pub b: DType,
    pub c: DType,
}

impl Types {
    /// Refuses the combinations that have no product.
    #[inline]
    pub(super) fn check(self) -> Result {
        use DType::*;
        match (self.a, self.b, self.c) {
            (U8, U8, U32) | (I8 | U8, I8, I32) | (F16, F16, F16) | (Bf16, Bf16, Bf16 | F32) | (F32, F32, F32) => Ok(()),
            _ => Err(self.unsupported()),
        }
    }

    #[cold]
    fn unsupported(self) -> Error {
        let (Self { a, b, c }, known) =
            (self, "u8 u8 u32; i8 or u8, i8 i32; f16 f16 f16; bf16 bf16, bf16 or f32; f32 f32 f32");
        Error::new(
            ErrorKind::Unsupported,
            format_args!("a_type, b_type and c_type are {a} {b} {c}; they may be {known}"),
        )
    }

    #[inline]
    pub(super) fn summation(self) -> Summation {
        if matches!(self.a, DType::U8 | DType::I8) { Summation::Integer } else { Summation::Fused }
    }
}

impl fmt::Display for Types {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}*{}->{}", self.a, self.b, self.c)
    }
}

/// Where an operand's matrices lie. Strides count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Storage {
    /// Whether columns, and not rows, are contiguous. Not for C.
    pub transposed: bool,
    /// From one contiguous line to the next.
    pub stride: usize,
    /// Not used for B, which the batches share.
    pub batch_stride: usize,
    pub multi_stride: usize,
}

impl Storage {
    /// With no gaps, for `batches` matrices to a multi.
    pub fn dense(rows: usize, columns: usize, batches: usize, transposed: bool) -> Self {
        let (stride, batch_stride) = (if transposed { rows } else { columns }, rows.saturating_mul(columns));
        Self { transposed, stride, batch_stride, multi_stride: batch_stride.saturating_mul(batches) }
    }

    #[inline(always)]
    fn check_stride(&self, name: &str, rows: usize, columns: usize) -> Result {
        let (stride, line) = (self.stride, if self.transposed { rows } else { columns });
        if stride < line && rows != 0 && columns != 0 {
            return Err(short_stride(name, stride, line));
        }
        Ok(())
    }

    /// The stride of one matrix that has the rows of all the batches, if they line up.
    #[inline]
    fn folded_stride(&self, rows: usize) -> Option<usize> {
        match self.transposed {
            false if rows == 1 => Some(self.batch_stride),
            false => (rows.checked_mul(self.stride) == Some(self.batch_stride)).then_some(self.stride),
            true => (rows == self.batch_stride).then_some(self.stride),
        }
    }
}

#[cold]
fn short_stride(name: &str, stride: usize, line: usize) -> Error {
    invalid!("{name} is {stride}; it must be at least {line}")
}

/// `C[u, b] = alpha * A[u, b] * B[u] + beta * C[u, b]`, for each multi `u` and batch `b`. A is `m` x `k` and B is `k` x `n`.
///
/// Floats are summed in f32, in order along `k`. Integer sums wrap; if alpha is not 1, or beta is neither 0 nor 1, they are
/// scaled in f64, rounded with ties away from zero, and saturated. With a beta of 0, C is not read.
#[derive(Clone, Copy, Debug)]
pub struct Gemm<'a> {
    pub types: Types,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub batches: usize,
    pub multis: usize,
    pub a: Storage,
    pub b: Storage,
    pub c: Storage,
    pub alpha: f32,
    pub beta: f32,
    /// Added to each element of A and of B. For integers only.
    pub offsets: [i8; 2],
    /// Added to C after scaling. For integers only.
    pub c_offset: OutputOffset<'a>,
    /// Only routes of this method may run.
    pub method: Option<Method>,
    /// Only routes whose name contains this may run.
    pub kernel: Option<&'a str>,
}

/// A checked product, as the driver sees it.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// Its rows are those of all the batches, where they line up.
    pub size: Size,
    /// The products that share one B.
    pub batches: usize,
    pub a: Layout,
    pub c: Layout,
}

impl Gemm<'_> {
    /// `C = A * B` for one set of dense matrices.
    pub fn new(types: Types, m: usize, n: usize, k: usize) -> Self {
        let [a, b, c] = [(m, k), (k, n), (m, n)].map(|(rows, columns)| Storage::dense(rows, columns, 1, false));
        let (offsets, c_offset) = ([0; 2], OutputOffset::Fixed(0));
        Self {
            types,
            m,
            n,
            k,
            batches: 1,
            multis: 1,
            a,
            b,
            c,
            alpha: 1.0,
            beta: 0.0,
            offsets,
            c_offset,
            method: None,
            kernel: None,
        }
    }

    /// Checks all but B's storage.
    #[inline(always)]
    pub(super) fn shape(&self) -> Result<Shape> {
        let Self { m, n, k, batches, multis, mut a, mut c, .. } = *self;
        self.types.check()?;
        self.check_scaling()?;
        a.check_stride("lda", m, k)?;
        c.check_stride("ldc", m, n)?;
        ensure!(!c.transposed, "C cannot be transposed; swap A and B instead");
        if a.transposed && m == 1 && a.stride == 1 {
            a = Storage { transposed: false, stride: k, ..a };
        }
        // With no outputs, nothing is read either.
        let batches = if m == 0 || n == 0 { 0 } else { batches };
        let mut rows = [m, batches];
        if batches > 1 || multis > 1 {
            self.check_outputs_differ()?;
            if let (2.., OutputOffset::Fixed(_)) = (batches, self.c_offset)
                && let (Some(lda), Some(ldc)) = (a.folded_stride(m), c.folded_stride(m))
            {
                (rows, a.stride, c.stride) = ([m.saturating_mul(batches), 1], lda, ldc);
            }
        }
        let [rows, batches] = rows;
        let size = Size { count: batches.saturating_mul(multis), rows, columns: n, depth: k };
        Ok(Shape { size, batches, a: self.layout(a, rows, k, batches), c: self.layout(c, rows, n, batches) })
    }

    #[inline(always)]
    pub(super) fn b_layout(&self, batches: usize) -> Result<Layout> {
        self.b.check_stride("ldb", self.k, self.n)?;
        Ok(self.layout(Storage { batch_stride: 0, ..self.b }, self.k, self.n, batches))
    }

    #[inline(always)]
    fn layout(&self, storage: Storage, rows: usize, columns: usize, batches: usize) -> Layout {
        let Storage { transposed, stride, batch_stride, multi_stride } = storage;
        Layout {
            rows,
            columns,
            stride,
            transposed,
            batch: Batch([(1, 0), (self.multis, multi_stride), (batches, batch_stride)]),
        }
    }

    #[inline(always)]
    fn check_scaling(&self) -> Result {
        let Self { alpha, beta, .. } = *self;
        if self.types.summation() != Summation::Integer {
            let no_offsets = self.offsets == [0; 2] && matches!(self.c_offset, OutputOffset::Fixed(0));
            ensure!(no_offsets, "offsets are for integers only");
            return Ok(());
        }
        ensure!(alpha.is_finite(), "alpha is {alpha}; for integers it must be finite");
        ensure!(beta.is_finite(), "beta is {beta}; for integers it must be finite");
        match self.c_offset {
            OutputOffset::Fixed(_) => Ok(()),
            OutputOffset::PerRow(offsets) => check_length("c_offset", offsets.len(), &[self.m]),
            OutputOffset::PerColumn(offsets) => check_length("c_offset", offsets.len(), &[self.n]),
        }
    }

    /// Rows, batches and multis may nest in any order, but each stride must clear all that is nested inside it.
    fn check_outputs_differ(&self) -> Result {
        let Self { m, n, batches, multis, c, .. } = *self;
        if [m, n, batches, multis].contains(&0) {
            return Ok(());
        }
        let mut levels = [
            (c.stride, m, "ldc"),
            (c.batch_stride, batches, "c_batch_stride"),
            (c.multi_stride, multis, "c_multi_stride"),
        ];
        levels.sort_by_key(|&(stride, ..)| stride);
        let mut extent = n;
        for (stride, count, name) in levels.into_iter().filter(|&(_, count, _)| count > 1) {
            ensure!(stride >= extent, "{name} is {stride}; below {extent}, parts of C overlap");
            extent = stride.saturating_mul(count - 1).saturating_add(extent);
        }
        Ok(())
    }
}
