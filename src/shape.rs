//! The geometry of a window that slides over a map.

use std::ops::Range;

use crate::error::{Result, ensure, invalid};

/// How a window moves along one axis. It slides over the *extended* map: the input with its padding and inserted cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// Elements of the input.
    pub input: usize,
    /// Taps of the window.
    pub kernel: usize,
    /// Cells from one window to the next.
    pub stride: usize,
    /// Cells from one tap to the next.
    pub dilation: usize,
    /// Padding before the first element.
    pub pad_before: usize,
    /// Padding at the far end.
    pub pad_after: usize,
    /// Cells inserted between neighbouring elements.
    pub insert: usize,
    /// Cells inserted after the last element.
    pub insert_last: usize,
}

/// What happens when the window is larger than the extended map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Overhang {
    Refused,
    /// One output, if the window overhangs by less than a stride.
    Clipped,
}

impl Axis {
    /// A dense window with stride 1 and no padding.
    pub const fn new(input: usize, kernel: usize) -> Self {
        Self { input, kernel, stride: 1, dilation: 1, pad_before: 0, pad_after: 0, insert: 0, insert_last: 0 }
    }

    /// Cells of the extended map, if they can be counted.
    #[inline(always)]
    pub(crate) fn extended(&self) -> Option<usize> {
        let inserted = self.input.saturating_sub(1).checked_mul(self.insert)?;
        let parts = [self.input, self.insert_last, self.pad_before, self.pad_after];
        // Kernels add and subtract a few such sizes as signed offsets.
        let cells =
            parts.into_iter().try_fold(inserted, usize::checked_add).filter(|&cells| cells <= usize::MAX / 4)?;
        // Callers size their outputs by `(input - 1) * (insert + 1) + 1`, which is negative for an empty input.
        Some(if self.input == 0 { cells.saturating_sub(self.insert) } else { cells })
    }

    /// Checks the axis, which messages call `name`, and counts its outputs.
    #[inline]
    pub(crate) fn outputs(&self, name: &str, overhang: Overhang) -> Result<usize> {
        let Self { kernel, stride, dilation, .. } = *self;
        ensure!(kernel >= 1, "the kernel {name} is 0; it must be at least 1");
        ensure!(
            (1..=u32::MAX as usize).contains(&stride),
            "the stride in {name} is {stride}; it must be 1 to 2^32 - 1"
        );
        ensure!(dilation >= 1, "the dilation in {name} is 0; it must be at least 1");
        let extended =
            self.extended().ok_or_else(|| invalid!("the {name} overflows with its padding and insertion"))?;
        let span = (kernel - 1).saturating_mul(dilation).saturating_add(1);
        let allowed = if overhang == Overhang::Clipped { stride - 1 } else { 0 };
        ensure!(
            span.saturating_sub(extended) <= allowed,
            "the kernel {name} of {kernel} spans {span} cells, but the padded input has only {extended}"
        );
        Ok(extended.saturating_sub(span) / stride + 1)
    }

    /// The cells from the first element to the last.
    #[inline]
    pub(crate) fn occupied(&self) -> Range<usize> {
        self.pad_before..self.pad_before + self.input + self.input.saturating_sub(1) * self.insert
    }

    /// The cells between the two pads.
    #[inline]
    pub(crate) fn unpadded(&self) -> Range<usize> {
        self.pad_before..self.occupied().end + self.insert_last
    }

    /// The input element in `cell` of the extended map, if there is one.
    #[inline]
    pub(crate) fn element_at(&self, cell: usize) -> Option<usize> {
        let offset = cell.checked_sub(self.pad_before)?;
        let (element, between) = match self.insert {
            0 => (offset, 0),
            _ => (offset / (self.insert + 1), offset % (self.insert + 1)),
        };
        (between == 0 && element < self.input).then_some(element)
    }
}

/// The elements of a tensor that messages call `name`.
#[inline]
pub(crate) fn elements(name: &str, dimensions: &[usize]) -> Result<usize> {
    if dimensions.contains(&0) {
        return Ok(0);
    }
    let count = dimensions.iter().copied().try_fold(1, usize::checked_mul);
    count.ok_or_else(|| invalid!("the size of {}, {:?}, overflows", { name }, { dimensions }))
}

/// Checks that the buffer `name` has exactly the elements of its dimensions.
#[inline]
pub(crate) fn check_length(name: &str, length: usize, dimensions: &[usize]) -> Result {
    ensure!(
        length == elements(name, dimensions)?,
        "{} has {} elements, but its shape is {:?}",
        { name },
        { length },
        { dimensions }
    );
    Ok(())
}
