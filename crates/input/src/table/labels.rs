//! Whether a table's labels are classes or measurements, and which classes.

use std::cmp::Reverse;
use std::collections::HashMap;

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Result, input, require};
use moonbayes_core::limits;

use super::cells::Row;
use super::numbers::{QUOTES, is_missing, number};
use super::words::is_among;
use crate::list;
use crate::settings::Task;

pub const HINT: &str = "if the label is another column, name it with --set data.label=NAME";

/// A canonical form, which is equal for labels that are the same number, or the same word in any case.
fn normalized(label: &str) -> String {
    number(label).map_or_else(|| label.to_lowercase(), |value| (value + 0.0).to_string())
}

/// Whether a label has a leading zero, as in `01`, which suggests a code and not a quantity.
fn is_code(label: &str) -> bool {
    label.len() > 1 && label.starts_with('0') && label.bytes().all(|digit| digit.is_ascii_digit())
}

/// The class that is spelled as this label, or else the only one that differs from it in spelling alone.
pub fn find(classes: &[String], label: &str) -> Option<usize> {
    classes.iter().position(|class| class == label).or_else(|| {
        let label = normalized(label);
        let mut alike = (0..classes.len()).filter(|&class| normalized(&classes[class]) == label);
        let first = alike.next()?;
        if alike.next().is_none() { Some(first) } else { None }
    })
}

/// One way of writing a label, with the line where it was first met.
pub struct Spelling {
    pub text: String,
    rows: usize,
    pub line: u64,
}

impl Spelling {
    fn name(&self) -> String {
        if number(&self.text).is_some() && !is_code(&self.text) { normalized(&self.text) } else { self.text.clone() }
    }
}

struct ClassSpellings<'a> {
    /// Each class's commonest spelling.
    usual: Vec<&'a Spelling>,
    /// The pairs of spellings that could as well be two classes.
    conflicts: Vec<[&'a Spelling; 2]>,
}

/// A column's distinct cells, in order of first appearance. Collection stops once there are far too many to be classes.
pub struct Labels(Vec<Spelling>);

impl Labels {
    pub fn from_column(points: impl Iterator<Item = Row>, column: usize) -> Self {
        let mut spellings = Vec::<Spelling>::new();
        for row in points {
            if let Some(known) = spellings.iter_mut().find(|known| known.text == row.cell(column)) {
                known.rows += 1;
            } else if spellings.len() < 8 * limits::CLASSES {
                spellings.push(Spelling { text: row.cell(column).to_owned(), rows: 1, line: row.line });
            } else {
                break;
            }
        }
        Self(spellings)
    }

    /// Infers the task from the labels, and fails if they are ambiguous. `name` is their column's name.
    pub fn task(&self, name: &str) -> Result<Task> {
        let texts = || self.0.iter().map(|spelling| &*spelling.text);
        let mut values: Vec<f64> = texts().filter_map(number).filter(|x| x.is_finite()).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        let count = values.len();
        let has_fraction = values.iter().any(|x| x.fract() != 0.0);
        let seldom_repeat = self.0.len() > 3 && 2 * self.0.len() >= self.rows();
        if has_fraction && count > 2 {
            return Ok(Task::Regression);
        }
        if count > 3 && !texts().any(is_code) {
            let first = values[0];
            let last = values[count - 1];
            let span = last - first + 1.0;
            let is_numbering = span == count as f64 && (first == 0.0 || first == 1.0);
            // Codes are scattered too, but each has many rows.
            let has_rare_value = self.0.iter().any(|spelling| spelling.rows == 1);
            let is_scattered = seldom_repeat || count >= 10 && span >= 2.0 * count as f64 && has_rare_value;
            if count > limits::CLASSES || !is_numbering && is_scattered {
                return Ok(Task::Regression);
            }
            require!(
                is_numbering && !seldom_repeat,
                "the label `{name}` has {count} whole numbers from {first} to {last}, which could be classes or a quantity; say which with --set data.task=classification or --set data.task=regression"
            );
            return Ok(Task::Classification);
        }
        let is_amount =
            |text: &&str| number(text).is_none() && number(&text.replace(['$', '€', '£', '¥', '%', ' '], "")).is_some();
        let amount = if texts().filter(is_amount).count() > 3 { texts().find(is_amount) } else { None };
        require!(
            amount.is_none() && !(seldom_repeat && self.0.len() <= limits::CLASSES),
            "the label `{name}` has {} different values, such as `{}`, which do not look like classes. Write a quantity as a plain number; if they are classes, say --set data.task=classification; {HINT}",
            self.0.len(),
            amount.unwrap_or(&self.0[0].text)
        );
        Ok(Task::Classification)
    }

    fn refuse_unreadable(&self, known: &[String]) -> Result<()> {
        let has_plus = self.0.iter().any(|spelling| spelling.text == "+");
        for Spelling { text, line, .. } in &self.0 {
            let is_class = find(known, text).is_some() || is_among(text, "none") || text == "-" && has_plus;
            require!(
                is_class || !is_missing(text),
                "line {line}: the label is missing; fill it in, leave out all such rows with --set data.missing=drop or, {HINT}"
            );
            // All invalid characters decode to the same replacement character, so labels that differ only in them would
            // be merged.
            require!(
                !text.contains(char::REPLACEMENT_CHARACTER),
                "line {line}: the label `{text}` has letters that are not UTF-8; save it as UTF-8"
            );
        }
        Ok(())
    }

