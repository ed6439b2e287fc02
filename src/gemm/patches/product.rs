//! An NCHW convolution as a product of weights and patches.

use super::Patches;
use crate::error::Result;
use crate::gemm::{AcrossImages, Epilogue, Left, Product};
use crate::kernel::product::Kernel;
use crate::threads::Threads;
use crate::view::Matrix;

impl Patches<'_> {
    /// `offset` is added to every integer of the patches. The epilogue sees the products of [`output`](super::Convolution::output).
    #[inline]
    pub fn convolve(
        &self,
        kernel: &'static Kernel,
        weights: &dyn Left,
        offset: i32,
        epilogue: &dyn Epilogue,
        threads: Threads,
    ) -> Result {
        let shape = self.shape;
        let input = shape.input_as_patches().map(|layout| Matrix::new(self.input, self.dtype, layout));
        let across_images = AcrossImages { inner: epilogue, pixels: shape.pixels(), groups: shape.groups };
        Product {
            kernel,
            size: shape.size(),
            left: weights,
            right: input.as_ref().map_or(self, |input| input),
            offsets: [0, offset],
            epilogue: if shape.spans_images() { &across_images } else { epilogue },
        }
        .run(threads)
    }
}
