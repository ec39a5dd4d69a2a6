//! Writes a page's files.

use rayon::prelude::*;

use super::Work;
use crate::error::Result;
use crate::figures;
use crate::report::{self, Block, Page};
use crate::run::folder::Folder;

/// Writes a page's figures and tables to their own files and, if `as_report`, the page itself.
pub(super) fn present(folder: &Folder, page: &Page, work: Work, as_report: bool) -> Result<()> {
    let figures: Vec<_> = page.figures().collect();
    let drawn: Vec<String> = work.timed("figures", figures.len() as u64, |tick| {
        let draw = |figure: &&figures::Figure| {
            let svg = figure.svg()?;
            folder.write_figure(&figure.name, &svg, &figure.png()?)?;
            tick(1);
            Ok(svg)
        };
        figures.par_iter().with_max_len(1).map(draw).collect::<Result<_>>()
    })?;
    for block in &page.blocks {
        if let Block::Table(table @ report::Table { file: Some(name), .. }) = block {
            folder.write_table(name, &table.csv(), &table.latex())?;
        }
    }
    if as_report { folder.write_report(&page.html(drawn)?) } else { Ok(()) }
}
