//! Every sentence, table and figure. Results become a page of elements, which is written as report.html or printed.

pub mod advice;
mod figures;
pub mod for_print;
mod glossary;
pub mod history;
mod json;
mod latex;
pub mod mismatch;
mod notes;
mod page;
pub mod paths;
mod prose;
mod sections;
pub mod splits;
pub mod supplements;
pub mod sweep;
mod table;
pub mod terminal;
pub mod warnings;
pub mod wells;

pub use json::{flattened, json, paired};
pub use notes::{describe, imported, method_added};
pub use page::{Element, Layout, Page};
pub use sections::classifier_test::answer_elements as answers;
pub use sections::opening::problem_in_words;
pub use sections::page;
pub use table::Table;
pub use warnings::Warning;

fn heading(text: &str) -> Element {
    Element::Heading(text.to_owned())
}

fn subheading(text: &str) -> Element {
    Element::Subheading(text.to_owned())
}

fn fold(text: &str) -> Element {
    Element::Fold(text.to_owned())
}

fn command(words: impl IntoIterator<Item = String>) -> Element {
    Element::Code(advice::command_line(words))
}
