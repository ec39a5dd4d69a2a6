//! A table's labels as classes.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::lines::{QUOTES, is_missing, number};
use crate::error::{Result, input, require};
use crate::input::points::RawData;
use crate::limits;

pub const HINT: &str = "if the label is another column, name it with --set data.label=NAME";

/// What is the same for labels that are the same number, or the same word in any case.
fn merged(label: &str) -> String {
    number(label).map_or_else(|| label.to_lowercase(), |value| (value + 0.0).to_string())
}

/// The class that is spelled as this label, or else the only one that it can be merged with.
pub fn find(classes: &[String], label: &str) -> Option<usize> {
    classes.iter().position(|class| class == label).or_else(|| {
        let label = merged(label);
        let mut alike = (0..classes.len()).filter(|&class| merged(&classes[class]) == label);
        alike.next().filter(|_| alike.next().is_none())
    })
}

/// Gives a built-in source's classes the order and spelling of the `given` ones, if there are any.
pub fn reorder(mut data: RawData, given: &[String]) -> Result<RawData> {
    if !given.is_empty() {
        require!(data.target_names.is_empty(), "data.classes is for classes, and this source is a regression");
        let places: Vec<usize> = data.classes.iter().filter_map(|class| find(given, class)).collect();
        require!(
            places.len() == data.classes.len() && places.len() == given.len(),
            "data.classes must list this source's classes, in any order: {}",
            data.classes.join(",")
        );
        data.labels.iter_mut().for_each(|label| *label = places[usize::from(*label)] as u8);
        data.classes = given.to_vec();
    }
    Ok(data)
}

/// Whether the numbers among these labels are too many or too fine to be classes. It reads no further than it must.
pub fn are_measurements(labels: impl Iterator<Item = impl AsRef<str>>) -> bool {
    let (mut seen, mut has_fraction) = (HashSet::new(), false);
    labels.filter_map(|label| number(label.as_ref())).any(|value| {
        seen.insert((value + 0.0).to_bits());
        has_fraction |= value.fract() != 0.0;
        seen.len() > if has_fraction { 2 } else { limits::CLASSES }
    })
}

/// One way of writing a label.
struct Spelling {
    class: usize,
    rows: usize,
    /// Where it was first met.
    line: u64,
}

pub struct Classes {
    /// As given, or else in the order met.
    names: Vec<String>,
    /// What gave them, if anything did.
    source: Option<&'static str>,
    spellings: HashMap<String, Spelling>,
}

impl Classes {
    /// With no `names`, the classes are found from the labels.
    pub fn given(names: &[String], source: &'static str) -> Self {
        Self { names: names.to_vec(), source: (!names.is_empty()).then_some(source), spellings: HashMap::new() }
    }

    pub fn index(&mut self, cell: &str, line: u64) -> Result<u8> {
        if let Some(spelling) = self.spellings.get_mut(cell) {
            spelling.rows += 1;
            return Ok(spelling.class as u8);
        }
        let class = find(&self.names, cell).map_or_else(|| self.add(cell, line), Ok)?;
        self.spellings.insert(cell.to_owned(), Spelling { class, rows: 1, line });
        Ok(class as u8)
    }

    fn add(&mut self, cell: &str, line: u64) -> Result<usize> {
        let name = merged(cell);
        require!(!is_missing(cell) || ["none", "-"].contains(&&*name), "{}", missing(line));
        if let Some(source) = self.source {
            let several = self.names.iter().any(|class| merged(class) == name);
            let fault = if several { "spells in more than one other way" } else { "lacks" };
            return Err(input!(
                "line {line} has the class `{cell}`, which {source} {fault} ({})",
                self.names.join(", ")
            ));
        }
        require!(
            self.names.len() < limits::CLASSES,
            "line {line}: the label `{cell}` is one more than the limit of {} classes; write a measurement as a plain number or, {HINT}",
            limits::CLASSES
        );
        self.names.push(name);
        Ok(self.names.len() - 1)
    }

    /// Gives the labels their final numbers. Returns each class's name and spellings.
    pub fn finish(self, labels: &mut [u8]) -> Result<(Vec<String>, Vec<Vec<String>>)> {
        let order = if self.source.is_some() { (0..self.names.len()).collect() } else { self.order()? };
        labels
            .iter_mut()
            .for_each(|label| *label = order.iter().position(|&class| class == usize::from(*label)).unwrap_or(0) as u8);
        let described = |class: usize| {
            let name = &self.names[class];
            let mut met: Vec<_> = self.spellings.iter().filter(|(_, spelling)| spelling.class == class).collect();
            require!(!met.is_empty(), "no row has the class `{name}`; correct it in data.classes, or leave it out");
            met.sort_by_key(|(_, spelling)| (Reverse(spelling.rows), spelling.line));
            let met = met.into_iter().map(|(text, _)| text);
            let spellings = match (self.source, number(name)) {
                (Some(_), _) => [name].into_iter().chain(met.filter(|text| *text != name)).cloned().collect(),
                (None, Some(_)) => vec![name.clone()],
                (None, None) => met.cloned().collect(),
            };
            Ok((name.clone(), spellings))
        };
        order.into_iter().map(described).collect()
    }

    /// By rising value, or else by the alphabet with `+` last. The quote in `5"` only breaks a tie.
    fn order(&self) -> Result<Vec<usize>> {
        let names = &self.names;
        let line =
            |class| self.spellings.values().filter(|met| met.class == class).map(|met| met.line).min().unwrap_or(0);
        if let (Some(dash), None) = (find(names, "-"), find(names, "+")) {
            return Err(input!("{}", missing(line(dash))));
        }
        let is_fraction = |name: &String| number(name).is_some_and(|value| value.fract() != 0.0);
        if let Some(class) = names.iter().position(is_fraction).filter(|_| names.len() > 2) {
            let (line, name) = (line(class), &names[class]);
            return Err(input!("line {line}: the label `{name}` looks like a measurement, not a class; {HINT}"));
        }
        let bare = |class: usize| names[class].trim_matches(QUOTES).trim();
        let mut order: Vec<usize> = (0..names.len()).collect();
        order.sort_by_key(|&class| (names[class] == "+", bare(class), &names[class]));
        if let Some(values) = (0..names.len()).map(|class| number(bare(class))).collect::<Option<Vec<f64>>>() {
            order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        }
        Ok(order)
    }
}

fn missing(line: u64) -> String {
    format!("line {line}: the label is missing; fill it in, remove the row or, {HINT}")
}
