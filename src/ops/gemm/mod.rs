//! The general matrix product, and the query that says how it will run.

mod problem;
mod route;
mod run;

use std::fmt;

pub use problem::{Gemm, Storage, Types};
pub use route::{Method, Route};

use crate::dtype::DType;
use crate::error::{Error, invalid};
pub use crate::gemm::OutputOffset;
use crate::gemm::PackedRight;

/// The B of every multi, packed by [`Gemm::pack_b`].
pub struct PackedB {
    right: PackedRight,
    /// Those of A and B.
    types: [DType; 2],
    /// K, N and the multis.
    shape: [usize; 3],
}

impl PackedB {
    #[cold]
    fn mismatch(&self, types: [DType; 2], shape: [usize; 3]) -> Error {
        let describe = |[a, b]: [DType; 2], [k, n, multis]: [usize; 3]| {
            fmt::from_fn(move |text| write!(text, "{a} x {b} with k {k}, n {n} and multis {multis}"))
        };
        invalid!("b was packed for {}, but the problem is {}", describe(self.types, self.shape), describe(types, shape))
    }
}
