//! Checks that are made on request: the LLC's calibration, and the test of Lemma 3.3.

use rayon::prelude::*;

use super::Study;
use super::present::present;
use crate::analysis::Analysis;
use crate::error::{Result, require};
use crate::measure::calibration::{self, Calibration};
use crate::measure::gradient_noise::is_plain;
use crate::measure::lemma::{self, LemmaTest};
use crate::report::{self, Page};

/// The calibration uses so many solutions, spread evenly from the lowest loss to the highest.
const CALIBRATED: usize = 6;

impl Study<'_> {
    pub fn calibrate(&self) -> Result<(Calibration, Page)> {
        let solutions = self.solutions()?;
        self.require_solutions(&solutions, |_| true)?;
        let mut sound = solutions.sound();
        sound.sort_by(|a, b| a.loss.total_cmp(&b.loss));
        let count = CALIBRATED.min(sound.len());
        let centres: Vec<_> = (0..count)
            .map(|i| sound[(2 * i + 1) * sound.len() / (2 * count)])
            .map(|solution| (solution.seed(), solution.weights()))
            .collect();
        let settings = &self.run.settings.llc;
        let total = count as u64 * calibration::ticks(settings);
        let calibration =
            self.work.timed("calibrate", total, |tick| calibration::calibrate(&*self.engine, settings, &centres, tick));
        let page = report::probes::calibration(&calibration, settings);
        self.run.folder.write_json("calibration.json", &calibration)?;
        present(&self.run.folder, &page, self.work, false)?;
        Ok((calibration, page))
    }

    /// Tests so many `members` of each cluster, for `length` epochs of SGD and as many moves of HMC.
    pub fn test_lemma(&self, members: usize, length: usize) -> Result<(Vec<Vec<LemmaTest>>, Page)> {
        let settings = &self.run.settings;
        require!(
            !self.run.imported,
            "imported networks have no SGD settings to carry on with; train here to test the lemma"
        );
        require!(
            is_plain(&settings.sgd),
            "the lemma's D is defined for plain SGD only; train a run without sgd.momentum or Adam"
        );
        let solutions = self.solutions()?;
        self.require_solutions(&solutions, |_| true)?;
        let held = self.holdings(solutions)?;
        let (analysis, sound) = (Analysis::new(self.evidence(&held))?, held.solutions.sound());
        let chosen: Vec<Vec<usize>> =
            (0..settings.cluster.k).map(|c| analysis.members(c).take(members).collect()).collect();
        let tests: Vec<Vec<LemmaTest>> = self.work.timed("lemma", chosen.concat().len() as u64, |tick| {
            let test = |&member: &usize| {
                let test =
                    lemma::test(&*self.engine, &settings.sgd, sound[member].seed(), sound[member].weights(), length);
                tick(1);
                test
            };
            chosen.par_iter().map(|members| members.par_iter().map(test).collect()).collect()
        });
        let page = report::probes::lemma(&tests, settings.sgd.sampling);
        self.run.folder.write_json("lemma.json", &tests)?;
        present(&self.run.folder, &page, self.work, false)?;
        Ok((tests, page))
    }
}
