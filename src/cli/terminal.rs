//! Results on standard output, and warnings on standard error.

use std::io::{ErrorKind, Write};
use std::path::Path;

use unicode_width::UnicodeWidthStr;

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
        false => joined(&output.blocks),
    };
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::at(Path::new("standard output"))(error)),
        _ => Ok(()),
    }
}

/// A blank line parts the blocks, but for answers and commands in a row and a table from the sentences about it.
fn joined(blocks: &[Block]) -> String {
    let (mut text, mut before) = (String::new(), None);
    for (block, shown) in blocks.iter().map(|block| (block, plain(block))).filter(|(_, shown)| !shown.is_empty()) {
        text += match (before.replace(block), block) {
            (None, _) => "",
            (Some(Block::Answer(..)), Block::Answer(..)) | (Some(Block::Code(_)), Block::Code(_)) => "\n",
            (Some(Block::Table(table)), _) | (_, Block::Table(table)) if table.caption.is_empty() => "\n",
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

fn plain(block: &Block) -> String {
    match block {
        Block::Heading(text) | Block::Subheading(text) | Block::Code(text) => text.clone(),
        Block::Text(text) | Block::Verdict(text) | Block::Problem(text) => wrapped(text, ["", ""]),
        Block::Answer(answer, reason) => wrapped(&format!("{answer} {reason}"), ["", "  "]),
        Block::List(items) => items.iter().map(|item| wrapped(item, ["  ", "     "])).collect::<Vec<_>>().join("\n"),
        Block::Numbers(numbers) => {
            aligned(&numbers.iter().map(|(value, meaning)| vec![value.clone(), meaning.clone()]).collect::<Vec<_>>())
        }
        Block::Table(table) => captioned(table),
        Block::Figure(_) | Block::Explorer(_) | Block::Warnings(_) | Block::Contents | Block::Link(..) => String::new(),
    }
}

fn captioned(table: &Table) -> String {
    format!("{}\n{}", wrapped(&table.caption, ["", ""]), aligned(&table.grid())).trim_start_matches('\n').to_owned()
}

pub fn aligned(lines: &[Vec<String>]) -> String {
    let width = |column: usize| lines.iter().map(|line| line[column].width()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..lines.first().map_or(0, Vec::len)).map(width).collect();
    let line = |cells: &Vec<String>| {
        cells
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("  {cell}{}", " ".repeat(width - cell.width())))
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}
