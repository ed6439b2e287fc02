//! Sources of the left operand, whose rows are broadcast.

use std::ops::Range;

use super::plan::MOST_CHUNK_ROWS;
use crate::dtype::DType;
use crate::kernel::product::{Format, Kernel, Panels, pack_panels, pack_rows};
use crate::view::Matrix;

/// A part of one left operand, wanted in a kernel's format.
pub struct RowsRequest<'a> {
    pub kernel: &'a Kernel,
    pub product: usize,
    pub rows: Range<usize>,
    /// Not empty.
    pub depth: Range<usize>,
}

/// How a row goes on from its start; see [`Operands`](crate::kernel::product::Operands).
pub struct RowShape<'a> {
    pub group_stride: usize,
    pub segments: &'a [usize],
    pub steps: usize,
}

impl RowShape<'_> {
    #[inline]
    pub fn contiguous(request: &RowsRequest) -> Self {
        Self { group_stride: 4, segments: &[0], steps: request.kernel.steps(request.depth.len()) }
    }
}

/// # Safety
/// The rows that `fetch` gives must be readable as their shape says, for all the steps of the depth, until `scratch` is
/// next written. What fills up the last step must be zero.
pub unsafe trait Left: Sync {
    fn dtype(&self) -> DType;

    /// Whether `fetch` copies. If so, its scratch has [`packed_row_bytes`] for each row.
    fn packs(&self, kernel: &Kernel) -> bool;

    /// How many rows it must have scratch for and is best asked for at a time, if it matters.
    fn chunk_rows(&self) -> Option<usize> {
        None
    }

    /// Sets `starts`, which has a place for each row.
    fn fetch(&self, request: &RowsRequest, starts: &mut [*const u8], scratch: &mut [u8]) -> RowShape<'_>;
}

/// An odd number of cache lines, so that the rows of a tile fall into different sets.
#[inline]
pub fn packed_row_bytes(kernel: &Kernel, depth: usize) -> usize {
    ((kernel.steps(depth) * kernel.left_step_bytes()).div_ceil(64) | 1) * 64
}

// SAFETY: rows are in the matrix and end on a whole step, or else are copies.
unsafe impl Left for Matrix<'_> {
    fn dtype(&self) -> DType {
        self.dtype()
    }

    fn packs(&self, kernel: &Kernel) -> bool {
        !kernel.can_broadcast(self.dtype(), self.layout())
    }

    fn chunk_rows(&self) -> Option<usize> {
        // Whole vectors, and whole cache lines where the type allows.
        self.layout().transposed.then_some(MOST_CHUNK_ROWS)
    }

    fn fetch(&self, request: &RowsRequest, starts: &mut [*const u8], scratch: &mut [u8]) -> RowShape<'_> {
        if self.packs(request.kernel) {
            copy_rows(self, request, starts, scratch)
        } else {
            point_at_rows(self, request, starts)
        }
    }
}

/// A matrix that is copied even if the tiles could read it as it is.
pub struct Copied<'a>(pub &'a Matrix<'a>);

// SAFETY: rows are copies that are filled up.
unsafe impl Left for Copied<'_> {
    fn dtype(&self) -> DType {
        self.0.dtype()
    }

    fn packs(&self, _: &Kernel) -> bool {
        true
    }

    fn chunk_rows(&self) -> Option<usize> {
        self.0.chunk_rows()
    }

    fn fetch(&self, request: &RowsRequest, starts: &mut [*const u8], scratch: &mut [u8]) -> RowShape<'_> {
        copy_rows(self.0, request, starts, scratch)
    }
}

#[inline]
fn point_at_rows(matrix: &Matrix, request: &RowsRequest, starts: &mut [*const u8]) -> RowShape<'static> {
    assert!(starts.len() == request.rows.len());
    let (corner, line) = (matrix.corner(request.product, &request.rows, &request.depth), matrix.line_bytes());
    let (row_stride, group_stride) = if matrix.layout().transposed { (4, line) } else { (line, 4) };
    for (row, start) in starts.iter_mut().enumerate() {
        *start = corner.wrapping_add(row * row_stride);
    }
    RowShape { group_stride, ..RowShape::contiguous(request) }
}

