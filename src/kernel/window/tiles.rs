//! Cuts a task's share of the output into pieces that suit the first-level cache.

use super::Sweep;

/// Where an output is.
#[derive(Clone, Copy)]
pub struct Place {
    pub plane: usize,
    pub row: usize,
    pub column: usize,
}

#[derive(Clone, Copy)]
pub struct Tile {
    pub first: Place,
    pub planes: usize,
    pub rows: usize,
    pub columns: usize,
}

/// The most planes, rows and columns of output in a tile.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub planes: usize,
    pub rows: usize,
    pub columns: usize,
    /// A tile is part of one plane.
    pub banded: bool,
}

impl Tiling {
    /// A task has a multiple of this many outputs.
    pub fn unit(&self, sweep: &Sweep) -> usize {
        sweep.output_width * if self.banded { 1 } else { sweep.output_height }
    }

    /// Visits each tile of `output`, which begins at element `start` of all the output, with the output from there on.
    #[inline(always)]
    pub fn for_each<T>(
        &self,
        sweep: &Sweep,
        start: usize,
        mut output: &mut [T],
        mut visit: impl FnMut(&Tile, &mut [T]),
    ) {
        let (height, width) = (sweep.output_height, sweep.output_width);
        let (mut plane, mut row) = if start == 0 { (0, 0) } else { (start / width / height, start / width % height) };
        while !output.is_empty() {
            let (mut planes, mut rows) = (self.planes, self.rows.min(height - row));
            if planes * rows * width > output.len() {
                let left = output.len() / width;
                (planes, rows) = if self.banded { (1, left) } else { (left / height, rows) };
            }
            let mut column = 0;
            while column < width {
                let columns = self.columns.min(width - column);
                visit(&Tile { first: Place { plane, row, column }, planes, rows, columns }, &mut output[column..]);
                column += columns;
            }
            output = &mut output[planes * rows * width..];
            (plane, row) = if row + rows == height { (plane + planes, 0) } else { (plane, row + rows) };
        }
    }
}

/// Rows in each of the fewest equal bands that have at most `most`.
pub fn even_bands(rows: usize, most: usize) -> usize {
    rows.div_ceil(rows.div_ceil(most))
}
