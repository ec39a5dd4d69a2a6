//! Results on standard output, and warnings on standard error.

use std::cmp::Reverse;
use std::io::{ErrorKind, Write};
use std::path::Path;

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Error, Result};

use crate::report::{Element, Table, Warning};

/// Prose is wrapped to this many columns.
const WIDTH: usize = 120;

/// A command's result, for people and for `--json`.
#[derive(Default)]
pub struct Output {
    pub elements: Vec<Element>,
    pub json: serde_json::Value,
    /// What went wrong, where there are results to show all the same.
    pub failure: Option<Error>,
    /// Whether the command leaves a report that is up to date.
    pub is_reported: bool,
}

/// Escapes control characters, so that a name from a user's file cannot control the terminal. The escape is JSON's, so
/// JSON output keeps its meaning.
fn escape_control_characters(text: &str) -> String {
    let needs_escape = |letter: char| letter.is_control() && !"\n\t".contains(letter);
    text.chars()
        .map(|letter| if needs_escape(letter) { format!("\\u{:04x}", letter as u32) } else { letter.into() })
        .collect()
}

/// Writes a line to standard error, where a failure has nowhere to be reported.
pub fn print_stderr(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", escape_control_characters(line));
}

/// The Python package asks for the error as JSON, so that it can write the advice as Python.
pub fn print_error(error: &Error) {
    let message = error.to_string();
    let mut advice: Vec<(String, &Advice)> = error.advice().iter().map(|one| (one.to_string(), one)).collect();
    advice.retain(|(text, _)| !text.is_empty() && message.contains(text));
    // The longest goes first, since another may be a part of it.
    advice.sort_by_key(|(text, _)| Reverse(text.len()));
    debug_assert!(
        !error.is_input()
            || !advice.iter().fold(message.clone(), |rest, (text, _)| rest.replace(text, "")).contains("--set "),
        "this advice is not also data: {message}"
    );
    if std::env::var_os("MOONBAYES_JSON_ERRORS").is_some() {
        let advice: Vec<&Advice> = advice.into_iter().map(|(_, one)| one).collect();
        print_stderr(&format!("error: {}", serde_json::json!({ "message": message, "advice": advice })));
    } else {
        print_stderr(&format!("error: {message}"));
    }
}

pub fn warn(warning: &Warning) {
    print_stderr(&format!("warning: {} [{}]", warning.message, warning.code));
}

pub fn print(output: &Output, as_json: bool) -> Result<()> {
    for element in &output.elements {
        if let Element::Warnings(warnings) = element {
            warnings.iter().for_each(warn);
        }
    }
    let text = if as_json { format!("{:#}", output.json) } else { joined(&output.elements) };
    match writeln!(std::io::stdout(), "{}", escape_control_characters(&text)) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::at(Path::new("standard output"))(error)),
        _ => Ok(()),
    }
}

/// A blank line separates the elements, except for answers or commands in a row, and sentences after a table or each other.
fn joined(elements: &[Element]) -> String {
    let mut text = String::new();
    let mut before = None;
    for (element, shown) in
        elements.iter().map(|element| (element, plain(element))).filter(|(_, shown)| !shown.is_empty())
    {
        text += match (before.replace(element), element) {
            (None, _) => "",
            (Some(Element::Answer(..)), Element::Answer(..))
            | (Some(Element::Code(_)), Element::Code(_))
            | (Some(Element::Table(_) | Element::Text(_)), Element::Text(_)) => "\n",
            _ => "\n\n",
        };
        text += &shown;
    }
    text
}

/// Wraps prose, but never a command, which has to be pasted whole.
fn wrapped(text: &str, indents: [&str; 2]) -> String {
    let options =
        textwrap::Options::new(WIDTH).initial_indent(indents[0]).subsequent_indent(indents[1]).break_words(false);
    let parts = text
        .split('`')
        .enumerate()
        .map(|(i, part)| if i % 2 == 1 { part.replace(' ', "\u{a0}") } else { part.to_owned() });
    textwrap::fill(&parts.collect::<Vec<_>>().join("`"), options.word_splitter(textwrap::WordSplitter::NoHyphenation))
        .replace('\u{a0}', " ")
}

fn plain(element: &Element) -> String {
    match element {
        Element::Heading(text) | Element::Subheading(text) | Element::Fold(text) | Element::Code(text) => text.clone(),
        Element::Text(text) | Element::Verdict(text) => wrapped(text, ["", ""]),
        Element::Answer(answer, reason) => wrapped(&format!("{answer} {reason}"), ["", "  "]),
        Element::List(items) | Element::Problems(items) => {
            items.iter().map(|item| wrapped(item, ["  ", "     "])).collect::<Vec<_>>().join("\n")
        }
        Element::Numbers(numbers) => {
            aligned(&numbers.iter().map(|(value, meaning)| vec![value.clone(), meaning.clone()]).collect::<Vec<_>>())
        }
        Element::Table(table) => captioned(table),
        Element::Figure(_)
        | Element::Explorer(..)
        | Element::Download(_)
        | Element::Part(_)
        | Element::Warnings(_)
        | Element::Contents
        | Element::Link(..) => String::new(),
    }
}

fn captioned(table: &Table) -> String {
    format!("{}\n{}", wrapped(&table.caption, ["", ""]), aligned(&table.grid())).trim_start_matches('\n').to_owned()
}

pub fn aligned(lines: &[Vec<String>]) -> String {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).add_rows(lines);
    for column in table.column_iter_mut() {
        column.set_padding((2, 0));
    }
    table.trim_fmt()
}
