//! How a product is cut into blocks and tasks. A pure function of its size: the cut never changes a result.

use std::ops::Range;

use crate::kernel::product::sweep::panels_pay;
use crate::kernel::product::{Kernel, MAX_ROWS};

/// The most rows that are summed, and handed to the epilogue, at a time.
pub const MOST_CHUNK_ROWS: usize = 8 * MAX_ROWS;
/// The most columns in a block of [`Appetite::Deep`].
pub const MOST_DEEP_COLUMNS: usize = 512;
/// What a chunk's packed rows, or its sums, may take of the first-level cache.
const CHUNK_BYTES: usize = 12 << 10;
/// A bound on the sums that wait for the next block of depth.
const WAITING_SUMS_BYTES: usize = 1 << 20;
/// Sums that go on after fewer steps are better off in scratch, which is aligned, than in the output.
const FEWEST_STEPS_IN_OUTPUT: usize = 128;
/// Each may have a page of its own, and with more the first-level TLB would not hold those and the sums'.
const SWEPT_CHUNK_ROWS: usize = 5 * MAX_ROWS;
/// With more, such a chunk would not stay in the second-level cache.
const MOST_SWEPT_STEPS: usize = 512;
/// A bound on a copy of left rows that serves several blocks of columns.
const KEPT_SLAB_BYTES: usize = 3 << 19;
/// The most columns that it serves.
const MOST_SLAB_COLUMNS: usize = 4096;
/// A copy that serves one block shares the second-level cache with it.
const PASSING_SLAB_BYTES: usize = 192 << 10;

/// A stride for rows of so many bytes: an odd number of cache lines, which spreads them over the cache's sets.
#[inline(always)]
pub fn in_odd_lines(bytes: usize) -> usize {
    (bytes.div_ceil(64) | 1) * 64
}

/// `count` independent products of `rows` x `depth` by `depth` x `columns`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

impl Size {
    /// About how long one thread takes: the arithmetic, and one pass over the operands and the sums.
    pub fn nanos(&self, kernel: &Kernel) -> u64 {
        let [count, rows, columns, depth] = [self.count, self.rows, self.columns, self.depth].map(|size| size as f32);
        let lanes = columns.max(kernel.tiles.lanes as f32);
        let bytes = (rows + columns) * depth * kernel.right.size() as f32 + 4.0 * rows * columns;
        (count * (rows * lanes * depth / kernel.speed as f32 + bytes / 64.0)) as u64
    }
}

/// The shape of block that a right operand is best read in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appetite {
    /// As deep as the cache allows, so that sums stay in registers.
    Deep,
    /// So many rows, and wide. With few left rows the time goes into reading, which is fastest along the rows.
    Wide { depth: usize, sums_bytes: usize },
    /// Already packed in slices of just this depth, which is also the unit. A block has at most so many columns.
    Stored { depth: usize, columns: usize },
    /// A transposed matrix that is read in place, in blocks of at most this size.
    Strips { depth: usize, columns: usize },
}

/// What a source asks of the cut.
#[derive(Clone, Copy, Debug)]
pub struct Preferences {
    pub appetite: Appetite,
    /// Blocks must start at multiples of this many columns: a power of two.
    pub column_unit: usize,
    /// Blocks should start at multiples of this depth: a multiple of 4.
    pub depth_unit: usize,
}

/// A length cut into nearly equal parts that start at multiples of a unit.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    length: usize,
    unit: usize,
    units: usize,
    pub parts: usize,
}

impl Cut {
    /// The fewest parts that are no longer than `most`, or than one unit. An empty length has one part.
    #[inline]
    pub fn new(length: usize, most: usize, unit: usize) -> Self {
        let units = length.div_ceil(unit);
        Self { length, unit, units, parts: if length <= most { 1 } else { units.div_ceil((most / unit).max(1)) } }
    }

    #[inline]
    pub fn length(&self) -> usize {
        self.length
    }

    /// No part is longer.
    #[inline]
    pub fn longest(&self) -> usize {
        if self.parts == 1 { self.length } else { self.units.div_ceil(self.parts) * self.unit }
    }

