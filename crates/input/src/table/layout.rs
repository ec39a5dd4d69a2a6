//! A table: named columns over rows, which can be read as numbers.

use std::collections::BTreeMap;

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Error, Result, input, require};
use moonbayes_core::limits;
use ndarray::Array2;

use super::cells::{Cells, Row, SAMPLE_ROWS};
use super::header::{self, Hints};
use super::labels::find;
use super::numbers::{Column, QUOTES, is_missing, value};
use crate::points::RawData;
use crate::{list, text};

pub struct Table {
    pub cells: Cells,
    /// Each column's name. It is empty if there is no header, or the header gives no name.
    pub names: Vec<String>,
    pub header: Option<u64>,
    /// The first rows of data.
    pub top: Vec<Row>,
    /// The number of cells that every row must have. The header may name more columns.
    width: usize,
    has_labels: bool,
    /// For each column that is text: the words which would elsewhere mean a missing value, and here do not.
    text_columns: BTreeMap<usize, Vec<String>>,
    /// The columns of a training table in which only an empty cell is missing.
    pub na_is_category: Option<Vec<usize>>,
    /// A row with a missing value in one of these columns is left out.
    pub required: Vec<usize>,
    /// The categorical columns, each with its categories. A cell is read as its category's index.
    pub categories: BTreeMap<usize, Vec<String>>,
}

impl Table {
    pub fn new(cells: Cells, hints: &Hints) -> Result<Self> {
        let mut top: Vec<Row> = cells.rows().take(SAMPLE_ROWS).collect();
        let mut widths: Vec<usize> = cells.sample().iter().filter(|row| row.has_value()).map(Row::width).collect();
        widths.sort_unstable();
        let (usual, header) = match widths.get(widths.len() / 2) {
            Some(&usual) => {
                require!(
                    usual <= limits::COLUMNS,
                    "has {usual} columns, and the limit is {} features",
                    limits::FEATURES
                );
                (usual, if cells.declared.is_some() { None } else { header::take(&cells, &mut top, usual, hints)? })
            }
            None => header::take_from_text(&cells, &mut top, hints)?,
        };
        let mut names = header.as_ref().map_or(Vec::new(), |row| row.cells[..row.width()].to_vec());
        names.resize(names.len().max(usual), String::new());
        let width = cells.declared.as_ref().map_or(usual, |declared| declared.names.len());
        let names = cells.declared.as_ref().map_or(names, |declared| declared.names.clone());
        top.retain(|row| !cells.is_comment(row, width..=names.len()));
        require!(!top.is_empty(), "found no rows of numbers under its header");
        limits::within("the number of columns", names.len(), 1..=limits::COLUMNS)?;
        let mut table = Self {
            cells,
            names,
            header: header.map(|row| row.line),
            top,
            width,
            has_labels: hints.has_labels,
            text_columns: BTreeMap::new(),
            na_is_category: None,
            required: Vec::new(),
            categories: BTreeMap::new(),
        };
        let words = |column: usize| {
            let is_sign = table.sample(column).any(|cell| cell == "+");
            Vec::from_iter(["none"].into_iter().chain(is_sign.then_some("-")).map(str::to_owned))
        };
        let text = (0..table.names.len()).filter(|&column| table.sample(column).all(|cell| value(cell).is_none()));
        table.text_columns = text.map(|column| (column, words(column))).collect();
        Ok(table)
    }

    /// Accepts these `words` as values of a column, even if they would otherwise mean a missing value.
    pub fn accept(&mut self, column: usize, words: &[String]) {
        self.text_columns.get_mut(&column).into_iter().for_each(|known| known.extend_from_slice(words));
    }

    pub fn is_missing(&self, cell: &str, column: usize) -> bool {
        let is_category = || {
            self.na_is_category.iter().flatten().any(|&listed| listed == column && !cell.is_empty())
                || self.categories.get(&column).is_some_and(|known| known.iter().any(|category| category == cell))
        };
        let is_accepted = || self.text_columns.get(&column).is_some_and(|words| find(words, cell).is_some());
        is_missing(cell) && !is_category() && !is_accepted()
    }

    fn is_incomplete(&self, row: &Row) -> bool {
        self.required.iter().any(|&column| self.is_missing(row.cell(column), column))
    }

    pub fn has_names(&self) -> bool {
        self.names.iter().any(|name| !name.is_empty())
    }

