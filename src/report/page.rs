//! A page of elements, and the files that it becomes.

use askama::Template;
use base64::Engine;
use moonbayes_core::draft::{self, Saving};
use moonbayes_core::error::{Error, Result};
use moonbayes_core::parallel::{self, Tick};

use super::figures::Figure;
use super::glossary::{self, Term};
use super::prose::Prose;
use super::{Table, Warning};
use crate::store::csv_files;
use crate::store::derived::{self, File};

const MAIN_FIGURES: [&str; 3] = ["fig3", "fig4a", "fig4b"];

/// Text may mark `code` with backticks.
pub enum Element {
    /// Listed in the table of contents.
    Heading(String),
    Subheading(String),
    /// Folds away what follows, up to the next heading or fold. It is listed under its heading.
    Fold(String),
    /// The table of contents, which stands beside the figure that follows it.
    Contents,
    Text(String),
    Verdict(String),
    /// A question with its answer, and the reason.
    Answer(String, String),
    /// What undermines the answers, or stands in their way.
    Problems(Vec<String>),
    /// The few numbers behind a verdict: each one's value and meaning.
    Numbers(Vec<(String, String)>),
    List(Vec<String>),
    Table(Table),
    /// A table too long to show: only its caption, and a link to its CSV.
    Download(Table),
    Figure(Figure),
    Warnings(Vec<Warning>),
    Code(String),
    /// Text, and the page that it leads to.
    Link(String, String),
    /// The slider's values, as JSON and as a table.
    Explorer(String, Table),
    /// Another page's elements, as [`Layout::Part`] wrote them.
    Part(String),
}

/// What a page's elements are written into, beside the files of its figures and tables.
pub enum Layout {
    /// report.html, which carries them all, and so can be sent by itself.
    Report,
    /// report.html, which only links to them. A sweep has many such pages, so only the [`MAIN_FIGURES`] get a PNG.
    LinkedReport,
    /// This file, for a report to take in later.
    Part(String),
}

pub struct Page {
    pub title: String,
    pub elements: Vec<Element>,
}

/// One way to save a figure or a table. An SVG that is on the page already has no link, and page.js makes one.
struct Download {
    label: &'static str,
    name: String,
    link: Option<String>,
}

/// An element, ready to be written.
struct Placed<'a> {
    element: &'a Element,
    /// A figure's SVG, or the tag that shows its file.
    svg: String,
    downloads: Vec<Download>,
    /// Whether an open fold ends before it.
    unfolds: bool,
}

#[derive(Template)]
#[template(path = "elements.html")]
struct Elements<'a> {
    elements: Vec<Placed<'a>>,
    ends_folded: bool,
    /// Each heading, with the sections under it.
    contents: Vec<(&'a str, Vec<&'a str>)>,
    prose: Prose,
}

#[derive(Template)]
#[template(path = "page.html")]
struct Whole<'a> {
    title: &'a str,
    body: &'a str,
    glossary: Vec<&'static Term>,
    is_linked: bool,
}

impl Page {
    pub(super) fn new(title: &str, elements: Vec<Element>) -> Self {
        Self { title: title.to_owned(), elements }
    }

    pub fn figures(&self) -> usize {
        self.elements.iter().filter(|element| matches!(element, Element::Figure(_))).count()
    }

    /// The files of the figures and the tables and of the page itself. A picture that is among the `former`
    /// ones is not drawn again. Ticks once for each figure.
    pub fn files(&self, former: &[File], layout: Layout, tick: Tick) -> Result<Vec<File>> {
        let is_linked = matches!(layout, Layout::LinkedReport);
        let element_files = |element: &Element| -> Result<Vec<File>> {
            Ok(match element {
                Element::Figure(_) if draft::makes(Saving::NoFigures) => Vec::new(),
                Element::Figure(figure) => {
                    let svg = figure.svg()?;
                    let name = |kind| derived::plot(&figure.name, kind);
                    let mut png = None;
                    if !is_linked || MAIN_FIGURES.contains(&&*figure.name) {
                        let former = former.iter().find(|file| file.0 == name("png")).map(|file| &file.1[..]);
                        png = Some((name("png"), figure.png(&svg, former)?));
                    }
                    tick(1);
                    let csv = csv_files::csv(figure.rows(csv_files::number, csv_files::text));
                    [(name("svg"), svg.into())].into_iter().chain(png).chain([(name("csv"), csv)]).collect()
                }
                Element::Explorer(_, table) | Element::Download(table) => {
                    vec![(derived::table(table.file, "csv"), table.csv())]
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
            parallel::map(&self.elements, element_files).into_iter().collect::<Result<_>>()?;
        let unwritten = |error| Error::Failed(format!("cannot write the report: {error}"));
        let body = self.arranged(&by_element, is_linked).render().map_err(unwritten)?;
        let (name, html) = match layout {
            Layout::Part(name) => (name, body),
            Layout::Report | Layout::LinkedReport => (
                derived::REPORT.to_owned(),
                Whole { title: &self.title, glossary: glossary::used_in(&body), body: &body, is_linked }
                    .render()
                    .map_err(unwritten)?,
            ),
        };
        Ok(by_element.into_iter().flatten().chain([(name, html.into())]).collect())
    }

    fn arranged(&self, by_element: &[Vec<File>], is_linked: bool) -> Elements<'_> {
        let download = |(path, bytes): &File| {
            let (label, kind) = match path.rsplit('.').next() {
                Some("svg") => ("SVG", None),
                Some("png") => ("PNG", Some("image/png")),
                Some("csv") => ("CSV", Some("text/csv")),
                _ => ("LaTeX", Some("application/x-tex")),
            };
            let carried =
                |kind| format!("data:{kind};base64,{}", base64::engine::general_purpose::STANDARD.encode(bytes));
            let link = if is_linked { Some(path.clone()) } else { kind.map(carried) };
            // A figure and a table may have one name.
            Download { label, name: path.replace('/', "_"), link }
        };
        let drawing = |files: &[File]| {
            files
                .iter()
                .filter(|(path, _)| path.ends_with(".svg"))
                .map(|(path, svg)| {
                    if is_linked {
                        format!("<img src=\"{path}\" alt=\"\">").into()
                    } else {
                        String::from_utf8_lossy(svg)
                    }
                })
                .collect()
        };
        let mut page =
            Elements { elements: Vec::new(), ends_folded: false, contents: Vec::new(), prose: Prose::default() };
        for (element, files) in self.elements.iter().zip(by_element) {
            let was_folded = page.ends_folded;
            match element {
                Element::Heading(text) => page.contents.push((text, Vec::new())),
                Element::Subheading(text) | Element::Fold(text) => {
                    page.contents.last_mut().into_iter().for_each(|(_, parts)| parts.push(text))
                }
                _ => (),
            }
            let begins = matches!(element, Element::Heading(_) | Element::Subheading(_) | Element::Fold(_));
            page.ends_folded = matches!(element, Element::Fold(_)) || was_folded && !begins;
            page.elements.push(Placed {
                element,
                svg: drawing(files),
                downloads: files.iter().map(download).collect(),
                unfolds: was_folded && begins,
            });
        }
        page
    }
}
