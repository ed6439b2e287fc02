//! The general matrix product.

use std::ffi::{CStr, c_char, c_int, c_void};

use super::threads::{ThreadsArgument, cpukern_threads};
use crate::capi::arguments::{check_array, growable};
use crate::capi::boundary::status;
use crate::capi::raw;
use crate::dtype::DType;
use crate::error::{Error, Result, invalid};
use crate::ops::gemm::{Gemm, Method, OutputOffset, PackedB, Storage, Types};
use crate::span::{Span, SpanMut};

/// How a product is run.
#[repr(C)]
#[allow(dead_code, reason = "it is for the header: exports take the number")]
pub enum cpukern_gemm_method {
    /// No preference. It is never an answer.
    CPUKERN_GEMM_DEFAULT = 0,
    /// Batches of one row, run as the rows of one product.
    CPUKERN_GEMV_BATCHED = 1,
    /// One row, and a B that was packed beforehand.
    CPUKERN_GEMV_PRETRANSPOSED = 2,
    /// One row, and B read in place.
    CPUKERN_GEMV_NATIVE = 3,
    /// B is read in place, and so is A unless the instruction cannot take it as it is.
    CPUKERN_GEMM_NATIVE = 4,
    /// Only B is packed.
    CPUKERN_GEMM_HYBRID = 5,
    /// A and B are packed.
    CPUKERN_GEMM_INTERLEAVED = 6,
}

/// `C[u][b] = alpha * A[u][b] * B[u] + beta * C[u][b]`, for each multi `u` and each batch `b`. Matrices are row-major, and
/// strides count elements. Any size may be 0.
///
/// The types of A, B and C may be: U8 U8 U32; I8 I8 I32; U8 I8 I32; F16 F16 F16; BF16 BF16 F32; BF16 BF16 BF16; F32 F32 F32.
/// Floats are summed in f32, and bf16 products may flush subnormals. Integer sums wrap at 32 bits. Unless alpha is 1 and
/// beta is 0 or 1, they are then scaled in f64, rounded with ties away from zero, and saturated.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cpukern_gemm_problem {
    /// `sizeof(cpukern_gemm_problem)`.
    pub struct_size: usize,
    pub a_type: raw::cpukern_dtype,
    pub b_type: raw::cpukern_dtype,
    pub c_type: raw::cpukern_dtype,
    /// A is stored as `k` rows of `m`.
    pub transpose_a: raw::bool,
    /// B is stored as `n` rows of `k`.
    pub transpose_b: raw::bool,
    /// The rows of A and C.
    pub m: usize,
    /// The columns of B and C.
    pub n: usize,
    /// The columns of A, and the rows of B.
    pub k: usize,
    /// The products that share each B: 1 for a plain product.
    pub batches: usize,
    /// How many B there are: 1 for a plain product.
    pub multis: usize,
    /// From one stored row of A to the next: at least its length.
    pub lda: usize,
    pub ldb: usize,
    pub ldc: usize,
    /// The batch and multi strides of A and B may be anything; 0 repeats a matrix.
    pub a_batch_stride: usize,
    pub a_multi_stride: usize,
    pub b_multi_stride: usize,
    /// C's rows, batches and multis may nest in any order, but must not overlap.
    pub c_batch_stride: usize,
    pub c_multi_stride: usize,
    /// 1 for a plain product.
    pub alpha: f32,
    /// If it is 0, C is not read.
    pub beta: f32,
    /// Unless it is `CPUKERN_GEMM_DEFAULT`, only kernels of this method may run.
    pub method: raw::cpukern_gemm_method,
    /// Unless it is null, only kernels whose name contains this may run.
    pub kernel: *const c_char,
}

/// The B of every multi, packed for one kernel. Any number of threads may use it at once.
pub struct cpukern_packed_b(PackedB);

