//! Sentences as HTML: escaped, with their code marked and their terms linked to the glossary.

use std::cell::RefCell;

use askama::filters::{Html, escape};

use super::glossary::{TERMS, Term, anchor};

/// A term is linked where a section first uses it.
#[derive(Default)]
pub struct Prose {
    linked: RefCell<Vec<&'static str>>,
}

fn escaped(text: &str) -> String {
    escape(text, Html).map(|safe| safe.to_string()).unwrap_or_default()
}

/// Where the text has this phrase as whole words, in the singular or the plural, capitalised or not.
fn find(text: &str, phrase: &str) -> Option<(usize, usize)> {
    let lowered = text.to_ascii_lowercase();
    let indices = lowered
        .match_indices(&phrase.to_ascii_lowercase())
        .map(|(start, _)| (start, start + phrase.len()))
        .collect::<Vec<_>>();
    let whole = |&(start, end): &(usize, usize)| {
        let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
        !text[..start].ends_with(is_letter) && !text[end..].starts_with(is_letter)
    };
    indices.into_iter().map(|(start, end)| (start, end + usize::from(text[end..].starts_with('s')))).find(whole)
}

impl Prose {
    pub fn anchor(&self, title: &str) -> String {
        anchor(title)
    }

    /// Begins a section, and returns its anchor.
    pub fn section(&self, title: &str) -> String {
        self.linked.take();
        anchor(title)
    }

    /// Text that marks its `code` with backticks.
    pub fn marked(&self, text: &str) -> String {
        let parts = text.split('`').collect::<Vec<_>>();
        let mut html = String::new();
        for (index, part) in parts.iter().enumerate() {
            html += &match index % 2 {
                1 => format!("<code>{}</code>", escaped(part)),
                // A full stop after the folder `.` would read as its parent.
                _ if index > 0 && parts[index - 1].ends_with(" .") => {
                    self.plain(part.strip_prefix('.').unwrap_or(part))
                }
                _ => self.plain(part),
            };
        }
        html
    }

    pub fn plain(&self, text: &str) -> String {
        let fresh = TERMS.iter().filter(|term| !self.linked.borrow().contains(&term.name));
        let found =
            fresh.flat_map(|term| term.phrases(text).filter_map(move |phrase| Some((find(text, phrase)?, term))));
        let first: Option<(_, &Term)> = found.min_by_key(|&((start, end), _)| (start, usize::MAX - end));
        let Some(((start, end), term)) = first else { return escaped(text) };
        self.linked.borrow_mut().push(term.name);
        let link = format!(
            "<a class=\"term\" href=\"#{}\" title=\"{}\">{}</a>",
            term.anchor(),
            escaped(term.meaning),
            escaped(&text[start..end])
        );
        escaped(&text[..start]) + &link + &self.plain(&text[end..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_is_linked_once_and_never_inside_a_word_or_code() {
        let html = Prose::default().marked("<b> twinning `twin` Twins, twin. Run `moonbayes study .`.");
        assert_eq!(html.matches("<a ").count(), 1, "{html}");
        assert!(html.contains(">Twins</a>") && !html.contains("<b>") && html.ends_with("study .</code>"), "{html}");
    }

    #[test]
    fn a_word_is_linked_only_where_it_has_the_terms_meaning() {
        let links = |text: &str| {
            let html = Prose::default().plain(text);
            Vec::from_iter(crate::report::glossary::used_in(&html).iter().map(|term| term.name))
        };
        assert_eq!(links("KS is its Kolmogorov–Smirnov distance; so is the KS distance"), ["KS"]);
        assert_eq!(links("Each basin's mass"), ["basin"]);
        assert_eq!([links("distance"), links("an energy distance")], [["distance"]; 2]);
        assert!(links("3 features (balance, control, floor), and the effective sample size").is_empty());
    }
}
