//! The last step: putting the questions to what a run holds, and writing the answers.

use super::products::{self, REPORT, SHEETS};
use super::stages::{Results, TRAIN, llc, train};
use super::{Completion, Study};
use crate::doubt::Doubt;
use crate::error::Result;
use crate::measure::calibration::Check;
use crate::measure::llc::LlcSampler;
use crate::questions::clusters::Clustered;
use crate::questions::paper::Paper;
use crate::questions::{self, Analysis, Experiment, Findings};
use crate::report::Account;
use crate::seeds::Seeds;
use crate::store::derived::File;
use crate::store::origin::Origin;
use crate::store::sheets;

/// So many members of each cluster have their LLC checked against HMC.
const CHECKED: usize = 4;
const ANALYSIS: &str = "analysis";
const PAPER: &str = "paper";

impl Study<'_> {
    /// Compares what the run holds. With `strict`, a stage that has not run is an error and not just a warning.
    pub fn compare(&self, strict: bool) -> Result<Completion> {
        self.check_k()?;
        self.report(&self.holdings_with(|held| Self::comparable(held, strict))?)
    }

    fn comparable(held: &Results, strict: bool) -> Result<()> {
        held.tally(&TRAIN).check(true)?;
        held.tallies.iter().try_for_each(|tally| tally.check(strict && !held.sound().is_empty()))
    }

    /// Writes the figures, the tables and the report.
    pub(super) fn report(&self, held: &Results) -> Result<Completion> {
        self.commit()?;
        let account = self.account(held, Some(self.findings(held)?));
        let report = products::draw(&account.page(), self.pictures(), true, self.work)?;
        self.deliver(&[(&SHEETS, &sheets_of(held, &account)), (&REPORT, &report)])?;
        Ok(Completion {
            failure: train::require(self, held, |_| true).err().or_else(|| account.death(self.run.path())),
            account,
        })
    }

    /// After a single stage: rebuilds solutions.csv and summary.json, and renews or removes the report. `doubt`
    /// stands in for those of a comparison, if there is none.
    pub fn publish(mut self, held: Results, doubt: Option<Doubt>) -> Result<Completion> {
        self.commit()?;
        let (folder, mut held) = (self.run.folder.clone(), held);
        let lock = folder.lock()?;
        // Another command may have added seeds meanwhile, and whichever ends last must list them all.
        if let Some(now) = folder.settings()?.filter(|now| now.sgd.seeds != self.run.settings.sgd.seeds) {
            self.run.settings.sgd.seeds = now.sgd.seeds;
            drop(held);
            held = self.holdings()?;
        }
        let (findings, reported) = (self.recall(&held), products::derived(&self.run, &lock).has(REPORT.name));
        if reported != findings.is_some() && Self::comparable(&held, false).is_ok() {
            drop(lock);
            return self.report(&held);
        }
        let mut account = self.account(&held, findings);
        account.doubts.extend(doubt.filter(|_| account.findings.is_none()));
        self.deliver_under(&lock, &[(&SHEETS, &sheets_of(&held, &account))])?;
        if account.findings.is_none() {
            self.deliver_under(&lock, &[(&REPORT, &[])])?;
        }
        Ok(Completion { account, failure: train::require(&self, &held, |_| false).err() })
    }

    fn account(&self, held: &Results, findings: Option<Findings>) -> Account {
        let account =
            Account::new(&held.experiment(self), held.tally(&TRAIN).engine.clone(), findings, self.advisor(held));
        Account { in_sweep: self.run.folder.is_cell(), ..account }
    }

    /// All that the analysis, or else the paper's comparison, is made from.
    fn origin_of(&self, part: &str, held: &Results) -> Origin {
        let mut origin = self.run.origin(&[""], if part == ANALYSIS { &["tempering."] } else { &[] });
        let stages =
            held.tallies.iter().map(|tally| (tally.stage.name, format!("{} {:?}", tally.present, tally.engine)));
        let others = [
            ("solutions", train::identity(&self.run, held)),
            ("features", self.run.data.train.names.join(",")),
            ("revision", questions::REVISION.to_string()),
        ];
        origin.extend(stages.chain(others).map(|(key, value)| (key.to_owned(), value)));
        origin
    }

    /// The findings, if they have been worked out for what the run holds now.
    pub(super) fn recall(&self, held: &Results) -> Option<Findings> {
        let folder = &self.run.folder;
        Some(Findings {
            paper: folder.recall(PAPER, &self.origin_of(PAPER, held))?,
            analysis: folder.recall(ANALYSIS, &self.origin_of(ANALYSIS, held))?,
        })
    }

    fn findings(&self, held: &Results) -> Result<Findings> {
        let experiment = held.experiment(self);
        let analysis = self.cached(ANALYSIS, held, || self.analysis(&experiment, held))?;
        let paper = self.cached(PAPER, held, || {
            let compare = |grouped| self.work.timed("temper", 1, |_| Paper::of(&experiment, grouped));
            Ok(analysis.clusters.as_ref().ok().map(compare))
        })?;
        Ok(Findings { analysis, paper })
    }

    fn cached<T>(&self, part: &str, held: &Results, work_out: impl FnOnce() -> Result<T>) -> Result<T>
    where
        T: serde::Serialize + serde::de::DeserializeOwned,
    {
        let (folder, origin) = (&self.run.folder, self.origin_of(part, held));
        let anew = || work_out().and_then(|found| folder.remember(part, &origin, &found).map(|()| found));
        folder.recall(part, &origin).map_or_else(anew, Ok)
    }

    fn analysis(&self, experiment: &Experiment, held: &Results) -> Result<Analysis> {
        let clustered = Clustered::new(experiment);
        let seeds = held.sound_seeds();
        let chosen =
            |clustered: &Clustered, c| clustered.members(c).take(CHECKED).map(|member| seeds[member]).collect();
        let groups = clustered.iter().flat_map(|clustered| (0..clustered.k()).map(move |c| chosen(clustered, c)));
        let checks = self.check_llcs(&groups.collect::<Vec<_>>(), held)?;
        let answers = self.work.timed("answers", 1, |_| Analysis::answers(experiment));
        Ok(self
            .work
            .timed("compare", Analysis::TICKS, |tick| Analysis::of(experiment, answers, &clustered, checks, tick)))
    }

    /// Sets the LLC of a few solutions against HMC, for a command that makes no comparison.
    pub fn spot_check(&self, held: &Results) -> Result<Option<Doubt>> {
        let chosen = held.llcs.keys().copied().take(CHECKED).collect();
        Ok(self.check_llcs(&[chosen], held)?.first().and_then(|check| check.doubt(None)))
    }

    /// Each group of seeds' mean LLC, against HMC.
    fn check_llcs(&self, chosen: &[Vec<u64>], held: &Results) -> Result<Vec<Check>> {
        if held.llcs.is_empty() || self.run.settings.llc.sampler == LlcSampler::Hmc {
            return Ok(Vec::new());
        }
        let exact = llc::exact(self, held, chosen.iter().flatten().copied().collect::<Seeds>().to_vec())?;
        let check = |seeds: &Vec<u64>| {
            let (quick, exact): (Vec<_>, Vec<_>) = seeds.iter().map(|seed| (&held.llcs[seed], &exact[seed])).unzip();
            Check::of(&quick, &exact)
        };
        Ok(chosen.iter().map(check).collect())
    }
}

fn sheets_of(held: &Results, account: &Account) -> [File; 2] {
    let labels =
        account.findings.as_ref().and_then(Findings::clustered).map_or(&[][..], |(grouped, _)| &grouped.labels);
    [
        (sheets::SOLUTIONS.to_owned(), sheets::solutions(held.solutions.values(), &held.llcs, labels)),
        (sheets::SUMMARY.to_owned(), sheets::json(&account.json())),
    ]
}
