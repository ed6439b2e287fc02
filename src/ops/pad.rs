//! Writing out the extended map of one plane.

use bytemuck::Pod;

use crate::error::{Result, invalid};
use crate::kernel::pad::Plane;
use crate::shape::{Axis, check_length, elements};

/// Padding around a plane, and cells inserted between its elements. Elements have 1, 2, 4 or 8 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Pad<T> {
    /// The rows, with their padding and insertion. The window's fields are not used.
    pub height: Axis,
    /// The same for the columns.
    pub width: Axis,
    /// What the padding holds.
    pub padding: T,
    /// What inserted cells hold.
    pub inserted: T,
}

impl<T: Pod + Send + Sync> Pad<T> {
    /// The rows and columns of the output.
    #[inline(always)]
    pub fn output_shape(&self) -> Result<[usize; 2]> {
        let cells = |axis: &Axis, name| {
            axis.extended().ok_or_else(move || invalid!("the {name} overflows with its padding and insertion"))
        };
        Ok([cells(&self.height, "height")?, cells(&self.width, "width")?])
    }

    /// The elements of the output.
    #[inline(always)]
    pub fn output_len(&self) -> Result<usize> {
        elements("output", &self.output_shape()?)
    }

    /// Writes the extended map of `input`. With no input, it is all padding.
    #[inline(always)]
    pub fn run(&self, input: &[T], output: &mut [T]) -> Result {
        let [rows, columns] = self.output_shape()?;
        check_length("input", input.len(), &[self.height.input, self.width.input])?;
        check_length("output", output.len(), &[rows, columns])?;
        if input.is_empty() {
            output.fill(self.padding);
            return Ok(());
        }
        let Self { height, width, padding, inserted } = self;
        Plane { input, height, width, columns, padding: *padding, inserted: *inserted }.extend(output)
    }
}
