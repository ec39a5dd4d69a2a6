//! Where a table's rows begin, and which line is its header.
//!
//! A line that could be data is data. Where the first one could as well be a header, the table is refused.

use moonbayes_core::error::{Result, input, require};
use moonbayes_core::limits;

use super::cells::{Cells, Row};
use super::numbers::{is_missing, number, value};
use super::words::{is_label_name, is_unit, plain};

/// Information that helps to tell a header from data.
pub struct Hints<'a> {
    pub header: Option<bool>,
    /// Names that the header is expected to have.
    pub names: &'a [String],
    /// Points to predict at have no labels, and no settings for a message to advise.
    pub has_labels: bool,
    /// The label's column, from 0, if it is known by its number.
    pub label: Option<usize>,
    /// Whether the table is known to have categorical features.
    pub has_categories: bool,
}

impl Hints<'_> {
    /// The number of expected names that occur among these cells.
    fn hits(&self, cells: &[String]) -> usize {
        let cells: Vec<String> = cells.iter().map(|cell| plain(cell)).collect();
        self.names.iter().map(|name| plain(name)).filter(|name| !name.is_empty() && cells.contains(name)).count()
    }
}

fn is_word(cell: &str) -> bool {
    cell.starts_with(char::is_alphabetic) && value(cell).is_none() && !is_missing(cell)
}

/// Whether about half of a row's cells, or more, are units of measurement.
fn is_units(row: &Row) -> bool {
    let filled = row.cells.iter().filter(|cell| !cell.is_empty());
    2 * filled.clone().filter(|cell| is_unit(cell)).count() >= (filled.count() - 1).max(1)
}

/// Whether a row could be a data point, in a table of this `width` with these rows `below` it.
fn could_be_a_point(row: &Row, below: &[Row], width: usize) -> bool {
    let points = || below.iter().filter(|row| row.has_value());
    if row.width() != width {
        let has_values_of =
            |other: &Row| (0..width).all(|i| value(other.cell(i)).is_none() || value(row.cell(i)).is_some());
        let is_like_the_last =
            points().next_back().is_some_and(|last| last.cells.len() == row.cells.len() && has_values_of(last));
        return row.has_value() && (!is_word(row.cell(0)) || is_like_the_last);
    }
    let recurs =
        |i: usize| !row.cell(i).is_empty() && points().any(|other| other.cell(i).eq_ignore_ascii_case(row.cell(i)));
    let missing = row.cells[..width].iter().filter(|cell| is_missing(cell)).count();
    row.has_value() || (0..width).any(recurs) || missing >= 2 && !is_units(row)
}

/// A row above the points as their header, if it can be one.
fn as_header(row: &Row, points: &[Row], width: usize, hints: &Hints) -> Option<Row> {
    let mut header = row.clone();
    // NumPy writes its header as a comment.
    match row.cell(0).strip_prefix('#') {
        Some("") if row.width() > width => drop(header.cells.remove(0)),
        Some(name) if !name.is_empty() => header.cells[0] = name.trim().to_owned(),
        _ => (),
    }
    // R's write.table leaves the row names' column out.
    if header.width() + 1 == width && points.iter().zip(1..).all(|(point, count)| point.cell(0) == count.to_string()) {
        header.cells.insert(0, String::new());
    }
    if header.width() <= width || row.starts_with_hash() {
        return (header.width() == width && !(row.starts_with_hash() && header.has_value())).then_some(header);
    }
    // A header may end with columns that the rows leave empty or omit.
    let is_reached = !header.has_value() && points.iter().any(|point| point.cells.len() >= header.width());
    (is_reached || hints.hits(&header.cells[..width]) >= hints.names.len().max(1)).then_some(header)
}

/// Chooses the header among the `candidates`, since a title or a row of units may have as many cells as the header.
fn likeliest_header(cells: &Cells, above: &[Row], mut candidates: Vec<Row>, hints: &Hints) -> Result<Option<Row>> {
    let lowest = candidates.last().map_or(0, |row| row.line);
    let score = |row: &Row| {
        let is_set_apart = !above.iter().any(|other| other.line == row.line + 1)
            || above.iter().any(|same| same.line == row.line && same.starts_with_hash());
        let has_gaps = (1..row.width()).any(|column| row.cell(column).is_empty());
        let is_title =
            row.line < lowest && (is_set_apart || has_gaps || row.has_value() || row.cell(0).split(' ').count() > 2);
        let names_a_label = row.cells.iter().any(|cell| is_label_name(cell));
        (hints.hits(&row.cells), i32::from(names_a_label) - i32::from(is_units(row)) - i32::from(is_title))
    };
    candidates.sort_by_cached_key(score);
    if let [.., upper, lower] = &candidates[..] {
        let [one, other] = [upper, lower].map(|row| cells.quote(row.line));
        require!(score(upper) < score(lower), "{one} and {other} could each be the header; remove the one that is not");
    }
    Ok(candidates.pop())
}

/// Whether a row numbers the columns, as pandas does from 0. The numbering restarts for each data frame that was
/// concatenated.
fn counts_columns(row: &Row, from: usize) -> bool {
    let cells = &row.cells[usize::from(row.cell(0).is_empty())..row.width()];
    let counts: Vec<usize> = cells.iter().map_while(|cell| cell.parse().ok()).collect();
    let goes_on = counts.windows(2).all(|pair| pair[1] == from || pair[1] == pair[0] + 1);
    counts.starts_with(&[from, from + 1]) && goes_on && counts.len() + 1 >= cells.len()
}

