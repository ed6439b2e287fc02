//! Sources of the left operand, whose rows are broadcast.

use std::ops::Range;

use crate::dtype::DType;
use crate::kernel::product::{Format, Kernel, Panels, Region, pack_matrix, pack_panels, pack_rows};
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
    #[inline(always)]
    pub fn contiguous(request: &RowsRequest) -> Self {
        Self { group_stride: 4, segments: &[0], steps: request.kernel.steps(request.depth.len()) }
    }
}

/// # Safety
/// The rows that `fetch` gives must be readable as their shape says, for all the steps of the depth, until `scratch` is
/// next written. What fills up the last step must be zero.
pub unsafe trait Left: Sync {
    fn dtype(&self) -> DType;

    /// Whether `fetch` copies. If so, its scratch has [`packed_row_bytes`] for each row, in [`slab_rows`].
    fn packs(&self, kernel: &Kernel) -> bool;

    /// Whether its copies are best made of many rows at once, and kept.
    fn packs_in_slabs(&self, _kernel: &Kernel) -> bool {
        false
    }

    /// The memory that `fetch` and the tiles will read, if it is worth prefetching.
    fn source(&self, _request: &RowsRequest) -> Region {
        Region::EMPTY
    }

    /// Sets `starts`, which has a place for each row.
    fn fetch(&self, request: &RowsRequest, starts: &mut [*const u8], scratch: &mut [u8]) -> RowShape<'_>;
}

/// An odd number of cache lines, so that the rows of a tile fall into different sets.
#[inline(always)]
pub fn packed_row_bytes(kernel: &Kernel, depth: usize) -> usize {
    super::plan::in_odd_lines(kernel.steps(depth) * kernel.left_step_bytes())
}

/// Rows side by side in the copy of a transposed matrix.
const SLAB_WIDTH: usize = 16;

/// The rows that the scratch for a copy must have room for.
#[inline(always)]
pub fn slab_rows(rows: usize) -> usize {
    rows.next_multiple_of(SLAB_WIDTH)
}

/// The memory of a part of one matrix.
#[inline]
pub fn region(matrix: &Matrix, index: usize, rows: &Range<usize>, columns: &Range<usize>) -> Region {
    let (lines, length) =
        if matrix.layout().transposed { (columns.len(), rows.len()) } else { (rows.len(), columns.len()) };
    let (start, stride) = (matrix.corner(index, rows, columns), matrix.line_bytes());
    Region { start, length: length * matrix.dtype().size(), lines, stride }
}

// SAFETY: rows are in the matrix and end on a whole step, or else are copies.
unsafe impl Left for Matrix<'_> {
    fn dtype(&self) -> DType {
        self.dtype()
    }

    fn packs(&self, kernel: &Kernel) -> bool {
        !kernel.can_broadcast(self.dtype(), self.layout())
    }

    fn packs_in_slabs(&self, kernel: &Kernel) -> bool {
        self.layout().transposed && self.packs(kernel)
    }

    fn source(&self, request: &RowsRequest) -> Region {
        region(self, request.product, &request.rows, &request.depth)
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

    fn packs_in_slabs(&self, _: &Kernel) -> bool {
        self.0.layout().transposed
    }

    fn source(&self, request: &RowsRequest) -> Region {
        self.0.source(request)
    }

    fn fetch(&self, request: &RowsRequest, starts: &mut [*const u8], scratch: &mut [u8]) -> RowShape<'_> {
        copy_rows(self.0, request, starts, scratch)
    }
}

#[inline(always)]
fn point_at_rows(matrix: &Matrix, request: &RowsRequest, starts: &mut [*const u8]) -> RowShape<'static> {
    assert!(starts.len() == request.rows.len());
    let (corner, line) = (matrix.corner(request.product, &request.rows, &request.depth), matrix.line_bytes());
    let (row_stride, group_stride) = if matrix.layout().transposed { (4, line) } else { (line, 4) };
    for (row, start) in starts.iter_mut().enumerate() {
        *start = corner.wrapping_add(row * row_stride);
    }
    RowShape { group_stride, ..RowShape::contiguous(request) }
}

#[inline(always)]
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
#[inline(always)]
pub(super) fn copy_transposed(
    matrix: &Matrix,
    request: &RowsRequest,
    starts: &mut [*const u8],
    scratch: &mut [u8],
) -> RowShape<'static> {
    assert!(starts.len() == request.rows.len());
    let (kernel, depth, line) = (request.kernel, request.depth.len(), matrix.line_bytes());
    let (corner, steps) = (matrix.corner(request.product, &request.rows, &request.depth), kernel.steps(depth));
    let groups = steps * kernel.left_step_bytes() / 4;
    let stride = SLAB_WIDTH * packed_row_bytes(kernel, depth);
    let copies = scratch[..stride * starts.len().div_ceil(SLAB_WIDTH)].as_mut_ptr();
    // Panels a power of two apart would evict each other while they are written.
    let panels = Panels {
        stride: stride.min(4 * SLAB_WIDTH * (groups | 1)),
        ..Panels::packed(copies, starts.len(), SLAB_WIDTH, groups)
    };
    // SAFETY: `corner` checked the elements, and the slicing their copies.
    unsafe {
        if kernel.left_step_bytes() == 4 {
            pack_matrix(matrix.dtype(), kernel.left, depth, corner, line, &panels);
        } else {
            let order = if kernel.left == Format::I16EvenOdd { [0, 2, 1, 3] } else { [0, 1, 2, 3] };
            let source = move |position: usize| match position & !3 | order[position & 3] {
                position if position < depth => corner.wrapping_add(position * line),
                _ => std::ptr::null(),
            };
            pack_panels(matrix.dtype(), kernel.left, steps * kernel.right.group(), source, starts.len(), panels);
        }
    }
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
