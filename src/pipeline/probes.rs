//! Checks that are made on request: the LLC's calibration, and the test of Lemma 3.3.

use super::Study;
use super::products::{self, CALIBRATION, LEMMA, Product};
use super::stages::train;
use crate::doubt::Doubt;
use crate::error::{Error, Result, require};
use crate::measure::calibration::{self, Calibration};
use crate::measure::lemma::{self, LemmaTest};
use crate::parallel;
use crate::questions::clusters::Clustered;
use crate::report::advice::MORE;
use crate::report::{self, Page};
use crate::store::derived::File;
use crate::store::sheets;

/// The calibration uses so many solutions, spread evenly from the lowest loss to the highest.
const CALIBRATED: usize = 6;

impl Study<'_> {
    pub fn calibrate(&self) -> Result<(Calibration, Page)> {
        let held = self.holdings_with(|held| train::require(self, held, |_| true))?;
        let mut sound = held.sound();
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
        self.deliver_probe(&CALIBRATION, &calibration, &page, Vec::new())?;
        Ok((calibration, page))
    }

    /// Tests so many `members` of each cluster, for `length` epochs of SGD and as many moves of HMC.
    pub fn test_lemma(&self, members: usize, length: usize) -> Result<(Vec<Vec<LemmaTest>>, Page)> {
        let settings = &self.run.settings;
        require!(
            !self.run.is_imported(),
            "imported networks have no SGD settings to carry on with; train here to test the lemma"
        );
        require!(
            settings.sgd.is_plain(),
            "the lemma's D is defined for plain SGD only; train a run without sgd.momentum or Adam"
        );
        let held = self.holdings_with(|held| train::require(self, held, |_| true))?;
        let (experiment, sound) = (held.experiment(self), held.sound());
        let clustered = Clustered::new(&experiment)
            .map_err(|why| Error::Input(report::doubts::of_doubt(&Doubt::NoClusters(why)).finding))?;
        let chosen: Vec<Vec<usize>> =
            (0..settings.cluster.k).map(|c| clustered.members(c).take(members).collect()).collect();
        let tests: Vec<Vec<LemmaTest>> = self.work.timed("lemma", chosen.concat().len() as u64, |tick| {
            let test = |&member: &usize| {
                let test =
                    lemma::test(&*self.engine, &settings.sgd, sound[member].seed(), sound[member].weights(), length);
                tick(1);
                test
            };
            parallel::map(&chosen, |members| parallel::map(members, test))
        });
        let page = report::probes::lemma(
            &tests,
            &settings.sgd,
            &self
                .advisor(&held)
                .at(self.run.path())
                .command(&format!("lemma --members {members} --length {}", MORE * length)),
        );
        self.deliver_probe(&LEMMA, &tests, &page, Vec::new())?;
        Ok((tests, page))
    }

    /// A check's settings do not become the run's, but its files are listed under them.
    pub(super) fn deliver_probe(
        &self,
        product: &Product,
        found: &impl serde::Serialize,
        page: &Page,
        mut files: Vec<File>,
    ) -> Result<()> {
        files.extend(products::draw(page, &[], false, self.work)?);
        files.push((format!("{}.json", product.name), sheets::json(found)));
        self.deliver_under(&self.run.folder.lock()?, &[(product, &files)])
    }
}
