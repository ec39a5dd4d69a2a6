//! Cache keys, which record what a result was computed from, and whether results with two keys can share a run.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use moonbayes_core::engine::EngineKind;
use serde::{Deserialize, Serialize};

use crate::settings::{Change, Settings};
use crate::text::name_of;

/// Settings by their dotted names, and fingerprints.
pub type CacheKey = BTreeMap<String, String>;

/// The data's fingerprint.
pub const DATA: &str = "data";
pub const EPOCHS: &str = "sgd.epochs";
pub const IMPORTED: &str = "imported";
/// The key of a stage's revision, which is present only from revision 2 on.
pub const REVISION: &str = "revision";
/// What a stage that is computed seed by seed was computed from: the solutions' key, and perhaps a word more.
pub const SOLUTIONS: &str = "solutions";

/// What a setting means where a cache key or a folder's settings leave it out. An empty value is a setting that is
/// unset.
///
/// These are part of the format, and have nothing to do with today's defaults: never change one. A new setting joins
/// them with the value that does what the program did before it.
const UNSTATED: [(&str, &str); 30] = [
    ("cluster.k", "3"),
    ("cluster.kl_width", "none"),
    ("cluster.space", "units"),
    ("data.task", ""),
    ("likelihood.noise", ""),
    ("llc.leapfrogs", "16"),
    ("llc.nbeta", ""),
    ("llc.seeds", "1000000"),
    ("network.activation", "relu"),
    ("network.bias", "true"),
    ("network.init", "pytorch"),
    ("network.init_scale", "1"),
    ("network.logits", "1"),
    ("prior.bias_sigma", ""),
    ("prior.fan_in", "false"),
    ("sgd.decay", "uniform"),
    ("sgd.schedule", "constant"),
    ("sgd.temperature", "0"),
    ("smc.budget", "60"),
    ("smc.coldest", ""),
    ("smc.draws", "1"),
    ("smc.effort", "1"),
    ("smc.replicates", "4"),
    ("smc.tolerance", ""),
    ("tempering.beta", "fit"),
    ("tempering.diffusion", "xi"),
    ("tempering.rule", "density"),
    ("tempering.spectral", "cluster"),
    ("tempering.xi", "fit"),
    ("twins.seeds", "128"),
];

fn unstated(key: &str) -> Option<&'static str> {
    UNSTATED.iter().find(|(name, _)| *name == key).map(|&(_, value)| value).filter(|value| !value.is_empty())
}

/// What stored settings are changes from, so that a new default leaves an old folder its own model.
pub fn unstated_settings() -> Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
        let mut settings = Settings::default();
        settings.apply(&UNSTATED.map(|(key, value)| Change::new(key, value))).expect("valid settings");
        settings
    });
    SETTINGS.clone()
}

/// Releases without `tempering.diffusion` wrote their default tolerance of 1 into every folder, so it counts as unstated.
pub fn forget_former_tolerance(stored: &mut Vec<Change>) {
    if stored.iter().all(|change| change.key != "tempering.diffusion") {
        stored.retain(|change| change.key != "smc.tolerance" || change.value != "1");
    }
}

/// How a result was computed. It is written as `simd/1`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Signature {
    pub engine: EngineKind,
    pub revision: u32,
}

impl From<Signature> for String {
    fn from(signature: Signature) -> Self {
        format!("{}/{}", name_of(signature.engine), signature.revision)
    }
}

impl TryFrom<String> for Signature {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parse = |(engine, revision): (&str, &str)| {
            Some(Self { engine: serde_json::from_value(engine.into()).ok()?, revision: revision.parse().ok()? })
        };
        text.split_once('/').and_then(parse).ok_or(text)
    }
}

pub fn fingerprint(bytes: &[u8]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes))
}

pub fn fingerprint_vectors<'a>(vectors: impl IntoIterator<Item = &'a [f32]>) -> String {
    fingerprint(
        vectors.into_iter().map(|vector| fingerprint(bytemuck::cast_slice(vector))).collect::<String>().as_bytes(),
    )
}

pub fn digest(cache_key: &CacheKey) -> String {
    fingerprint(serde_json::json!(cache_key).to_string().as_bytes())
}

/// The settings whose names start with one of `prefixes` and with none of `except`.
pub fn pick(settings: &Settings, prefixes: &[&str], except: &[&str]) -> CacheKey {
    let stated = |(key, value): &(String, String)| {
        let under = |prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix));
        under(prefixes) && !under(except) && unstated(key) != Some(value)
    };
    settings.flat().into_iter().filter(stated).collect()
}

pub fn epochs(cache_key: &CacheKey) -> usize {
    cache_key.get(EPOCHS).and_then(|epochs| epochs.parse().ok()).unwrap_or(0)
}

#[derive(Debug, PartialEq)]
pub enum Difference {
    Setting { key: String, stored: String, wanted: String },
    Data,
}

impl Difference {
    pub fn is_in(&self, setting: &str) -> bool {
        matches!(self, Self::Setting { key, .. } if key == setting)
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Setting { key, stored, wanted } => write!(out, "{key} = {stored}, not {wanted}"),
            Self::Data => out.write_str("other data than data.source and the other settings under [data] now give"),
        }
    }
}

/// The first way in which `stored` differs from `wanted`, other than in the revision or the keys `ignored`.
pub fn difference(stored: &CacheKey, wanted: &CacheKey, ignored: &[&str]) -> Option<Difference> {
    let differs = |key: &String| {
        let [stored, wanted] = [stored, wanted]
            .map(|side| side.get(key).map(String::as_str).or(unstated(key)).unwrap_or("none").to_owned());
        (stored != wanted).then(|| Difference::Setting { key: key.clone(), stored, wanted })
    };
    let mut keys =
        stored.keys().chain(wanted.keys()).filter(|key| ![ignored, &[DATA, REVISION]].concat().contains(&key.as_str()));
    keys.find_map(differs).or((stored.get(DATA) != wanted.get(DATA)).then_some(Difference::Data))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_setting_that_the_first_release_lacked_has_a_meaning_where_it_is_unstated() {
        let first = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/frozen/d4774de/config.toml");
        let first = Change::read(first.as_ref()).unwrap();
        for key in Settings::default().flat().into_keys() {
            assert!(
                first.iter().any(|change| change.key == key) || UNSTATED.iter().any(|(name, _)| *name == key),
                "{key}"
            );
        }
    }

    #[test]
    fn a_later_setting_is_stated_only_off_its_unstated_value_and_then_conflicts_either_way() {
        let mut settings = unstated_settings();
        let before = pick(&settings, &["smc."], &[]);
        assert_eq!(before.keys().collect::<Vec<_>>(), ["smc.particles"]);
        settings.apply(&[Change::new("smc.replicates", "9")]).unwrap();
        let after = pick(&settings, &["smc."], &[]);
        assert_eq!(difference(&before, &after, &[]).unwrap().to_string(), "smc.replicates = 4, not 9");
        assert_eq!(difference(&after, &before, &[]).unwrap().to_string(), "smc.replicates = 9, not 4");
        assert_eq!(difference(&after, &before, &["smc.replicates"]), None);
    }
}
