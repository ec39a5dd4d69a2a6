//! The paper's figures for print, from one run or from several.

use moonbayes_chart::{Figure, Panel};
use moonbayes_core::error::{Result, input};
use moonbayes_paper::analysis::mass_comparison::MassComparison;

use super::advice::Advisor;
use super::figures::mass_comparison as figures;
use crate::summary::Summary;

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum PaperFigure {
    /// KL against ξ; several runs share one panel
    Fig3,
    /// The LLCs by cluster; each run has a panel
    Fig4a,
    /// The cluster masses; each run has a panel
    Fig4b,
}

pub struct LabelledRun<'a> {
    /// It is empty for a single run that the user has not labelled.
    pub label: &'a str,
    pub summary: &'a Summary,
    pub advisor: &'a Advisor,
}

impl LabelledRun<'_> {
    fn mass_comparison(&self) -> Result<&MassComparison> {
        let compare = self.advisor.command("compare");
        self.summary.mass_comparison.as_ref().ok_or_else(
            || input!(advice: [compare.clone()]; "a run has no clusters to draw; `{compare}` makes them, or says why it cannot"),
        )
    }

    fn panel(&self, which: PaperFigure) -> Result<Panel> {
        let mass_comparison = self.mass_comparison()?;
        let panel = match which {
            PaperFigure::Fig3 => figures::fig3_panel(mass_comparison),
            PaperFigure::Fig4a => {
                let llc = self.advisor.command("llc");
                let histogram = self.summary.clustered().and_then(|(clusters, _)| clusters.llc_histogram.as_ref());
                let histogram =
                    histogram.ok_or_else(|| input!(advice: [llc.clone()]; "a run has no LLCs to draw; run `{llc}`"))?;
                figures::fig4a_panel(histogram, self.advisor.settings.llc.localization)
            }
            PaperFigure::Fig4b => figures::fig4b_panel(mass_comparison),
        };
        Ok(panel.titled(self.label))
    }
}

pub fn figure(which: PaperFigure, runs: &[LabelledRun]) -> Result<Figure> {
    let panels = if which == PaperFigure::Fig3 && runs.len() > 1 {
        let labelled = runs.iter().map(|run| Ok((run.label, run.mass_comparison()?)));
        vec![figures::fig3_together(&labelled.collect::<Result<Vec<_>>>()?)]
    } else {
        runs.iter().map(|run| run.panel(which)).collect::<Result<_>>()?
    };
    let figure = Figure::new("the figure", "", panels);
    // Runs' LLCs can differ by so much that shared axes would hide a histogram.
    Ok(if which == PaperFigure::Fig4b { figure.with_shared_axes() } else { figure })
}
