//! Every sentence, table and figure. Results become a page of blocks, which is written as report.html or printed.

mod account;
pub mod advice;
pub mod doubts;
mod figures;
pub mod history;
mod latex;
mod page;
pub mod probes;
mod sections;
pub mod sweep;
mod table;
mod warning;
pub mod wells;

pub use account::{Account, describe, imported};
pub use page::{Block, Page};
pub use table::Table;
pub use warning::Warning;

fn heading(text: &str) -> Block {
    Block::Heading(text.to_owned())
}

fn subheading(text: &str) -> Block {
    Block::Subheading(text.to_owned())
}

fn command(words: impl IntoIterator<Item = String>) -> Block {
    Block::Code(advice::command_line(words))
}
