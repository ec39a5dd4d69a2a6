//! What a run held when a command last read it all, kept so that `status` need not read it again.

use moonbayes_core::two_sample::Answer;
use moonbayes_paper::analysis::mass_comparison::MassComparison;
use moonbayes_paper::analysis::mass_comparison::verdict::Outcome;
use moonbayes_paper::analysis::results::Analysis;
use serde::{Deserialize, Serialize};

use super::stages::{Results, StageStatus};
use crate::store::Run;
use crate::store::cache_key::CacheKey;
use crate::store::chunks::Listing;

const CACHE: &str = "inventory";

#[derive(Serialize, Deserialize)]
pub struct StatusCache {
    pub statuses: Vec<StageStatus>,
    /// Absent without a comparison that is up to date.
    pub compared: Option<Compared>,
    listings: Vec<Listing>,
}

#[derive(Serialize, Deserialize)]
pub struct Compared {
    /// The classifier's answers for the posterior and for a tempered posterior.
    pub answers: Option<[Answer; 2]>,
    pub verdict: Option<Outcome>,
}

fn cache_key(run: &Run) -> CacheKey {
    let mut cache_key = run.cache_key(&[""], &[]);
    let contents = (run.is_imported(), &run.contents.import_key, &run.contents.chains);
    cache_key.insert("contents".to_owned(), format!("{contents:?}"));
    cache_key
}

impl StatusCache {
    pub fn new(results: &Results, analysis: Option<&Analysis>, mass_comparison: Option<&MassComparison>) -> Self {
        let compared = analysis.map(|analysis| Compared {
            answers: analysis
                .answers
                .classifier_test
                .as_ref()
                .map(|classifier_test| [classifier_test.posterior.answer, classifier_test.tempered.answer]),
            verdict: mass_comparison.map(|mass_comparison| mass_comparison.audit.verdict.tempered.outcome),
        });
        Self { statuses: results.statuses.clone(), compared, listings: results.listings.clone() }
    }

    pub fn write_cache(&self, run: &Run) {
        run.folder.cache(CACHE, &cache_key(run)).write(self);
    }

    /// `None` if the settings or the stored work have changed since.
    pub fn read_cached(run: &Run) -> Option<Self> {
        let kept: Self = run.folder.cache(CACHE, &cache_key(run)).read()?;
        kept.listings.iter().all(|listing| listing.still_holds(run.path())).then_some(kept)
    }
}