/// # Safety
/// `problem` is null, or points to a struct that is as its documentation says during `'a`.
#[inline(always)]
pub(super) unsafe fn read_problem<'a>(problem: *const cpukern_gemm_problem) -> Result<Gemm<'a>> {
    // SAFETY: the caller's promise.
    let given = unsafe { growable("problem", problem) }?;
    let cpukern_gemm_problem { m, n, k, batches, multis, alpha, beta, method, kernel, .. } = given;
    let types = Types {
        a: DType::from_number("a_type", given.a_type)?,
        b: DType::from_number("b_type", given.b_type)?,
        c: DType::from_number("c_type", given.c_type)?,
    };
    let storage = |transposed: raw::bool, stride, batch_stride, multi_stride| Storage {
        transposed: transposed != 0,
        stride,
        batch_stride,
        multi_stride,
    };
    let a = storage(given.transpose_a, given.lda, given.a_batch_stride, given.a_multi_stride);
    let b = storage(given.transpose_b, given.ldb, 0, given.b_multi_stride);
    let c = storage(0, given.ldc, given.c_batch_stride, given.c_multi_stride);
    let method = match method {
        0 => None,
        _ => Some(
            *Method::ALL
                .get(method as usize - 1)
                .ok_or_else(move || invalid!("method is {method}; it must be 0 to 6"))?,
        ),
    };
    // SAFETY: the caller's promise.
    let kernel = (!kernel.is_null()).then(|| unsafe { CStr::from_ptr(kernel) });
    let kernel = kernel
        .map(|name| name.to_str().map_err(move |_| invalid!("kernel is {name:?}, which is not UTF-8")))
        .transpose()?;
    let (offsets, c_offset) = ([0; 2], OutputOffset::Fixed(0));
    Ok(Gemm { types, m, n, k, batches, multis, a, b, c, alpha, beta, offsets, c_offset, method, kernel })
}

/// Runs a product on `threads`, or on the library's pool if that is null. A matrix with no elements may be null. Nothing
/// from the first element of C to its last may lie between the first and last of A, or of B.
///
/// Returns a status: `CPUKERN_ERR_UNSUPPORTED` for types that have no product, and `CPUKERN_ERR_NO_KERNEL` if nothing
/// matches the problem's `method` and `kernel`. C is then untouched.
///
/// With the environment variable `CPUKERN_VERBOSE=1`, each call prints its shape, kernel, threads and time to `stderr`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_gemm(
    problem: *const cpukern_gemm_problem,
    a: *const c_void,
    b: *const c_void,
    c: *mut c_void,
    threads: *const cpukern_threads,
) -> c_int {
    // SAFETY: the header's contract.
    status("cpukern_gemm", || unsafe {
        let (gemm, threads) = (read_problem(problem)?, ThreadsArgument::read(threads)?);
        gemm.run(Span::from_raw(a), Span::from_raw(b), SpanMut::from_raw(c), threads.get())
    })
}

/// Packs a constant B, and stores a new handle in `*packed`; `b` is not needed afterwards. The handle serves every problem
/// with the same `a_type`, `b_type`, `k`, `n` and `multis`. Returns a status.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_gemm_pack_b(
    problem: *const cpukern_gemm_problem,
    b: *const c_void,
    packed: *mut *mut cpukern_packed_b,
) -> c_int {
    // SAFETY: the header's contract.
    status("cpukern_gemm_pack_b", || unsafe {
        check_array("packed", packed, 1)?;
        let handle = cpukern_packed_b(read_problem(problem)?.pack_b(Span::from_raw(b))?);
        packed.write(into_handle(handle)?);
        Ok(())
    })
}

/// As `Box::into_raw`, but running out of memory is an error.
fn into_handle<T>(value: T) -> Result<*mut T> {
    let mut place = Vec::new();
    place.try_reserve_exact(1).map_err(|_| Error::OUT_OF_MEMORY)?;
    place.push(value);
    Ok(Box::into_raw(place.into_boxed_slice()).cast())
}

/// As `cpukern_gemm`, with a packed B. The problem's `transpose_b`, `ldb` and `b_multi_stride` are ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_gemm_packed(
    problem: *const cpukern_gemm_problem,
    a: *const c_void,
    b: *const cpukern_packed_b,
    c: *mut c_void,
    threads: *const cpukern_threads,
) -> c_int {
    // SAFETY: the header's contract.
    status("cpukern_gemm_packed", || unsafe {
        let (gemm, threads) = (read_problem(problem)?, ThreadsArgument::read(threads)?);
        check_array("b", b, 1)?;
        gemm.run_packed(Span::from_raw(a), &(*b).0, SpanMut::from_raw(c), threads.get())
    })
}

/// Frees a packed B. Null is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_packed_b_free(packed: *mut cpukern_packed_b) {
    if !packed.is_null() {
        // SAFETY: `cpukern_gemm_pack_b` made it, and it is not used again.
        drop(unsafe { Box::from_raw(packed) });
    }
}