    fn commonest_first(&self) -> Vec<&Spelling> {
        let mut spellings: Vec<&Spelling> = self.0.iter().collect();
        spellings.sort_by_key(|spelling| Reverse(spelling.rows));
        spellings
    }

    /// Groups the spellings into classes.
    fn spellings(&self) -> ClassSpellings<'_> {
        let mut usual = Vec::<&Spelling>::new();
        let mut conflicts = Vec::new();
        for spelling in self.commonest_first() {
            match usual.iter().find(|other| normalized(&other.text) == normalized(&spelling.text)) {
                Some(other) if is_spelling_variant(spelling, other) => (),
                Some(&other) => conflicts.push([other, spelling]),
                None => usual.push(spelling),
            }
        }
        ClassSpellings { usual, conflicts }
    }

    pub fn rows(&self) -> usize {
        self.0.iter().map(|spelling| spelling.rows).sum()
    }

    /// The values as a feature's categories, in order. Any two different texts are different categories.
    pub fn categories(&self) -> Vec<String> {
        in_order(self.commonest_first().iter().map(|spelling| spelling.text.clone()).collect())
    }

    pub fn likely_typo(&self) -> Option<&Spelling> {
        likely_typo(&self.commonest_first())
    }

    /// The classes in order, each under its commonest spelling.
    pub fn classes(&self) -> Result<Vec<String>> {
        self.refuse_unreadable(&[])?;
        let ClassSpellings { usual, conflicts } = self.spellings();
        if let Some(Spelling { text, line, .. }) = usual.get(limits::CLASSES) {
            return Err(input!(
                "line {line}: the label `{text}` is one more than the limit of {} classes; write a quantity as a plain number or, {HINT}",
                limits::CLASSES
            ));
        }
        let classes = in_order(usual.iter().map(|spelling| spelling.name()).collect());
        let flag = |names: &[String]| Advice::set("data.classes", &list::written(names));
        if let Some(Spelling { text, line, .. }) = likely_typo(&usual) {
            let flag = flag(&classes);
            return Err(input!(
                advice: [flag];
                "line {line} alone has the label `{text}`; correct it or, if it is a class, say {flag}"
            ));
        }
        let Some([one, other]) = conflicts.first() else { return Ok(classes) };
        let apart = in_order(
            classes.iter().cloned().chain(conflicts.iter().map(|[_, conflict]| conflict.text.clone())).collect(),
        );
        let [apart, merged] = [flag(&apart), flag(&classes)];
        Err(input!(
            advice: [apart, merged];
            "the labels `{}` ({} rows) and `{}` ({} rows) may be two classes or one; keep them apart with {apart}, or merge them with {merged}",
            one.text,
            one.rows,
            other.text,
            other.rows
        ))
    }

    /// Each spelling's index among the `classes`.
    pub fn numbered(&self, classes: &[String]) -> Result<HashMap<String, u8>> {
        self.refuse_unreadable(classes)?;
        let place = |Spelling { text, line, .. }: &Spelling| {
            let unknown = || input!("line {line} has the class `{text}`, which is not one of {}", classes.join(", "));
            Ok((text.clone(), find(classes, text).ok_or_else(unknown)? as u8))
        };
        self.0.iter().map(place).collect()
    }

    /// Each spelling that is merged with another, and that other. Plain numbers are not counted.
    pub fn merged(&self, classes: &[String]) -> Vec<[String; 2]> {
        let others = self.0.iter().map(|spelling| &spelling.text).filter(|text| !classes.contains(text));
        let words = others.filter(|text| number(text).is_none() || is_code(text));
        words.filter_map(|text| Some([text.clone(), classes[find(classes, text)?].clone()])).collect()
    }
}

/// A value with a single row, if it is likely a typing error: the others are all common, or one differs from
/// it only in case.
fn likely_typo<'a>(commonest_first: &[&'a Spelling]) -> Option<&'a Spelling> {
    let (common, singletons) = commonest_first.split_at(commonest_first.partition_point(|spelling| spelling.rows > 1));
    let all_are_common = matches!(common, [_, .., Spelling { rows: 5.., .. }]);
    let is_misspelt =
        |rare: &Spelling| common.iter().any(|other| other.text.to_lowercase() == rare.text.to_lowercase());
    singletons.iter().find(|rare| all_are_common || is_misspelt(rare)).copied()
}

/// Whether a `rare` spelling certainly means the same as the `usual` one.
fn is_spelling_variant(rare: &Spelling, usual: &Spelling) -> bool {
    if number(&rare.text).is_some() {
        return !is_code(&rare.text) && !is_code(&usual.text);
    }
    rare.rows <= (usual.rows / 10).max(1) || is_among(&rare.text, "yes no true false")
}

/// By rising value, or else by the alphabet in any case, with `+` last. The quote in `5"` only breaks a tie.
fn in_order(mut names: Vec<String>) -> Vec<String> {
    let bare = |name: &String| name.trim_matches(QUOTES).trim().to_lowercase();
    names.sort_by_key(|name| (name == "+", bare(name), name.to_lowercase()));
    if names.iter().all(|name| number(&bare(name)).is_some()) {
        names.sort_by(|a, b| number(&bare(a)).unwrap_or(0.0).total_cmp(&number(&bare(b)).unwrap_or(0.0)));
    }
    names
}
