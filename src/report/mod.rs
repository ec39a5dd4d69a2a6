//! Every sentence, table and figure. Results become a page of text, tables and figures,
//! which is written as report.html or printed in the terminal.

mod account;
pub mod advice;
pub mod doubts;
mod figures;
pub mod history;
pub mod probes;
mod sections;
pub mod sweep;
mod table;
mod warning;
pub mod wells;

use askama::Template;
use rayon::prelude::*;

use crate::dynamics::Tick;
use crate::error::{Error, Result};
use crate::store::derived::{self, File};
pub use account::{Account, describe, imported};
use figures::Figure;
pub use table::Table;
pub use warning::Warning;

/// Text may mark `code` with backticks.
pub enum Block {
    Heading(String),
    Text(String),
    Verdict(String),
    /// A question with its answer, and the reason.
    Answer(String, String),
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

fn command(words: impl IntoIterator<Item = String>) -> Block {
    Block::Code(advice::command_line(words))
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

    /// The files of the figures and the tables and, if `as_report`, of the page itself. Ticks once for each figure.
    pub fn files(&self, as_report: bool, tick: Tick) -> Result<Vec<File>> {
        let draw = |figure: &&Figure| Ok((figure.svg()?, figure.png().inspect(|_| tick(1))?));
        let figures: Vec<_> = self.figures().collect();
        let (svgs, pngs): (Vec<String>, Vec<_>) =
            figures.par_iter().with_max_len(1).map(draw).collect::<Result<_>>()?;
        let mut files = Vec::new();
        for ((figure, svg), png) in figures.iter().zip(&svgs).zip(pngs) {
            files.extend([
                (derived::plot(&figure.name, "svg"), svg.clone().into()),
                (derived::plot(&figure.name, "png"), png),
            ]);
        }
        for block in &self.blocks {
            if let Block::Table(table @ Table { file: Some(name), .. }) = block {
                files.extend([
                    (derived::table(name, "csv"), table.csv()),
                    (derived::table(name, "tex"), table.latex().into()),
                ]);
            }
        }
        if as_report {
            files.push((derived::REPORT.to_owned(), self.html(svgs)?.into()));
        }
        Ok(files)
    }

    /// `svgs` has the drawing of each of [`Self::figures`].
    fn html(&self, svgs: Vec<String>) -> Result<String> {
        let mut svgs = svgs.into_iter();
        let mut drawing =
            |block: &Block| matches!(block, Block::Figure(_)).then(|| svgs.next()).flatten().unwrap_or_default();
        let blocks = self.blocks.iter().map(|block| (block, drawing(block))).collect();
        Html { title: &self.title, blocks }
            .render()
            .map_err(|error| Error::Failed(format!("cannot write the report: {error}")))
    }
}
