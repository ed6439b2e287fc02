//! Maximum and minimum pooling of NCHW tensors.

use bytemuck::cast_slice_mut;

use super::window::WindowShape;
use crate::error::{Result, ensure};
use crate::kernel::window::{FloatOrder, Keep, Largest, Ranked, slide};
use crate::operand::Bytes;
use crate::shape::Overhang;
use crate::threads::Threads;

/// Which cell of a window is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    Largest,
    Smallest,
}

/// The largest or the smallest byte of each window. Padding is the value at the other end of the type's range, and no
/// cells may be inserted.
#[derive(Clone, Copy, Debug)]
pub struct ExtremePoolInt8<'a> {
    pub shape: WindowShape,
    pub input: Bytes<'a>,
    pub extreme: Extreme,
}

impl ExtremePoolInt8<'_> {
    /// Unsigned results are stored as their bits.
    #[inline]
    pub fn run(&self, output: &mut [i8], threads: Threads) -> Result {
        let Self { ref shape, input, extreme } = *self;
        let sweep = shape.sweep(Overhang::Refused, input.bits().len(), output.len())?;
        ensure!(!sweep.inserts(), "the shape has inserted cells, which this pooling does not take");
        let source = Ranked::new(matches!(input, Bytes::Signed(_)), extreme == Extreme::Smallest);
        slide(threads, &sweep, &Largest(source), &Keep, input.bits(), cast_slice_mut(output))
    }
}

/// The largest cell of each window, and at least `f32::MIN`, which is also the padding. NaN is skipped, and inserted cells
/// are 0. A kernel that overhangs the padded input by less than a stride gives one output.
#[derive(Clone, Copy, Debug)]
pub struct MaxPoolF32<'a> {
    pub shape: WindowShape,
    pub input: &'a [f32],
}

impl MaxPoolF32<'_> {
    #[inline]
    pub fn run(&self, output: &mut [f32], threads: Threads) -> Result {
        let sweep = self.shape.sweep(Overhang::Clipped, self.input.len(), output.len())?;
        slide(threads, &sweep, &Largest(FloatOrder::<true>::FINITE), &Keep, self.input, output)
    }
}
