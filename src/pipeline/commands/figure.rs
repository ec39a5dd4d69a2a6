//! The command `figure`, which draws one of the paper's figures for print.

use std::path::{Path, PathBuf};

use moonbayes_chart::Format;
use moonbayes_core::error::{Result, input, require};

use super::finish;
use crate::pipeline::{Context, Summarized, open};
use crate::report::for_print::{self, LabelledRun, PaperFigure};
use crate::report::warnings;
use crate::store::exports;

/// In inches: one column of a two-column paper, and both.
const COLUMN: f64 = 3.25;
const PAGE: f64 = 6.75;
const WIDTHS: std::ops::RangeInclusive<f64> = 2.5..=12.0;
/// As many as there are colours for.
const MAX_RUNS: usize = 6;

#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct FigureRequest {
    /// Which figure
    which: PaperFigure,
    /// The runs' folders
    #[cfg_attr(feature = "cli", arg(required = true, value_name = "RUN"))]
    runs: Vec<PathBuf>,
    /// The file to write, ending in .pdf, .svg or .png; an earlier figure there is replaced
    #[cfg_attr(feature = "cli", arg(short, long, value_name = "OUT"))]
    pub output: PathBuf,
    /// What to call each run, in their order; may repeat [default: its folder's name, if there are several]
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME"))]
    label: Vec<String>,
    /// The width at which it will be printed; the text is then 8 points high [default: 3.25 for one panel, else 6.75]
    #[cfg_attr(feature = "cli", arg(long, value_name = "INCHES"))]
    width: Option<f64>,
    /// Replace a file that `figure` did not write
    #[cfg_attr(feature = "cli", arg(long))]
    force: bool,
}

/// Returns the figure's width in inches.
pub fn figure(request: &FigureRequest, context: Context) -> Result<f64> {
    let FigureRequest { which, runs, output, label, width, force } = request;
    let format = format_of(output)?;
    let has_one_panel = *which == PaperFigure::Fig3 || runs.len() == 1;
    let width = width.unwrap_or(if has_one_panel { COLUMN } else { PAGE });
    require!(WIDTHS.contains(&width), "--width is in inches, from {} to {}, not {width}", WIDTHS.start(), WIDTHS.end());
    require!(runs.len() <= MAX_RUNS, "a figure shows at most {MAX_RUNS} runs, not {}", runs.len());
    require!(
        label.is_empty() || label.len() == runs.len(),
        "give one --label for each of the {} runs, not {}",
        runs.len(),
        label.len()
    );
    let labels = if label.is_empty() { default_labels(runs) } else { label.clone() };

    let mut summaries = Vec::new();
    for run in runs {
        let open_run = open::existing(run, &[], context)?;
        exports::check(output, &open_run.run.folder, "figure", exports::matches_checksum, *force)?;
        let Summarized { summary, advisor, .. } = finish::with_cached_results(&open_run)?;
        // The figure leaves the report behind, and with it the warnings.
        warnings::warnings_and_findings(&summary, &advisor).0.iter().for_each(|warning| context.warn(warning));
        summaries.push((summary, advisor));
    }
    let labelled: Vec<LabelledRun> = labels
        .iter()
        .zip(&summaries)
        .map(|(label, (summary, advisor))| LabelledRun { label, summary, advisor })
        .collect();
    exports::write_with_checksum(output, &for_print::figure(*which, &labelled)?.for_print(width, format)?)?;
    Ok(width)
}

fn format_of(file: &Path) -> Result<Format> {
    match file.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("pdf") => Ok(Format::Pdf),
        Some("svg") => Ok(Format::Svg),
        Some("png") => Ok(Format::Png),
        _ => Err(input!("{} must end in .pdf, .svg or .png", file.display())),
    }
}

/// A single run needs none. Several go by their folders' names, and by their places too if two have the same.
fn default_labels(runs: &[PathBuf]) -> Vec<String> {
    let names = Vec::from_iter(runs.iter().map(|run| run.file_name().unwrap_or(run.as_os_str()).to_string_lossy()));
    let label =
        |(index, name): (usize, &std::borrow::Cow<str>)| match names.iter().filter(|other| *other == name).count() {
            _ if runs.len() == 1 => String::new(),
            1 => name.to_string(),
            _ => format!("{name} ({})", index + 1),
        };
    names.iter().enumerate().map(label).collect()
}
