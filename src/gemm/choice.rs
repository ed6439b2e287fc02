//! Which kernel serves a product.

use crate::dtype::DType;
use crate::isa::Level;
use crate::kernel::product::{KERNELS, Kernel, Summation};

/// The kernels that may run at `level`, best first.
pub fn kernels(level: Level) -> impl Iterator<Item = &'static Kernel> + Clone {
    KERNELS.iter().filter(move |family| family[0].level <= level && family[0].level.is_available()).copied().flatten()
}

/// Changing the left operand's signedness costs sums down the right one's columns, which cost more than sums along rows.
fn suits(kernel: &Kernel, summation: Summation, left: DType) -> bool {
    kernel.summation == summation && kernel.takes(left, left) && kernel.left.added_to(left) + kernel.left_raised_by == 0
}

/// The kernel for a right operand that is packed during the call, and so can take any format.
pub fn kernel_for_packing(level: Level, summation: Summation, left: DType) -> &'static Kernel {
    kernels(level).find(|kernel| suits(kernel, summation, left)).expect("no portable kernel")
}

/// The kernel for a [`PackedRight`](super::PackedRight). It keeps the weights narrow, since few rows wait for memory.
pub fn kernel_for_weights(level: Level, summation: Summation, left: DType) -> &'static Kernel {
    let narrow = |kernel: &&Kernel| suits(kernel, summation, left) && kernel.right.size() == left.size();
    kernels(level).find(narrow).expect("no portable kernel")
}

/// The kernel for a right operand with contiguous rows. If one tile spans all `rows`, packing it would not pay.
pub fn kernel_for_matrix(level: Level, summation: Summation, left: DType, rows: usize) -> &'static Kernel {
    let packing = kernel_for_packing(level, summation, left);
    let mut same_level = kernels(packing.level).take_while(|kernel| kernel.level == packing.level);
    same_level
        .find(|kernel| {
            suits(kernel, summation, left) && kernel.right.size() == left.size() && kernel.reads_in_place(rows)
        })
        .unwrap_or(packing)
}