    /// A column by its name, or else by its number from 1. `setting` is what asked for it.
    pub fn column(&self, setting: &str, wanted: &str) -> Result<usize> {
        let bare = |name: &str| name.trim().trim_matches(QUOTES).trim().to_lowercase();
        let exact = self.names.iter().position(|name| name == wanted);
        let named = exact.or_else(|| self.names.iter().position(|name| bare(name) == bare(wanted)));
        let numbered =
            || bare(wanted).parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < self.names.len());
        named.or_else(numbered).ok_or_else(|| {
            let columns = self.listed(&Vec::from_iter(0..self.names.len()));
            input!("{setting} = \"{wanted}\" is neither the name nor the number of a column; they are {columns}")
        })
    }

    /// A column's name or, if that would not tell it from the others, its number from 1.
    pub fn called(&self, column: usize) -> String {
        let name = &self.names[column];
        let is_first = self.names.iter().position(|other| other == name) == Some(column);
        if is_first && !name.is_empty() { name.clone() } else { (column + 1).to_string() }
    }

    /// These columns as the value of a setting.
    pub fn listed(&self, columns: &[usize]) -> String {
        list::written(&columns.iter().map(|&column| self.called(column)).collect::<Vec<_>>())
    }

    /// The flag that gives a setting these columns, ready to be pasted.
    pub fn flag(&self, setting: &str, columns: &[usize]) -> Advice {
        Advice::set(setting, &self.listed(columns))
    }

    /// The names of these columns. An unnamed one is called `stem` followed by its position among them, from 1.
    pub fn names_of(&self, columns: &[usize], stem: &str) -> Vec<String> {
        let name = |(&column, place): (&usize, usize)| match &*self.names[column] {
            "" => format!("{stem}{place}"),
            name => name.to_owned(),
        };
        columns.iter().zip(1..).map(name).collect()
    }

    /// A column's first cells.
    pub fn sample(&self, column: usize) -> impl Iterator<Item = &str> {
        self.top.iter().map(move |row| row.cell(column))
    }

    pub fn is_text(&self, column: usize) -> bool {
        self.text_columns.contains_key(&column)
    }

    /// Every column but the index that pandas or R wrote, and those that the rows leave empty.
    pub fn filled_columns(&self) -> Vec<usize> {
        let is_filled = |&column: &usize| {
            let name = &self.names[column];
            let is_index = name.starts_with("Unnamed: ") || name.is_empty() && column == 0 && self.header.is_some();
            let is_empty =
                (name.is_empty() || column >= self.width) && self.top.iter().all(|row| row.cell(column).is_empty());
            !is_index && !is_empty
        };
        (0..self.names.len()).filter(is_filled).collect()
    }

    fn is_point(&self, row: &Row) -> bool {
        row.line >= self.top[0].line && !self.cells.is_comment(row, self.width..=self.names.len())
    }

    pub fn points(&self) -> impl Iterator<Item = Row> {
        self.cells.rows().filter(|row| self.is_point(row) && !self.is_incomplete(row)).take(limits::ROWS)
    }

    /// Reads the `wanted` columns as numbers, records the lines that are skipped, and calls `visit` on each data row.
    pub fn numbers(&self, wanted: &[usize], mut visit: impl FnMut(&Row)) -> Result<RawData> {
        let most = limits::ROWS.min(limits::CELLS / wanted.len());
        let names = self.names_of(wanted, "x");
        let mut columns = vec![Column::default(); wanted.len()];
        let mut data = RawData::default();
        for row in self.cells.rows() {
            let line = row.line;
            require!(!row.unclosed, "line {line}: a quote is never closed, so the rows after it run into one cell");
            if !self.is_point(&row) {
                if Some(line) != self.header {
                    data.notes.passed_over.push(line);
                }
                continue;
            }
            require!(columns[0].values.len() < most, "has more than {most} rows, the limit for so many features");
            require!(
                row.cells.len() >= self.width && row.width() <= self.names.len(),
                "line {line} has {} cells where the other rows have {}",
                row.cells.len(),
                self.width
            );
            if self.is_incomplete(&row) {
                data.notes.incomplete[0] += 1;
                continue;
            }
            for ((&index, name), column) in wanted.iter().zip(&names).zip(&mut columns) {
                let cell = row.cell(index);
                if self.is_missing(cell, index) {
                    return Err(self.missing_value(line, index, name, cell));
                }
                if let Some(categories) = self.categories.get(&index) {
                    let place = categories.iter().position(|category| category == cell).ok_or_else(|| {
                        let known = text::listed(categories);
                        input!("line {line}: `{cell}` is not among the categories of `{name}` that the run was trained on ({known})")
                    })?;
                    column.values.push(place as f64);
                    continue;
                }
                let Some(value) = value(cell).filter(|&value| (value as f32).is_finite()) else {
                    return Err(self.not_a_number(line, index, name, cell));
                };
                column.push(value, cell, line);
            }
            visit(&row);
        }
        require!(!columns[0].values.is_empty(), "every row has a missing value; leave out the column that lacks them");
        Column::settle(&mut columns)?;
        let values = Array2::from_shape_fn((columns[0].values.len(), wanted.len()), |(row, i)| columns[i].values[row]);
        Ok(RawData { values, ..data })
    }

    fn missing_value(&self, line: u64, column: usize, name: &str, cell: &str) -> Error {
        let or_drop = if self.has_labels { ", or leave out all such rows with --set data.missing=drop" } else { "" };
        let message = format!("line {line}: the value of `{name}` is missing; add it or remove the row{or_drop}");
        match &self.na_is_category {
            Some(listed) if !cell.is_empty() && self.categories.contains_key(&column) => {
                let flag = self.flag("data.na_is_category", &[listed, &[column][..]].concat());
                input!(advice: [flag]; "{message}. If `{cell}` is a category, say {flag}")
            }
            _ => Error::Input(message),
        }
    }

    fn not_a_number(&self, line: u64, column: usize, name: &str, cell: &str) -> Error {
        let place = self.cells.quote(line);
        let message = format!("{place}: `{cell}` in column `{name}` is not a finite number; write it plainly or");
        if !self.has_labels {
            input!("{message} remove the row")
        } else if self.header.is_none() && line == self.top[0].line {
            input!("{message}, if that line is the header, say --set data.header=true")
        } else {
            let flag = self.flag("data.categorical", &Vec::from_iter(self.categories.keys().copied().chain([column])));
            input!(advice: [flag]; "{message} remove the row or, if the column is categorical, say {flag}")
        }
    }
}
