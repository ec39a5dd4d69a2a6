//! A matrix product in every lane at once, tiled so that the sums stay in registers.

use super::vector::Vector;
use crate::engine::{LANES, Lanes};

/// A matrix whose entries are rows of a block.
#[derive(Clone, Copy)]
pub struct Matrix {
    first: *mut Lanes<f32>,
    row_stride: usize,
    column_stride: usize,
}

impl Matrix {
    /// A matrix stored row after row, `width` entries to a row.
    #[inline(always)]
    pub fn new(first: *mut Lanes<f32>, width: usize) -> Self {
        Self { first, row_stride: width, column_stride: 1 }
    }

    /// One column, broadcast to every column.
    #[inline(always)]
    pub fn column(first: *mut Lanes<f32>) -> Self {
        Self { first, row_stride: 1, column_stride: 0 }
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self { row_stride: self.column_stride, column_stride: self.row_stride, ..self }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize, lane: usize) -> *mut f32 {
        // Wrapping, so that overflow checks leave the inner loops as they are.
        let entry = row.wrapping_mul(self.row_stride).wrapping_add(column.wrapping_mul(self.column_stride));
        self.first.wrapping_add(entry).cast::<f32>().wrapping_add(lane)
    }
}

/// The operation applied to a finished sum before it is stored.
#[derive(Clone, Copy)]
pub enum Epilogue {
    Keep,
    Relu,
    /// Keeps the sum only where the entry that it replaces is positive: the chain rule through a ReLU, in place.
    Gate,
}

/// output = epilogue(start + left·right), where `left` is `rows × depth` and `right` is `depth × columns`.
///
/// Every sum runs over the depth in order, so its bits do not depend on the tiling.
#[derive(Clone, Copy)]
pub struct MatrixProduct {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub start: Option<Matrix>,
    pub left: Matrix,
    pub right: Matrix,
    pub epilogue: Epilogue,
    pub output: Matrix,
}

impl MatrixProduct {
    /// # Safety
    /// The processor must have the features of `V`.
    /// Each matrix must lie, at the stated size, in live memory, which for `output` is writable.
    #[inline(always)]
    pub unsafe fn run<V: Vector>(self) {
        let tall = self.rows / 4 * 4;
        // SAFETY: the bands cover the rows and no more.
        unsafe {
            for row in (0..tall).step_by(4) {
                self.band::<V, 4>(row);
            }
            for row in tall..self.rows {
                self.band::<V, 1>(row);
            }
        }
    }

    /// Covers `R` rows with the widest tiles that the registers hold.
    #[inline(always)]
    unsafe fn band<V: Vector, const R: usize>(self, row: usize) {
        let mut column = 0;
        // SAFETY: a tile is taken only where that many columns are left.
        unsafe {
            while R == 1 && column + 8 <= self.columns {
                column += self.tiles::<V, R, 8>(row, column);
            }
            while V::HAS_32_REGISTERS && column + 4 <= self.columns {
                column += self.tiles::<V, R, 4>(row, column);
            }
            // Three columns fill sixteen registers and save a wide layer some loads. If four columns remain, they are
            // computed as two pairs.
            let wide = self.depth.max(self.columns) > 8;
            while !V::HAS_32_REGISTERS && wide && column + 3 <= self.columns && column + 4 != self.columns {
                column += self.tiles::<V, R, 3>(row, column);
            }
            while column + 2 <= self.columns {
                column += self.tiles::<V, R, 2>(row, column);
            }
            if column < self.columns {
                self.tiles::<V, R, 1>(row, column);
            }
        }
    }

    /// Computes an `R × C` tile in all the lanes, while its cache lines are at hand, and returns `C`.
    #[inline(always)]
    unsafe fn tiles<V: Vector, const R: usize, const C: usize>(self, row: usize, column: usize) -> usize {
        for lane in (0..LANES).step_by(V::WIDTH) {
            // SAFETY: the caller vouches for the tile, and the width divides the lanes.
            unsafe { self.tile::<V, R, C>(row, column, lane) };
        }
        C
    }

    /// Computes an `R × C` tile in one register's lanes.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices address memory as well as the sums")]
    unsafe fn tile<V: Vector, const R: usize, const C: usize>(self, row: usize, column: usize, lane: usize) {
        // SAFETY: the tile lies inside the matrices, and `lane + V::WIDTH` is at most 16.
        unsafe {
            let mut sums = [[V::splat(0.0); C]; R];
            if let Some(start) = self.start {
                for r in 0..R {
                    for c in 0..C {
                        sums[r][c] = V::load(start.at(row + r, column + c, lane));
                    }
                }
            }
            for k in 0..self.depth {
                for r in 0..R {
                    let left = V::load(self.left.at(row + r, k, lane));
                    for c in 0..C {
                        sums[r][c] = left.mul_add(V::load(self.right.at(k, column + c, lane)), sums[r][c]);
                    }
                }
            }
            for r in 0..R {
                for c in 0..C {
                    let output = self.output.at(row + r, column + c, lane);
                    let finished = match self.epilogue {
                        Epilogue::Keep => sums[r][c],
                        Epilogue::Relu => sums[r][c].relu(),
                        Epilogue::Gate => sums[r][c].where_positive(V::load(output)),
                    };
                    finished.store(output);
                }
            }
        }
    }
}
