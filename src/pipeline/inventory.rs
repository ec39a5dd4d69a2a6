//! What a run held when a command last read it all, kept so that `status` need not read it again.

use serde::{Deserialize, Serialize};

use super::stages::{Results, StageStatus};
use crate::questions::direct::Answer;
use crate::questions::paper::Paper;
use crate::questions::paper::verdict::Outcome;
use crate::questions::summary::Analysis;
use crate::store::Run;
use crate::store::chunks::Listing;
use crate::store::origin::Origin;

const CACHE: &str = "inventory";

#[derive(Serialize, Deserialize)]
pub struct Inventory {
    pub statuses: Vec<StageStatus>,
    /// Absent without a comparison that is up to date.
    pub compared: Option<Compared>,
    listings: Vec<Listing>,
}

#[derive(Serialize, Deserialize)]
pub struct Compared {
    /// For the posterior, and for a tempered one.
    pub answers: Option<[Answer; 2]>,
    pub verdict: Option<Outcome>,
}

fn origin(run: &Run) -> Origin {
    let mut origin = run.origin(&[""], &[]);
    let release = (env!("CARGO_PKG_VERSION"), crate::questions::REVISION);
    origin.insert(
        "contents".to_owned(),
        format!("{:?}", (release, run.is_imported(), &run.contents.import_key, &run.contents.chains)),
    );
    origin
}

impl Inventory {
    pub fn of(held: &Results, findings: Option<&(Analysis, Option<Paper>)>) -> Self {
        let compared = findings.map(|(analysis, paper)| Compared {
            answers: analysis
                .comparison
                .direct
                .as_ref()
                .map(|direct| [direct.posterior.answer, direct.tempered.answer]),
            verdict: paper.as_ref().map(|paper| paper.audit.verdict.outcome),
        });
        Self { statuses: held.statuses.clone(), compared, listings: held.listings.clone() }
    }

    /// Nothing is lost without it, so a failure to write is none.
    pub fn remember(&self, run: &Run) {
        let _ = run.folder.remember(CACHE, &origin(run), self);
    }

    /// `None` if the settings or the stored work have changed since.
    pub fn recall(run: &Run) -> Option<Self> {
        let kept: Self = run.folder.recall(CACHE, &origin(run))?;
        kept.listings.iter().all(|listing| listing.still_holds(run.path())).then_some(kept)
    }
}
