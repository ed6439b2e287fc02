//! Integer matrix products on weights in the stored formats of `kernel_cblas.h`. They run on the calling thread.

use crate::dtype::DType;
use crate::error::{Result, ensure, invalid};
use crate::gemm::{OutputOffset, Product, Right, ScaleInts, Size, StoredInt4, StoredInt8};
use crate::kernel::product::Kernel;
use crate::threads::Threads;
use crate::view::{Matrix, MatrixMut};

/// How weights are stored; docs/kernel-cblas.md has both formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoredFormat {
    /// What [`pack_int8`] writes.
    Int8,
    /// Each weight is 16 times a signed nibble.
    Int4,
}

impl StoredFormat {
    /// The bytes that `k` x `n` weights take.
    #[inline]
    pub fn size(self, k: usize, n: usize) -> Result<usize> {
        let size = match self {
            Self::Int8 => StoredInt8::size(k, n),
            Self::Int4 => {
                let [k_unit, n_unit] = StoredInt4::UNITS;
                ensure!(k.is_multiple_of(k_unit), "k is {k}; int4 weights need a multiple of {k_unit}");
                ensure!(n.is_multiple_of(n_unit), "n is {n}; int4 weights need a multiple of {n_unit}");
                (k / 2).checked_mul(n)
            }
        };
        size.ok_or_else(move || invalid!("k is {k} and n is {n}, so the size of the packed weights overflows"))
    }

    #[inline]
    fn check_size(self, k: usize, n: usize, given: usize) -> Result {
        let size = self.size(k, n)?;
        ensure!(given == size, "the packed weights have {given} bytes, but {k} x {n} take {size}");
        Ok(())
    }
}

/// Packs one i8 matrix, and writes every byte of `target`.
pub fn pack_int8(weights: &Matrix, target: &mut [u8]) -> Result {
    ensure!(weights.dtype() == DType::I8, "the weights are {}; they must be i8", weights.dtype());
    StoredFormat::Int8.check_size(weights.layout().rows, weights.layout().columns, target.len())?;
    StoredInt8::pack(weights, target);
    Ok(())
}

/// `c = alpha * (a + a_offset) * (b + b_offset) + beta * c + c_offset`, rounded as [`ScaleInts`] says.
#[derive(Clone, Copy, Debug)]
pub struct StoredGemm<'a> {
    /// One i8 matrix.
    pub a: Matrix<'a>,
    pub a_offset: i8,
    /// It may be empty if `a` is.
    pub b: &'a [u8],
    pub b_format: StoredFormat,
    pub b_offset: i8,
    pub alpha: f32,
    pub beta: f32,
    pub c_offset: OutputOffset<'a>,
}

impl StoredGemm<'_> {
    /// `c` is one i32 matrix.
    #[inline]
    pub fn run(&self, c: MatrixMut) -> Result {
        let Self { a, a_offset, b, b_format, b_offset, alpha, beta, c_offset } = self;
        let (rows, depth, columns) = (a.layout().rows, a.layout().columns, c.matrix().layout().columns);
        ensure!(alpha.is_finite(), "alpha is {alpha}; it must be finite");
        ensure!(beta.is_finite(), "beta is {beta}; it must be finite");
        ensure!(a.dtype() == DType::I8 && c.matrix().dtype() == DType::I32, "a must be i8, and c i32");
        ensure!(c.matrix().layout().rows == rows, "c has {} rows, but a has {rows}", c.matrix().layout().rows);
        if rows == 0 || columns == 0 {
            return Ok(());
        }
        if depth > 0 {
            b_format.check_size(depth, columns, b.len())?;
        }
        let size = Size { count: 1, rows, columns, depth };
        match b_format {
            StoredFormat::Int8 => {
                let weights = StoredInt8::new(b, depth, columns);
                let plain = (*a_offset, *b_offset, *alpha, *beta) == (0, 0, 1.0, 0.0);
                if plain && matches!(c_offset, OutputOffset::Fixed(0)) && weights.try_one_panel(a, &c)? {
                    return Ok(());
                }
                self.through_driver(StoredInt8::kernel(), size, &weights, c)
            }
            StoredFormat::Int4 => {
                let plain_left = *a_offset == 0 && !a.layout().transposed;
                self.through_driver(StoredInt4::kernel(), size, &StoredInt4::new(b, depth, columns, plain_left), c)
            }
        }
    }

    fn through_driver(&self, kernel: &'static Kernel, size: Size, right: &dyn Right, output: MatrixMut) -> Result {
        let epilogue = &ScaleInts { output, alpha: self.alpha, beta: self.beta, offset: self.c_offset };
        let offsets = [self.a_offset, self.b_offset].map(i32::from);
        Product { kernel, size, left: &self.a, right, offsets, epilogue }.run(Threads::Caller)
    }
}