    #[inline]
    pub fn part(&self, index: usize) -> Range<usize> {
        if self.parts == 1 {
            return 0..self.length;
        }
        let (each, longer) = (self.units / self.parts, self.units % self.parts);
        let edge = |index: usize| (index * each + index.min(longer)) * self.unit;
        edge(index)..edge(index + 1).min(self.length)
    }

    pub fn can_be_finer(&self) -> bool {
        self.parts < self.units
    }

    /// Cut finer, as far as it can be, until `count` times its parts give every worker as many.
    #[inline]
    pub fn shared_among(mut self, workers: usize, count: usize) -> Self {
        while !(count * self.parts).is_multiple_of(workers) && self.can_be_finer() {
            self.parts += 1;
        }
        self
    }
}

/// How left rows reach the tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeftRoute {
    InPlace,
    /// Copied a chunk at a time, for each block of columns.
    Chunks,
    /// Copied many chunks at a time.
    Slabs,
}

/// A task is some columns and some rows; it goes through the blocks of depth in order.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub depth: Cut,
    pub columns: Cut,
    pub rows: Cut,
    /// The most columns in a block. A task has several blocks only if they share a slab of left rows.
    block_columns: usize,
    /// Rows that are summed, and finished, at a time.
    pub chunk_rows: usize,
    /// Rows that are fetched at a time.
    fetched_rows: usize,
    /// Whether the tiles sum straight into the output.
    pub writes_output: bool,
    /// Whether it is cut for the kernel's sweep of panels.
    pub swept: bool,
    /// Whether most sums skip the epilogue, whose work the tiles do.
    pub finishes_in_registers: bool,
}

impl Plan {
    /// `can_write` says whether the tiles could sum straight into the output.
    #[inline]
    pub fn new(
        kernel: &Kernel,
        size: Size,
        right: Preferences,
        left: LeftRoute,
        can_write: bool,
        workers: usize,
    ) -> Self {
        let (group, width) = (kernel.right.group(), kernel.tiles.width(size.rows));
        let lanes = kernel.tiles.lanes;
        let most_depth = match right.appetite {
            Appetite::Deep if size.columns * 4096 <= kernel.block_bytes => 1024 * group,
            Appetite::Deep if size.depth <= 1024 * group && kernel.block_bytes >= 512 << 10 => 1024 * group,
            Appetite::Deep => 512 * group,
            Appetite::Wide { depth, .. } | Appetite::Stored { depth, .. } | Appetite::Strips { depth, .. } => depth,
        };
        let depth = Cut::new(size.depth, most_depth, if right.depth_unit <= most_depth { right.depth_unit } else { 4 });
        let steps = kernel.steps(depth.longest()).max(1);
        let deep = matches!(right.appetite, Appetite::Deep | Appetite::Stored { .. });
        // A sweep wants many rows at a time, and their sums in different sets of the cache.
        let swept = kernel.panel_sweep.is_some() && deep && panels_pay(size.rows, steps) && steps <= MOST_SWEPT_STEPS;
        let writes_output = can_write && deep && !swept && (depth.parts == 1 || steps >= FEWEST_STEPS_IN_OUTPUT);

        let most_columns = match right.appetite {
            Appetite::Deep => MOST_DEEP_COLUMNS,
            Appetite::Stored { columns, .. } | Appetite::Strips { columns, .. } => columns,
            Appetite::Wide { sums_bytes, .. } => sums_bytes / (4 * size.rows),
        };
        // Few columns are shared among threads evenly, at the price of narrower tiles.
        let unit = if workers > 1 && size.columns < 8 * workers * width { lanes } else { width }.max(right.column_unit);
        // A sweep reads each block so slowly that it need not stay in the cache, and the rows are copied for fewer blocks.
        let most_columns = if swept { MOST_DEEP_COLUMNS } else { most_columns.min(kernel.block_bytes / (4 * steps)) };
        let block_columns = most_columns.max(unit);
        let mut columns = Cut::new(size.columns, block_columns, unit);

        let (row_bytes, left_bytes) = (4 * columns.longest().max(64), steps * kernel.left_step_bytes());
        let chunk_bytes = if left == LeftRoute::Chunks { row_bytes.max(left_bytes) } else { row_bytes };
        let chunk_rows = (CHUNK_BYTES / (MAX_ROWS * chunk_bytes) * MAX_ROWS).clamp(MAX_ROWS, MOST_CHUNK_ROWS);
        let chunk_rows = if swept { SWEPT_CHUNK_ROWS } else { chunk_rows };
        let waits = depth.parts > 1 && !writes_output;
        let mut most_rows = if waits { WAITING_SUMS_BYTES / row_bytes } else { WAITING_SUMS_BYTES / 256 };
        let mut fetched_rows = chunk_rows;
        if left == LeftRoute::Slabs && deep && columns.parts > 1 {
            most_rows = KEPT_SLAB_BYTES / left_bytes.max(512);
            most_rows = most_rows.min(if waits { 512 } else { usize::MAX });
            let most = if waits { WAITING_SUMS_BYTES / (4 * most_rows.min(size.rows)) } else { usize::MAX };
            (columns, fetched_rows) = (Cut::new(size.columns, most.min(MOST_SLAB_COLUMNS), unit), usize::MAX);
        } else if left == LeftRoute::Slabs {
            fetched_rows = (PASSING_SLAB_BYTES / (MOST_CHUNK_ROWS * left_bytes)).clamp(1, 8) * MOST_CHUNK_ROWS;
        }
        let rows = Cut::new(size.rows, most_rows, MAX_ROWS);

        let mut plan = Self {
            depth,
            columns,
            rows,
            block_columns,
            chunk_rows,
            fetched_rows,
            writes_output,
            swept,
            finishes_in_registers: false,
        };
        if workers > 1 {
            // Cores seldom run at one speed, so long tasks are cut finer where that costs next to nothing.
            let long = deep && left == LeftRoute::InPlace && size.rows > MOST_CHUNK_ROWS && steps >= 128;
            while long
                && plan.tasks(size.count) < 4 * workers
                && plan.columns.can_be_finer()
                && plan.columns.longest() > 192
            {
                plan.columns.parts += 1;
            }
            plan.share_among(workers, size.count);
        }
        plan
    }

