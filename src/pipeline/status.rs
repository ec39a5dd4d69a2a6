//! Each stage's state. Nothing here writes.

use serde::Serialize;

use super::Study;
use super::stages::StageStatus;
use crate::error::Result;
use crate::store::chunks::ChunkDir;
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
pub struct Status {
    pub stage: &'static str,
    pub state: State,
    pub detail: String,
}

impl Status {
    fn undone(stage: &'static str, stale: bool, command: &str) -> Self {
        let (state, why) = if stale {
            (State::Stale, "made under other settings or seeds, or by an earlier release; ")
        } else {
            (State::Missing, "")
        };
        Self { stage, state, detail: format!("{why}run `{command}`") }
    }
}

impl Study<'_> {
    pub fn status(&self) -> Result<Vec<Status>> {
        let held = self.holdings()?;
        let (study, mut ready) = (self.advisor(&held).at(self.run.path()).command("study"), true);
        let of_stage = |tally: &StageStatus| {
            let stage = tally.stage.name;
            // A stage's own command would be refused while one before it is lacking.
            let command = tally.command.as_ref().map(|own| if ready { own } else { &study });
            ready &= tally.is_done();
            Ok(match (tally.require(|_| true), command) {
                (Ok(()), _) if tally.present > 0 || ready || tally.stage.optional => {
                    Status { stage, state: State::Done, detail: tally.in_words() }
                }
                (Err(lack), command) if tally.present > 0 || command.is_none() => Status {
                    stage,
                    state: if tally.present > 0 { State::Partial } else { State::Missing },
                    detail: lack.to_string(),
                },
                (_, command) => Status::undone(
                    stage,
                    !ChunkDir::all(self.run.path(), tally.stage.folder)?.is_empty(),
                    command.unwrap_or(&study),
                ),
            })
        };
        let mut all: Vec<Status> = held.tallies.iter().map(of_stage).collect::<Result<_>>()?;
        all.push(match self.recall(&held) {
            Some(findings) => {
                let answers = findings.analysis.direct.map(|direct| {
                    format!(
                        "posterior: {}; tempered: {}",
                        name_of(direct.posterior.answer),
                        name_of(direct.tempered.answer)
                    )
                });
                let verdict = findings.paper.map(|paper| format!("verdict: {}", name_of(paper.audit.verdict.outcome)));
                Status {
                    stage: "compare",
                    state: State::Done,
                    detail: answers.into_iter().chain(verdict).collect::<Vec<_>>().join("; "),
                }
            }
            None => Status::undone("compare", self.run.folder.remembers(), &study),
        });
        Ok(all)
    }
}
