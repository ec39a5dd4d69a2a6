//! What each stage is computed from, and so on which shelf its results lie.
//!
//! A setting added in a later release must stay out of an origin while it is at its default, or old results are lost.

use super::Run;
use super::store::{Origin, Shelf, fingerprint, key};
use crate::dynamics::sgld::Chain;
use crate::dynamics::smc::Replicate;
use crate::measure::llc::{LlcEstimate, LlcSettings};
use crate::measure::solution::Solution;
use crate::settings::Settings;

const DATA: &str = "data";
const EPOCHS: &str = "sgd.epochs";
const IMPORTED: &str = "imported";

pub fn is_imported(origin: &Origin) -> bool {
    origin.contains_key(IMPORTED)
}

fn epochs(origin: &Origin) -> usize {
    origin.get(EPOCHS).and_then(|epochs| epochs.parse().ok()).unwrap_or(0)
}

/// In words, why solutions from `held` cannot become solutions from `wanted`. More epochs are no obstacle.
pub fn conflict(held: &Origin, wanted: &Origin) -> Option<String> {
    let differs = |key: &&String| held.get(*key) != wanted.get(*key);
    let show = |key: &str| format!("{key} = {}, not {}", held[key], wanted.get(key).map_or("this", String::as_str));
    match held.keys().filter(differs).find(|key| ![DATA, EPOCHS].contains(&key.as_str())) {
        Some(key) => Some(show(key)),
        None if held[DATA] != wanted[DATA] => Some(
            "other data than data.source now gives: the table, data.label or data.standardize has changed".to_owned(),
        ),
        None => (epochs(held) > epochs(wanted)).then(|| show(EPOCHS)),
    }
}

fn pick(settings: &Settings, prefixes: &[&str], except: &[&str]) -> Origin {
    let wanted = |key: &str| prefixes.iter().any(|prefix| key.starts_with(prefix)) && !except.contains(&key);
    settings.flat().into_iter().filter(|(key, _)| wanted(key)).collect()
}

fn fingerprint_of<'a>(vectors: impl IntoIterator<Item = &'a [f32]>) -> String {
    fingerprint(
        vectors.into_iter().map(|vector| fingerprint(bytemuck::cast_slice(vector))).collect::<String>().as_bytes(),
    )
}

impl Run {
    /// The data, the network and the given settings. A table counts by its values, wherever it lies.
    fn origin(&self, prefixes: &[&str], except: &[&str]) -> Origin {
        let mut origin = pick(&self.settings, &[prefixes, &["network."]].concat(), except);
        if self.settings.data.source == "moons" {
            origin.extend(pick(&self.settings, &["data."], &["data.label"]));
        }
        origin.insert(DATA.to_owned(), self.data_fingerprint.clone());
        origin
    }

    fn shelf<T: super::store::Stored>(
        &self,
        mut origin: Origin,
        more: impl IntoIterator<Item = (&'static str, String)>,
    ) -> Shelf<T> {
        origin.extend(more.into_iter().map(|(key, value)| (key.to_owned(), value)));
        Shelf::new(self.folder.path(), origin)
    }

    pub fn solutions_shelf(&self) -> Shelf<Solution> {
        if self.imported {
            self.shelf(self.origin(&[], &[]), [(IMPORTED, "true".to_owned())])
        } else {
            self.shelf(self.origin(&["sgd."], &["sgd.seeds"]), [])
        }
    }

    /// In words, how another run's solutions are trained differently from this one's.
    pub fn difference_from(&self, other: &Self) -> Option<String> {
        let (own, theirs) = (self.solutions_shelf().origin, other.solutions_shelf().origin);
        conflict(&theirs, &own)
            .or_else(|| (own != theirs).then(|| format!("{EPOCHS} = {}, not {}", epochs(&theirs), epochs(&own))))
    }

    /// Solutions that were trained the same way for fewer epochs, longest first.
    pub fn shorter_shelves(&self) -> crate::error::Result<Vec<Shelf<Solution>>> {
        let (mut shelves, own) = (Shelf::all(self.folder.path())?, self.solutions_shelf().origin);
        shelves.retain(|shelf| shelf.origin != own && conflict(&shelf.origin, &own).is_none());
        shelves.sort_by_key(|shelf| std::cmp::Reverse(epochs(&shelf.origin)));
        Ok(shelves)
    }

    /// What stands for the solutions in later stages: their engine, or for imported ones the weights themselves.
    pub fn solutions_identity<'a>(&self, engine: &str, solutions: impl Iterator<Item = &'a Solution>) -> String {
        let made_by = if self.imported { fingerprint_of(solutions.map(Solution::weights)) } else { engine.to_owned() };
        format!("{} {made_by}", key(&self.solutions_shelf().origin))
    }

    pub fn llc_shelf(&self, solutions: &str, llc: &LlcSettings) -> Shelf<LlcEstimate> {
        let settings = Settings { llc: llc.clone(), ..Settings::default() };
        self.shelf(pick(&settings, &["llc."], &[]), [("solutions", solutions.to_owned())])
    }

    pub fn sgld_shelf(&self, starts: &[Vec<f32>]) -> Shelf<Chain> {
        self.shelf(
            self.origin(&["sgld.", "prior."], &[]),
            [("starts", fingerprint_of(starts.iter().map(Vec::as_slice)))],
        )
    }

    pub fn smc_shelf(&self) -> Shelf<Replicate> {
        self.shelf(self.origin(&["smc.particles", "prior."], &[]), [])
    }

    /// `inputs` stands for the stages that are there to be compared.
    pub fn comparison_origin(&self, inputs: String) -> Origin {
        let mut origin = self.origin(&[""], &["data.source", "data.label"]);
        let revision = crate::analysis::REVISION.to_string();
        origin.extend([
            ("inputs".to_owned(), inputs),
            ("features".to_owned(), self.data.train.names.join(",")),
            ("revision".to_owned(), revision),
        ]);
        origin
    }
}
