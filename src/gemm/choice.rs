//! Which kernel serves a product.

use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::dtype::DType;
use crate::isa::{self, Level};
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

/// The kernels that a general product of one type chooses between.
#[derive(Clone, Copy)]
pub struct Shortlist {
    /// For a right operand that is packed during the call.
    pub packing: &'static Kernel,
    /// For one that is read in place, or was packed beforehand.
    pub narrow: &'static Kernel,
}

/// By type, for the level in use. Searching the table would take as long as a small product does.
static FOUND: [[AtomicPtr<Kernel>; 2]; DType::ALL.len()] =
    [const { [const { AtomicPtr::new(ptr::null_mut()) }; 2] }; _];

impl Shortlist {
    #[inline(always)]
    pub fn of(level: Level, summation: Summation, left: DType) -> Self {
        let (found, usual) = (&FOUND[left as usize], level == isa::level() && summation != Summation::Unfused);
        // SAFETY: each is null, or points into the static table.
        match unsafe { [found[0].load(Relaxed).as_ref(), found[1].load(Relaxed).as_ref()] } {
            [Some(packing), Some(narrow)] if usual => Self { packing, narrow },
            _ => Self::search(level, summation, left, usual),
        }
    }

    #[cold]
    fn search(level: Level, summation: Summation, left: DType, usual: bool) -> Self {
        let (packing, narrow) =
            (kernel_for_packing(level, summation, left), kernel_for_weights(level, summation, left));
        if usual {
            FOUND[left as usize][0].store(ptr::from_ref(packing).cast_mut(), Relaxed);
            FOUND[left as usize][1].store(ptr::from_ref(narrow).cast_mut(), Relaxed);
        }
        Self { packing, narrow }
    }
}
