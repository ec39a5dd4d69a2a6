//! Categorical features: which columns are, and their one-hot encoding.

use moonbayes_core::error::{Result, input, require};
use moonbayes_core::limits;
use moonbayes_core::table_notes::FeatureColumn;
use ndarray::Array2;

use super::columns::{categorical, named};
use super::labels::{Labels, Spelling};
use super::layout::Table;
use super::numbers::value;
use crate::DataSettings;

/// A text column is inferred to be categorical if it has at most this many distinct values.
const MAX_INFERRED_CATEGORIES: usize = 32;

/// Whether text may be a number with a unit or other symbols, such as `$5`, `<0.1`, `3 kg` or `2020-01-31`.
fn is_like_a_quantity(text: &str) -> bool {
    text.trim_start_matches(|letter: char| !letter.is_alphanumeric())
        .starts_with(|letter: char| letter.is_ascii_digit())
}

/// How each of a training table's `features` is encoded; nothing, if all are numbers.
pub fn find(table: &Table, settings: &DataSettings, features: &[usize]) -> Result<Vec<FeatureColumn>> {
    let stated = categorical(table, settings)?;
    if let Some(&other) = stated.iter().find(|column| !features.contains(column)) {
        return Err(input!("`{}` is said to be categorical, but is not a feature", table.called(other)));
    }
    let mut encoding = Vec::new();
    let mut unclear = Vec::new();
    for (&column, name) in features.iter().zip(table.names_of(features, "x")) {
        let is_stated = stated.contains(&column);
        if !is_stated && !table.is_text(column) {
            encoding.push(FeatureColumn { name, categories: Vec::new() });
            continue;
        }
        let cells =
            Labels::from_column(table.points().filter(|row| !table.is_missing(row.cell(column), column)), column);
        let mut categories = cells.categories();
        require!(
            !categories.iter().any(|category| category.contains(char::REPLACEMENT_CHARACTER)),
            "column `{name}` has letters that are not UTF-8; save the table as UTF-8"
        );
        if is_stated {
            let most = limits::CATEGORIES;
            require!(categories.len() <= most, "column `{name}` has more than {most} categories, which is the limit");
        } else if categories.is_empty() || categories.iter().any(|category| value(category).is_some()) {
            // The column is numeric, although its first rows have no numbers.
            categories.clear();
        } else if categories.len() > MAX_INFERRED_CATEGORIES
            || 2 * categories.len() > cells.rows()
            || 2 * categories.iter().filter(|category| is_like_a_quantity(category)).count() > categories.len()
        {
            unclear.push((column, categories[0].clone()));
        } else if let Some(Spelling { text, line, .. }) = cells.likely_typo() {
            let flag = table.flag("data.categorical", &[&stated[..], &[column]].concat());
            return Err(input!(
                advice: [flag];
                "line {line} alone has `{text}` in column `{name}`; correct it or, if it is a category, say {flag}"
            ));
        }
        encoding.push(FeatureColumn { name, categories });
    }
    if let Some((_, example)) = unclear.first() {
        let columns: Vec<usize> = unclear.iter().map(|(column, _)| *column).collect();
        let dropped = named(table, "data.drop", settings.drop.as_ref())?;
        let leave_out = table.flag("data.drop", &[&dropped[..], &columns].concat());
        let encode = table.flag("data.categorical", &[&stated[..], &columns].concat());
        return Err(input!(
            advice: [leave_out, encode];
            "column `{}` has text such as `{example}`, which does not look like a few categories. Write a quantity as a plain number. Leave out names with {leave_out}, or encode categories with {encode}. If it is the label, name it with --set data.label=NAME",
            table.listed(&columns)
        ));
    }
    if encoding.iter().all(|column| column.categories.is_empty()) {
        encoding.clear();
    }
    limits::within(
        "the number of features, with one for each category,",
        names(&encoding).len(),
        0..=limits::FEATURES,
    )?;
    Ok(encoding)
}

/// Makes the table read each categorical column among `features` as indices into its categories.
pub fn apply_encoding(table: &mut Table, features: &[usize], encoding: &[FeatureColumn]) {
    for (&column, FeatureColumn { categories, .. }) in features.iter().zip(encoding) {
        if !categories.is_empty() {
            table.categories.insert(column, categories.clone());
        }
    }
}

/// A category's feature is called `column=category`.
pub fn names(encoding: &[FeatureColumn]) -> Vec<String> {
    let feature_names = |FeatureColumn { name, categories }: &FeatureColumn| match &categories[..] {
        [] => vec![name.clone()],
        _ => categories.iter().map(|category| format!("{name}={category}")).collect(),
    };
    encoding.iter().flat_map(feature_names).collect()
}

/// One-hot encodes `values`, in which each category is given by its index.
pub fn encoded(values: Array2<f64>, encoding: &[FeatureColumn]) -> Result<Array2<f64>> {
    if encoding.is_empty() {
        return Ok(values);
    }
    let mut sources: Vec<(usize, Option<usize>)> = Vec::new();
    for (column, FeatureColumn { categories, .. }) in encoding.iter().enumerate() {
        sources.extend((0..categories.len().max(1)).map(|place| (column, categories.get(place).map(|_| place))));
    }
    let most = limits::CELLS / sources.len();
    require!(values.nrows() <= most, "has more than {most} rows, the limit for so many features");
    Ok(Array2::from_shape_fn((values.nrows(), sources.len()), |(row, feature)| match sources[feature] {
        (column, Some(place)) => f64::from(values[[row, column]] == place as f64),
        (column, None) => values[[row, column]],
    }))
}
