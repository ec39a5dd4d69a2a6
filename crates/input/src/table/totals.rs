//! Rows that sum up the others, as a spreadsheet's last row often does.

use std::ops::Range;

use ndarray::{Array2, s};

use super::cells::Row;
use super::words::{is_among, words};

const SUMS: &str = "total totals subtotal sum summe gesamt";
const OTHERS: &str = "mean average avg median overall";

/// Collects the rows that may be totals, as the table is read.
#[derive(Default)]
pub struct Totals {
    lines: Vec<u64>,
    /// The points that have a word such as `Total`, each with that cell.
    named: Vec<(usize, String)>,
}

fn mentions(cell: &str, list: &str) -> bool {
    cell.starts_with(char::is_alphabetic) && words(cell).iter().any(|word| is_among(word, list))
}

impl Totals {
    pub fn observe(&mut self, row: &Row) {
        let named = row.cells.iter().find(|cell| mentions(cell, SUMS) || mentions(cell, OTHERS));
        self.named.extend(named.map(|cell| (self.lines.len(), cell.clone())));
        self.lines.push(row.line);
    }

    /// The line of a row that is called a total and stands where one would, or that is the sum of the rows above it.
    pub fn find(&self, values: &Array2<f64>) -> Option<u64> {
        let last = self.lines.len().checked_sub(1)?;
        let is_sum = |row: usize, parts: Range<usize>| {
            let adds_up = |column: &ndarray::ArrayView1<f64>| {
                let whole = column[row];
                let parts = column.slice(s![parts.clone()]);
                (parts.sum() - whole).abs() < 1e-3 * whole.abs() && parts.iter().all(|part| part.abs() < whole.abs())
            };
            2 * values.columns().into_iter().filter(adds_up).count() > values.ncols()
        };
        let is_total = |&i: &usize| {
            let (row, cell) = &self.named[i];
            let is_alone = || self.named.iter().filter(|(_, other)| other == cell).count() == 1;
            let since = if i == 0 { 0 } else { self.named[i - 1].0 + 1 };
            (*row == 0 || row + 4 > last) && is_alone() || mentions(cell, SUMS) && is_sum(*row, since..*row)
        };
        let named = (0..self.named.len()).find(is_total).map(|i| self.named[i].0);
        let unnamed = (last >= 8 && values.ncols() >= 2 && is_sum(last, 0..last)).then_some(last);
        named.or(unnamed).map(|row| self.lines[row])
    }
}
