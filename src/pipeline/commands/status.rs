//! Each stage's state. Nothing here writes.

use std::path::Path;

use moonbayes_core::advice::Advice;
use moonbayes_core::error::Result;
use serde::Serialize;

use crate::pipeline::Context;
use crate::pipeline::analysis;
use crate::pipeline::open;
use crate::pipeline::open_run::OpenRun;
use crate::pipeline::stages::{self, Results, StageStatus};
use crate::pipeline::status_cache::{Compared, StatusCache};
use crate::settings::Change;
use crate::store::chunks::ChunkDir;
use crate::store::{Importing, Run};
use crate::text::name_of;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Done,
    Partial,
    /// There is work, but under other settings or seeds.
    Stale,
    Missing,
}

#[derive(Serialize)]
pub struct StatusLine {
    pub stage: &'static str,
    pub state: State,
    pub detail: String,
}

impl StatusLine {
    fn undone(stage: &'static str, stale: bool, command: &Advice) -> Self {
        let (state, why) = if stale {
            (State::Stale, "made under other settings or seeds, or by an earlier release; ")
        } else {
            (State::Missing, "")
        };
        Self { stage, state, detail: format!("{why}run `{command}`") }
    }
}

/// The store is read only if it, or the settings, have changed since a command last read it.
pub fn status(path: &Path, changes: &[Change], context: Context) -> Result<Vec<StatusLine>> {
    if let Ok(run) = Run::open(path, changes, Importing::Nothing)
        && let Some(status_cache) = StatusCache::read_cached(&run)
    {
        return lines(&OpenRun::new(run, context), status_cache);
    }
    let open_run = open::existing(path, changes, context)?;
    let results = stages::read(&open_run)?;
    let analysis_results = analysis::read_cached(&open_run, &results);
    let analysis = analysis_results.as_ref().map(|found| &found.analysis);
    let mass_comparison = analysis_results.as_ref().and_then(|found| found.mass_comparison.as_ref());
    lines(&open_run, StatusCache::new(&results, analysis, mass_comparison))
}

fn lines(open_run: &OpenRun, status_cache: StatusCache) -> Result<Vec<StatusLine>> {
    open_run.warn_of_data_files();
    let mut results = Results::default();
    status_cache.statuses.into_iter().for_each(|status| results.set_status(open_run, status));
    let whole = results.advisor(open_run).command("study");
    let mut ready = true;
    let stage_line = |status: &StageStatus| {
        let stage = status.stage.about().name;
        // A stage's own command would be refused while one before it is lacking.
        let command = status.command.as_ref().map(|own| if ready { own } else { &whole });
        ready &= status.is_done();
        Ok(match (status.require(|_| true), command) {
            (Ok(()), _) if status.present > 0 || ready || status.stage.is_optional() => {
                StatusLine { stage, state: State::Done, detail: status.in_words() }
            }
            (Err(lack), command) if status.present > 0 || command.is_none() => StatusLine {
                stage,
                state: if status.present > 0 { State::Partial } else { State::Missing },
                detail: lack.to_string(),
            },
            (_, command) => StatusLine::undone(
                stage,
                !ChunkDir::all(open_run.run.path(), status.stage.about().folder)?.is_empty(),
                command.unwrap_or(&whole),
            ),
        })
    };
    let mut all: Vec<StatusLine> = results.statuses.iter().map(stage_line).collect::<Result<_>>()?;
    all.push(match status_cache.compared {
        Some(Compared { answers, verdict }) => {
            let answers = answers.map(|[posterior, tempered]| {
                format!("posterior: {}; tempered: {}", name_of(posterior), name_of(tempered))
            });
            let verdict = verdict.map(|outcome| format!("verdict: {}", name_of(outcome)));
            StatusLine {
                stage: "compare",
                state: State::Done,
                detail: answers.into_iter().chain(verdict).collect::<Vec<_>>().join("; "),
            }
        }
        None => StatusLine::undone("compare", analysis::was_ever_computed(open_run), &whole),
    });
    Ok(all)
}
