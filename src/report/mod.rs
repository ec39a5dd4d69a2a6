//! Every sentence, table and figure. Results become a page of elements, which is written as report.html or printed.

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
pub use page::{Element, Page};
pub use table::Table;
pub use warning::Warning;

fn heading(text: &str) -> Element {
    Element::Heading(text.to_owned())
}

fn subheading(text: &str) -> Element {
    Element::Subheading(text.to_owned())
}

fn command(words: impl IntoIterator<Item = String>) -> Element {
    Element::Code(advice::command_line(words))
}
