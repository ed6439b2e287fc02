//! Which kernels can run a product, and which one will.

use std::ffi::{CStr, c_char, c_int};

use super::gemm::{cpukern_gemm_problem, read_problem};
use crate::capi::arguments::{check_array, output};
use crate::capi::boundary::status;
use crate::capi::raw;
use crate::error::{Result, invalid};
use crate::isa::{Level, level};
use crate::ops::gemm::{Gemm, Route, Storage};
use crate::threads::num_threads;

/// One way to run a product.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct cpukern_gemm_kernel {
    /// A C string, such as "avx2_f32_fma_hybrid_blocked". No name is part of another. Names may change between releases.
    pub name: [c_char; 64],
    pub method: raw::cpukern_gemm_method,
    /// Whether it is the one that runs.
    pub chosen: raw::bool,
    /// The most threads that it takes.
    pub threads: usize,
}

struct Query<'a> {
    gemm: Gemm<'a>,
    level: Level,
    threads: usize,
}

impl Query<'_> {
    /// # Safety
    /// As for [`read_problem`]; `isa` is null or a C string.
    unsafe fn read(problem: *const cpukern_gemm_problem, isa: *const c_char, threads: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (mut gemm, isa) = unsafe { (read_problem(problem)?, (!isa.is_null()).then(|| CStr::from_ptr(isa))) };
        let Gemm { m, n, k, batches, .. } = gemm;
        for (storage, rows, columns, batches) in
            [(&mut gemm.a, m, k, batches), (&mut gemm.b, k, n, 1), (&mut gemm.c, m, n, batches)]
        {
            if storage.stride == 0 {
                *storage = Storage::dense(rows, columns, batches, storage.transposed);
            }
        }
        let named = |isa: &CStr| {
            Level::from_name(isa.to_bytes())
                .ok_or_else(|| invalid!("isa is {isa:?}, which is no instruction set of this architecture"))
        };
        let threads = if threads == 0 { num_threads() } else { threads };
        Ok(Self { gemm, level: isa.map_or(Ok(level()), named)?, threads })
    }

    fn describe(&self, route: &Route, chosen: &Route) -> Result<cpukern_gemm_kernel> {
        let (name, threads) = (route.name(), self.gemm.threads_used(route, self.threads)?);
        Ok(cpukern_gemm_kernel {
            name: bytemuck::cast(name),
            method: route.method as _,
            chosen: (name == chosen.name()).into(),
            threads,
        })
    }
}

/// Says which kernel `cpukern_gemm` runs for a problem. If `lda`, `ldb` or `ldc` is 0, that operand is taken to be dense.
///
/// - `packed_b`: ask about `cpukern_gemm_packed` instead. This is the "pretranspose hint"; it does not mean `transpose_b`.
/// - `isa`: null, or a cap on the instruction set as `CPUKERN_MAX_ISA` takes it.
/// - `threads`: how many the call may use, or 0 for `cpukern_num_threads()`.
///
/// Returns a status, as `cpukern_gemm` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_gemm_info(
    problem: *const cpukern_gemm_problem,
    packed_b: raw::bool,
    isa: *const c_char,
    threads: usize,
    info: *mut cpukern_gemm_kernel,
) -> c_int {
    // SAFETY: the header's contract.
    status("cpukern_gemm_info", || unsafe {
        check_array("info", info, 1)?;
        let query = Query::read(problem, isa, threads)?;
        let route = query.gemm.route(query.level, packed_b != 0)?;
        info.write(query.describe(&route, &route)?);
        Ok(())
    })
}

/// As `cpukern_gemm_info`, but lists every kernel that can run the problem, in the planner's order. The problem's `method`
/// and `kernel` only decide which is `chosen`. `*count` is set to how many there are; the first `capacity` of them are
/// written to `kernels`, which may be null if that is 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpukern_gemm_list_kernels(
    problem: *const cpukern_gemm_problem,
    packed_b: raw::bool,
    isa: *const c_char,
    threads: usize,
    kernels: *mut cpukern_gemm_kernel,
    capacity: usize,
    count: *mut usize,
) -> c_int {
    // SAFETY: the header's contract.
    status("cpukern_gemm_list_kernels", || unsafe {
        check_array("count", count, 1)?;
        let (query, kernels) = (Query::read(problem, isa, threads)?, output("kernels", kernels, capacity)?);
        let (chosen, mut found) = (query.gemm.route(query.level, packed_b != 0)?, 0);
        query.gemm.for_each_route(query.level, packed_b != 0, |route| {
            if let Some(place) = kernels.get_mut(found) {
                *place = query.describe(&route, &chosen)?;
            }
            found += 1;
            Ok(())
        })?;
        count.write(found);
        Ok(())
    })
}
