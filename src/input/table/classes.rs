//! A table's labels as classes.

use super::lines::{is_missing, number};
use crate::error::{Result, input, require};
use crate::limits;

const HINT: &str = "if the label is another column, name it with --set data.label=NAME";

struct Class {
    name: String,
    value: Option<f64>,
    /// Where it was first met.
    line: u64,
}

/// In the order met. Labels are one class if they are the same number, or the same word in any case.
#[derive(Default)]
pub struct Classes(Vec<Class>);

impl Classes {
    pub fn index(&mut self, cell: &str, line: u64) -> Result<u8> {
        let value = number(cell);
        let name = value.map_or_else(|| cell.to_lowercase(), |value| (value + 0.0).to_string());
        if let Some(index) = self.0.iter().position(|class| class.name == name) {
            return Ok(index as u8);
        }
        require!(!is_missing(cell) || ["none", "-"].contains(&&*name), "{}", missing(line));
        require!(!cell.contains('\n'), "line {line}: a quote in the label is never closed");
        require!(
            self.0.len() < limits::CLASSES,
            "line {line}: the label `{cell}` is one more than the limit of {} classes; {HINT}",
            limits::CLASSES
        );
        self.0.push(Class { name, value, line });
        Ok(self.0.len() as u8 - 1)
    }

    /// Numbers the classes by rising value, or else by the alphabet with `+` last. Returns their names.
    pub fn sort(self, labels: &mut [u8]) -> Result<Vec<String>> {
        let named = |name: &str| self.0.iter().find(|class| class.name == name);
        if let (Some(dash), None) = (named("-"), named("+")) {
            return Err(input!("{}", missing(dash.line)));
        }
        if let Some(class) =
            self.0.iter().find(|class| self.0.len() > 2 && class.value.is_some_and(|value| value.fract() != 0.0))
        {
            return Err(input!(
                "line {}: the label `{}` looks like a measurement, not a class; {HINT}",
                class.line,
                class.name
            ));
        }
        let mut order: Vec<usize> = (0..self.0.len()).collect();
        let values: Option<Vec<f64>> = self.0.iter().map(|class| class.value).collect();
        match values {
            Some(values) => order.sort_by(|&a, &b| values[a].total_cmp(&values[b])),
            None => order.sort_by_key(|&class| (self.0[class].name == "+", &self.0[class].name)),
        }
        labels
            .iter_mut()
            .for_each(|label| *label = order.iter().position(|&class| class == usize::from(*label)).unwrap_or(0) as u8);
        Ok(order.into_iter().map(|class| self.0[class].name.clone()).collect())
    }
}

fn missing(line: u64) -> String {
    format!("line {line}: the label is missing; fill it in or remove the row")
}

pub fn require_two(classes: &[String]) -> Result<()> {
    require!(classes.len() >= 2, "has one class only (`{}`); {HINT}", classes.concat());
    Ok(())
}
