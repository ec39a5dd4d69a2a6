//! Results as a page of text, tables and figures, which becomes report.html or is printed in the terminal.

mod explorer;
pub mod probes;
pub mod study;
pub mod sweep;
mod table;
mod tables;
pub mod wells;

use askama::Template;

use crate::error::{Error, Result};
use crate::figures::Figure;
use crate::warning::Warning;
pub use table::Table;

/// Text may mark `code` with backticks.
pub enum Block {
    Heading(String),
    Text(String),
    Verdict(String),
    /// The few numbers behind a verdict: each one's value and meaning.
    Numbers(Vec<(String, String)>),
    List(Vec<String>),
    Table(Table),
    Figure(Figure),
    Warnings(Vec<Warning>),
    Code(String),
    /// The slider's values, as JSON.
    Explorer(String),
}

fn heading(text: &str) -> Block {
    Block::Heading(text.to_owned())
}

/// A command line that a POSIX shell reads back as these words.
fn command(words: impl IntoIterator<Item = String>) -> Block {
    let quote = |word: String| {
        let plain = word.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_=.,/".contains(letter));
        if plain { word } else { shlex::try_quote(&word).unwrap_or_default().into_owned() }
    };
    Block::Code(format!("moonbayes {}", words.into_iter().map(quote).collect::<Vec<_>>().join(" ")))
}

pub struct Page {
    pub title: String,
    pub blocks: Vec<Block>,
}

#[derive(Template)]
#[template(path = "page.html")]
struct Html<'a> {
    title: &'a str,
    /// Each block, with its drawing if it is a figure.
    blocks: Vec<(&'a Block, String)>,
}

impl Page {
    fn new(title: &str, blocks: Vec<Block>) -> Self {
        Self { title: title.to_owned(), blocks }
    }

    pub fn figures(&self) -> impl Iterator<Item = &Figure> {
        self.blocks.iter().filter_map(|block| if let Block::Figure(figure) = block { Some(figure) } else { None })
    }

    /// `svgs` has the drawing of each of [`Self::figures`].
    pub fn html(&self, svgs: Vec<String>) -> Result<String> {
        let mut svgs = svgs.into_iter();
        let mut drawing =
            |block: &Block| matches!(block, Block::Figure(_)).then(|| svgs.next()).flatten().unwrap_or_default();
        let blocks = self.blocks.iter().map(|block| (block, drawing(block))).collect();
        Html { title: &self.title, blocks }
            .render()
            .map_err(|error| Error::Failed(format!("cannot write the report: {error}")))
    }
}