/// Whether a first row that has numbers in it is a header all the same.
fn is_header(cells: &Cells, first: &Row, below: &[Row], hints: &Hints) -> Result<bool> {
    let is_named = |name: &String| first.cells.iter().any(|cell| cell.eq_ignore_ascii_case(name));
    if below.is_empty() || !hints.names.is_empty() && hints.names.iter().all(is_named) {
        return Ok(!below.is_empty());
    }
    let label = hints.label.unwrap_or(first.width() - 1);
    let own = first.cell(label);
    let shares_label = |row: Row| {
        row.cell(label).eq_ignore_ascii_case(own) || number(own).is_some_and(|own| number(row.cell(label)) == Some(own))
    };
    let has_new_label =
        hints.has_labels && !cells.rows().take(limits::ROWS).filter(|row| row.line > first.line).any(shares_label);
    let heads_numbers =
        |i: usize| i != label && is_word(first.cell(i)) && below.iter().all(|row| value(row.cell(i)).is_some());
    let is_counted = counts_columns(first, 0) && (first.width() >= 3 || !hints.has_labels);
    if is_counted && first.cell(0).is_empty()
        || has_new_label && (is_counted || is_label_name(own) || is_word(own) && (0..first.width()).any(heads_numbers))
    {
        return Ok(true);
    }
    let has_fraction = |i: usize| below.iter().any(|row| number(row.cell(i)).is_some_and(|x| x.fract() != 0.0));
    let may_count = is_counted || counts_columns(first, 1) && first.width() >= 3;
    let labels: std::collections::HashSet<&str> = below.iter().map(|row| row.cell(label)).collect();
    let has_few_labels = (2..=limits::CLASSES).contains(&labels.len()) && (is_word(own) || !has_fraction(label));
    let is_ambiguous = may_count && (has_fraction(0) || has_fraction(1)) || has_new_label && has_few_labels;
    let advice = if hints.has_labels { "say which with --set data.header=true or false" } else { "name the columns" };
    require!(!is_ambiguous, "{} may be a header or a point; {advice}", cells.quote(first.line));
    Ok(false)
}

/// Takes the header, and whatever else stands above the points, out of a table's first `rows`.
pub fn take(cells: &Cells, rows: &mut Vec<Row>, width: usize, hints: &Hints) -> Result<Option<Row>> {
    let is_comment = |row: &Row| cells.is_comment(row, width..=width);
    let may_start = |i: usize| !is_comment(&rows[i]) && could_be_a_point(&rows[i], &rows[i + 1..], width);
    // Whatever starts with `#` above a header is a comment.
    let first_plain = rows.iter().position(|row| !row.starts_with_hash());
    let from = first_plain.filter(|&i| !may_start(i) && rows[i].width() == width).unwrap_or(0);
    let start = (from..rows.len()).find(|&i| may_start(i)).unwrap_or(0);
    let (above, points) = rows.split_at(start);
    let candidates = above.iter().filter_map(|row| as_header(row, points, width, hints)).collect();
    if let Some(header) = likeliest_header(cells, above, candidates, hints)? {
        let place = cells.quote(header.line);
        require!(hints.header != Some(false), "{place} is not a row of numbers, and data.header is false");
        // A row of words under the header is an invalid data point, unless it holds units or has too few cells.
        let size = |row: &Row| if hints.has_labels { row.width() } else { row.cells.len() };
        let is_point = |row: &Row| row.line > header.line && size(row) >= width && !is_comment(row) && !is_units(row);
        rows.drain(..above.iter().position(is_point).unwrap_or(start));
        return Ok(Some(header));
    }
    let has_header = hints.header.map_or_else(|| is_header(cells, &points[0], &points[1..], hints), Ok)?;
    let is_short_header = |row: &Row| row.width() + 1 == width && width >= 3 && !row.starts_with_hash();
    if let Some(short) = above.last().filter(|row| !has_header && hints.header.is_none() && is_short_header(row)) {
        let or_else = if hints.has_labels { ", or say --set data.header=false" } else { "" };
        return Err(input!(
            "{} has one name too few for a header; name every column{or_else}",
            cells.quote(short.line)
        ));
    }
    rows.drain(..start);
    Ok(has_header.then(|| rows.remove(0)))
}

/// The width and the header of a table with no numbers, in which only the `hints` can tell a header from a point.
pub fn take_from_text(cells: &Cells, rows: &mut Vec<Row>, hints: &Hints) -> Result<(usize, Option<Row>)> {
    let is_named = |first: &Row| hints.hits(&first.cells) > 0;
    let has_header = hints.header.or(cells.declared.as_ref().map(|_| false));
    let inferred = if hints.has_categories { rows.first().map(is_named) } else { None };
    match (rows.first(), has_header.or(inferred)) {
        (Some(first), Some(has_header)) if first.width() > usize::from(hints.has_labels) => {
            Ok((first.width(), has_header.then(|| rows.remove(0))))
        }
        (first, _) => {
            let start = first.map(|row| format!(" from {} on", cells.quote(row.line))).unwrap_or_default();
            let or_else = match first {
                _ if !hints.has_labels => "",
                Some(first) if first.width() > 1 => {
                    ". If every column is categorical, say --set data.header=true or false"
                }
                _ => ", or name the delimiter with --set data.delimiter=MARK",
            };
            Err(input!("found no rows of numbers{start}; give each point a comma-separated row{or_else}"))
        }
    }
}