    /// For sums that are finished in registers, and so take no room in the cache.
    #[inline]
    pub fn finish_in_registers(&mut self, kernel: &Kernel) {
        self.finishes_in_registers = self.depth.parts == 1;
        if self.finishes_in_registers
            && MOST_CHUNK_ROWS * kernel.steps(self.depth.longest()) * kernel.left_step_bytes() <= CHUNK_BYTES
        {
            (self.chunk_rows, self.fetched_rows) = (MOST_CHUNK_ROWS, self.fetched_rows.max(MOST_CHUNK_ROWS));
        }
    }

    /// No block has more columns.
    #[inline]
    pub fn block_columns(&self) -> usize {
        self.block_columns.min(self.columns.longest())
    }

    /// No fetch has more rows.
    #[inline]
    pub fn fetched_rows(&self) -> usize {
        self.fetched_rows.min(self.rows.longest())
    }

    /// The blocks of a task that has so many columns.
    #[inline]
    pub fn blocks(&self, columns: usize) -> Cut {
        Cut::new(columns, self.block_columns, self.columns.unit)
    }

    /// Cuts finer until every worker has as many tasks, or so many that one more hardly matters.
    fn share_among(&mut self, workers: usize, count: usize) {
        while !self.tasks(count).is_multiple_of(workers) && self.tasks(count) < 8 * workers {
            // Each block of rows packs the columns again, which costs about twice what reading the rows again does.
            let columns_first = 2 * self.columns.longest() >= self.rows.longest();
            match (self.columns.can_be_finer(), self.rows.can_be_finer()) {
                (true, rows_too) if columns_first || !rows_too => self.columns.parts += 1,
                (_, true) if self.tasks(count) < 2 * workers || !columns_first => self.rows.parts += 1,
                _ => break,
            }
        }
    }

    #[inline]
    pub fn tasks(&self, count: usize) -> usize {
        count * self.columns.parts * self.rows.parts
    }

    /// The product, the rows and the columns of a task.
    #[inline]
    pub fn task(&self, index: usize) -> (usize, Range<usize>, Range<usize>) {
        if self.rows.parts == 1 && self.columns.parts == 1 {
            return (index, self.rows.part(0), self.columns.part(0));
        }
        let (block, rows) = (index / self.rows.parts, self.rows.part(index % self.rows.parts));
        (block / self.columns.parts, rows, self.columns.part(block % self.columns.parts))
    }
}
