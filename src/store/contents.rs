//! A run's metadata beyond its settings: where its solutions came from, and what was trimmed away.

use moonbayes_core::error::{Error, Result};
use moonbayes_paper::measure::solution::Provenance;
use moonbayes_paper::seeds::Seeds;
use serde::{Deserialize, Serialize};

use super::chunks::ChunkDir;
use super::folder::Folder;
use super::{csv_files, legacy};

const FILE: &str = "store/contents.json";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub provenance: Provenance,
    /// Seeds in the store that are not part of the run.
    pub hidden_seeds: Option<Seeds>,
    /// Lengths of training in the store that the run has gone back from.
    pub hidden_epochs: Vec<usize>,
    /// Identifies the imported networks in the cache keys of later stages. Further imports keep it, so that stored work
    /// stays valid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub import_key: Option<String>,
    /// Each imported chain's first seed, and the one after its last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub chains: Vec<(u64, u64)>,
    /// The files whose two logits an earlier release made one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub merged_logits: Vec<String>,
    /// Whether test.csv has the rows in their own order. Folders of earlier releases lack it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_row_order: bool,
    /// Whether the run keeps a scoreboard.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub judged: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cell: Option<Cell>,
}

/// What makes a run a cell of a sweep.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub name: String,
    /// The swept settings.
    pub keys: Vec<String>,
    /// The settings that the sweep last gave it, as changes from the unstated ones. Where its own differ, a user changed them.
    pub given: Vec<String>,
    /// Each `KEY=V1,V2` of the sweep, and whether it samples only posteriors. An earlier release's cell has none.
    #[serde(default)]
    pub grid: Vec<String>,
    #[serde(default)]
    pub only_smc: bool,
}

impl Contents {
    /// `solutions` are the run's folders of solutions.
    pub fn read(folder: &Folder, solutions: &[ChunkDir]) -> Result<Self> {
        if let Some(bytes) = folder.read(FILE) {
            let damaged =
                |error| Error::Failed(format!("{} is damaged ({error}); delete it", folder.join(FILE).display()));
            return serde_json::from_slice(&bytes).map_err(damaged);
        }
        Ok(Self {
            provenance: if legacy::is_imported(folder, solutions) { Provenance::Imported } else { Provenance::Trained },
            keeps_row_order: !legacy::has_work(folder),
            ..Self::default()
        })
    }

    pub(super) fn save(&self, folder: &Folder) -> Result<()> {
        folder.write(FILE, csv_files::json(self))
    }

    /// Makes these the hidden seeds.
    pub fn hide(&mut self, seeds: impl Iterator<Item = u64>) {
        self.hidden_seeds = Some(seeds.collect::<Seeds>()).filter(|seeds| !seeds.is_empty());
    }

    pub fn hides(&self, seed: u64) -> bool {
        self.hidden_seeds.as_ref().is_some_and(|hidden| hidden.has(seed))
    }
}
