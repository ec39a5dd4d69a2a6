//! The last stage: the comparison, and the figures, tables and report that show it.

use super::holdings::{Holdings, Stage};
use super::present::present;
use super::{Outcome, Study};
use crate::analysis::{self, Analysis, Comparison};
use crate::error::Result;
use crate::figures;
use crate::measure::calibration::{Check, exact_settings};
use crate::measure::llc::LlcSampler;
use crate::measure::solution::Solution;
use crate::report;

/// So many members of each cluster have their LLC checked against HMC.
const CHECKED: usize = 4;

impl Study<'_> {
    /// Compares what the run holds. With `strict`, a stage that has not run is an error and not just a warning.
    pub fn compare(&self, solutions: Stage<Solution>, strict: bool) -> Result<Outcome> {
        self.require_solutions(&solutions, |_| true)?;
        let held = self.holdings(solutions)?;
        held.check(strict)?;
        let origin = self.comparison_origin(&held);
        let comparison = match self.run.comparison(&origin) {
            Some(comparison) => comparison,
            None => self.analyse(&held)?,
        };
        // Only now is it known that the settings, k among them, suit these solutions.
        self.run.save()?;
        self.run.save_comparison(&origin, &comparison)?;
        let page = |summary| report::study::page(summary, &comparison, &self.run.settings, &self.run.data.description);
        let outcome = self.write_sheets(&held, Some(comparison.clone()))?;
        drop(held);
        let page = page(&outcome.summary);
        for name in figures::OF_A_STUDY.iter().filter(|name| page.figures().all(|figure| figure.name != **name)) {
            self.run.folder.remove_figure(name)?;
        }
        present(&self.run.folder, &page, self.work, true)?;
        Ok(outcome)
    }

    fn analyse(&self, held: &Holdings) -> Result<Comparison> {
        let analysis = Analysis::new(self.evidence(held))?;
        let checks = self.check_llcs(&analysis, held)?;
        Ok(self.work.timed("compare", analysis::TICKS, |tick| analysis.compare(&checks, tick)))
    }

    fn check_llcs(&self, analysis: &Analysis, held: &Holdings) -> Result<Vec<Check>> {
        let settings = &self.run.settings;
        if held.llcs.items.is_empty() || settings.llc.sampler == LlcSampler::Hmc {
            return Ok(Vec::new());
        }
        let seeds = held.solutions.sound_seeds();
        let chosen: Vec<Vec<u64>> = (0..settings.cluster.k)
            .map(|c| analysis.members(c).take(CHECKED).map(|member| seeds[member]).collect())
            .collect();
        let all: crate::seeds::Seeds = chosen.iter().flatten().copied().collect();
        let exact =
            self.estimate_llcs("llc check", &held.solutions, &all, &exact_settings(&settings.llc))?.load()?.items;
        let check = |seeds: &Vec<u64>| {
            let (quick, exact): (Vec<_>, Vec<_>) =
                seeds.iter().map(|seed| (&held.llcs.items[seed], &exact[seed])).unzip();
            Check::of(&quick, &exact)
        };
        Ok(chosen.iter().map(check).collect())
    }
}