fn copy_rows(
    matrix: &Matrix,
    request: &RowsRequest,
    starts: &mut [*const u8],
    scratch: &mut [u8],
) -> RowShape<'static> {
    if matrix.layout().transposed {
        return copy_transposed(matrix, request, starts, scratch);
    }
    let (shape, stride) =
        (point_at_rows(matrix, request, starts), packed_row_bytes(request.kernel, request.depth.len()));
    let copies = scratch[..starts.len() * stride].as_mut_ptr();
    // SAFETY: `point_at_rows` checked the rows, and the slicing their copies.
    unsafe { pack_rows(matrix.dtype(), request.kernel.left, starts, request.depth.len(), copies, stride) };
    shape
}

/// The rows of a transposed matrix lie side by side, as the columns of a right operand do, and are packed like them.
fn copy_transposed(
    matrix: &Matrix,
    request: &RowsRequest,
    starts: &mut [*const u8],
    scratch: &mut [u8],
) -> RowShape<'static> {
    const WIDTH: usize = 16;
    assert!(starts.len() == request.rows.len());
    let (kernel, depth, line) = (request.kernel, request.depth.len(), matrix.line_bytes());
    let (corner, steps) = (matrix.corner(request.product, &request.rows, &request.depth), kernel.steps(depth));
    let groups = steps * kernel.left_step_bytes() / 4;
    let copies = scratch[..4 * groups * starts.len().next_multiple_of(WIDTH)].as_mut_ptr();
    let panels = Panels::packed(copies, starts.len(), WIDTH, groups);
    let order = if kernel.left == Format::I16EvenOdd { [0, 2, 1, 3] } else { [0, 1, 2, 3] };
    let source = |position: usize| match position & !3 | order[position & 3] {
        position if position < depth => corner.wrapping_add(position * line),
        _ => std::ptr::null(),
    };
    // SAFETY: `corner` checked the elements, and the slicing their copies.
    unsafe { pack_panels(matrix.dtype(), kernel.left, steps * kernel.right.group(), source, starts.len(), panels) };
    for (row, start) in starts.iter_mut().enumerate() {
        *start = panels.column(row);
    }
    RowShape { group_stride: panels.step, segments: &[0], steps }
}

/// f32 weights in which every run of `taps` is read backwards.
pub struct Mirrored<'a> {
    pub weights: Matrix<'a>,
    pub taps: usize,
}

// SAFETY: rows are copies in the scratch, and a step is one element.
unsafe impl Left for Mirrored<'_> {
    fn dtype(&self) -> DType {
        DType::F32
    }

    fn packs(&self, _: &Kernel) -> bool {
        true
    }

    fn fetch(&self, request: &RowsRequest, starts: &mut [*const u8], scratch: &mut [u8]) -> RowShape<'_> {
        let (Self { weights, taps }, depth) = (self, &request.depth);
        assert!(weights.dtype() == DType::F32 && !weights.layout().transposed && starts.len() == request.rows.len());
        let whole_runs = depth.start - depth.start % taps..depth.end.next_multiple_of(*taps);
        let corner = weights.corner(request.product, &request.rows, &whole_runs);
        let copies = scratch.chunks_exact_mut(packed_row_bytes(request.kernel, depth.len()));
        for (row, (start, copy)) in starts.iter_mut().zip(copies).enumerate() {
            // SAFETY: `corner` checked these elements.
            let source: &[[u8; 4]] =
                unsafe { std::slice::from_raw_parts(corner.add(row * weights.line_bytes()).cast(), whole_runs.len()) };
            let (mut target, mut done) = (&mut copy.as_chunks_mut().0[..depth.len()], depth.start - whole_runs.start);
            for run in source.chunks_exact(*taps) {
                let (part, rest) = target.split_at_mut(target.len().min(taps - done));
                part.iter_mut().zip(run[..taps - done].iter().rev()).for_each(|(target, weight)| *target = *weight);
                (target, done) = (rest, 0);
            }
            *start = copy.as_ptr();
        }
        RowShape::contiguous(request)
    }
}
