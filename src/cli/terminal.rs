//! Results on standard output, and warnings on standard error.

use std::io::{ErrorKind, Write};
use std::path::Path;

use crate::error::{Error, Result};
use crate::report::{Block, Table, Warning};

/// Prose is wrapped to this many columns.
const WIDTH: usize = 110;

/// A command's result, for people and for `--json`.
#[derive(Default)]
pub struct Output {
    pub blocks: Vec<Block>,
    pub json: serde_json::Value,
    /// What went wrong, where there are results to show all the same.
    pub failure: Option<Error>,
    /// Whether the command leaves a report that is up to date.
    pub is_reported: bool,
}

/// Writes a line to standard error, where a failure has nowhere to be reported.
pub fn tell(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub fn warn(warning: &Warning) {
    tell(&format!("warning: {} [{}]", warning.message, warning.code));
}

pub fn print(output: &Output, as_json: bool) -> Result<()> {
    for block in &output.blocks {
        if let Block::Warnings(warnings) = block {
            warnings.iter().for_each(warn);
        }
    }
    let text = match as_json {
        true => format!("{:#}", output.json),
        false => output.blocks.iter().map(plain).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n"),
    };
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::at(Path::new("standard output"))(error)),
        _ => Ok(()),
    }
}

fn plain(block: &Block) -> String {
    match block {
        Block::Heading(text) | Block::Code(text) => text.clone(),
        Block::Text(text) | Block::Verdict(text) => textwrap::fill(text, WIDTH),
        Block::Answer(answer, reason) => {
            textwrap::fill(&format!("{answer} {reason}"), textwrap::Options::new(WIDTH).subsequent_indent("  "))
        }
        Block::List(items) => {
            let options = textwrap::Options::new(WIDTH).initial_indent("  ").subsequent_indent("     ");
            items.iter().map(|item| textwrap::fill(item, &options)).collect::<Vec<_>>().join("\n")
        }
        Block::Numbers(numbers) => {
            aligned(&numbers.iter().map(|(value, meaning)| vec![value.clone(), meaning.clone()]).collect::<Vec<_>>())
        }
        Block::Table(table) => captioned(table),
        Block::Figure(_) | Block::Explorer(_) | Block::Warnings(_) => String::new(),
    }
}

fn captioned(table: &Table) -> String {
    format!("{}\n{}", textwrap::fill(&table.caption, WIDTH), aligned(&table.grid()))
}

pub fn aligned(lines: &[Vec<String>]) -> String {
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..lines.first().map_or(0, Vec::len)).map(width).collect();
    let line = |cells: &Vec<String>| {
        cells
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("  {cell:width$}"))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}
