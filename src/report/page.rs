//! A page of elements, and the files that it becomes.

use askama::Template;
use base64::Engine;

use super::figures::Figure;
use super::{Table, Warning};
use crate::dynamics::Tick;
use crate::error::{Error, Result};
use crate::parallel;
use crate::store::derived::{self, File};

/// Text may mark `code` with backticks.
pub enum Element {
    /// Listed in the table of contents.
    Heading(String),
    Subheading(String),
    /// The table of contents, which stands beside the figure that follows it.
    Contents,
    Text(String),
    Verdict(String),
    /// A question with its answer, and the reason.
    Answer(String, String),
    /// What stands in the way of an answer.
    Problem(String),
    /// The few numbers behind a verdict: each one's value and meaning.
    Numbers(Vec<(String, String)>),
    List(Vec<String>),
    Table(Table),
    Figure(Figure),
    Warnings(Vec<Warning>),
    Code(String),
    /// Text, and the page that it leads to.
    Link(String, String),
    /// The slider's values, as JSON.
    Explorer(String),
}

pub struct Page {
    pub title: String,
    pub elements: Vec<Element>,
}

/// One way to save a figure or a table. The link carries the file, so it works wherever the page is sent.
struct Download {
    label: &'static str,
    name: String,
    link: String,
}

#[derive(Template)]
#[template(path = "page.html")]
struct Html<'a> {
    title: &'a str,
    /// Each heading, after its place among the elements.
    contents: Vec<(usize, &'a str)>,
    /// Each element, with its drawing if it is a figure, and its files.
    elements: Vec<(&'a Element, String, Vec<Download>)>,
}

impl Page {
    pub(super) fn new(title: &str, elements: Vec<Element>) -> Self {
        Self { title: title.to_owned(), elements }
    }

    pub fn figures(&self) -> usize {
        self.elements.iter().filter(|element| matches!(element, Element::Figure(_))).count()
    }

    /// The files of the figures and the tables and, if `as_report`, of the page itself. A picture that is among the `former`
    /// ones is not drawn again. Ticks once for each figure.
    pub fn files(&self, former: &[File], as_report: bool, tick: Tick) -> Result<Vec<File>> {
        let of_element = |element: &Element| -> Result<Vec<File>> {
            Ok(match element {
                Element::Figure(figure) => {
                    let (svg, name) = (figure.svg()?, |kind| derived::plot(&figure.name, kind));
                    let png =
                        figure.png(&svg, former.iter().find(|file| file.0 == name("png")).map(|file| &file.1[..]))?;
                    tick(1);
                    vec![(name("svg"), svg.into()), (name("png"), png), (name("csv"), figure.csv())]
                }
                Element::Table(table) => {
                    vec![
                        (derived::table(table.file, "csv"), table.csv()),
                        (derived::table(table.file, "tex"), table.latex().into()),
                    ]
                }
                _ => Vec::new(),
            })
        };
        let by_element: Vec<Vec<File>> =
            parallel::map(&self.elements, of_element).into_iter().collect::<Result<_>>()?;
        let report = as_report.then(|| self.html(&by_element)).transpose()?;
        Ok(by_element
            .into_iter()
            .flatten()
            .chain(report.map(|html| (derived::REPORT.to_owned(), html.into())))
            .collect())
    }

    fn html(&self, by_element: &[Vec<File>]) -> Result<String> {
        let download = |(path, bytes): &File| {
            let (label, kind) = match path.rsplit('.').next() {
                Some("svg") => ("SVG", "image/svg+xml"),
                Some("png") => ("PNG", "image/png"),
                Some("csv") => ("CSV", "text/csv"),
                _ => ("LaTeX", "application/x-tex"),
            };
            let link = format!("data:{kind};base64,{}", base64::engine::general_purpose::STANDARD.encode(bytes));
            Download { label, name: path.rsplit('/').next().unwrap_or(path).to_owned(), link }
        };
        let drawing = |files: &[File]| {
            files
                .iter()
                .filter(|(path, _)| path.ends_with(".svg"))
                .map(|(_, svg)| String::from_utf8_lossy(svg))
                .collect()
        };
        let elements = self
            .elements
            .iter()
            .zip(by_element)
            .map(|(element, files)| (element, drawing(files), files.iter().map(download).collect()));
        let headings = self.elements.iter().enumerate();
        let contents =
            headings.filter_map(
                |(place, element)| if let Element::Heading(text) = element { Some((place, &**text)) } else { None },
            );
        Html { title: &self.title, contents: contents.collect(), elements: elements.collect() }
            .render()
            .map_err(|error| Error::Failed(format!("cannot write the report: {error}")))
    }
}
