//! A run: its settings, its data and its metadata.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use moonbayes_core::error::Result;
use moonbayes_core::model::Problem;
use moonbayes_core::model::data::Data;
use moonbayes_core::model::noise::NoiseSetting;
use moonbayes_core::model::prior::PriorSettings;
use moonbayes_input::{DataSettings, FarScale};
use moonbayes_paper::dynamics::sgd::Sgd;
use moonbayes_paper::measure::solution::Provenance;

use super::cache_key::{self, CacheKey, DATA};
use super::chunks::ChunkDir;
use super::folder::{Folder, Purpose};
use super::lock::Lock;
use super::own_data::{self, AlteredFile};
use super::{Contents, legacy};
use crate::settings::{Change, Settings, is_of_the_model};

#[derive(Clone)]
pub struct Run {
    pub folder: Folder,
    pub settings: Settings,
    /// The settings that were on disk when the run was opened.
    pub saved: Option<Settings>,
    pub contents: Contents,
    pub problem: Arc<Problem>,
    /// The revision of the training code.
    pub revision: u32,
    /// Whether its noise is what a linear fit leaves, which earlier releases took by default.
    pub has_guessed_noise: bool,
    /// The fingerprint of the data as it was read.
    pub data_fingerprint: String,
    /// The data as it was read, if the problem has its rows in another order.
    data_as_read: Option<Data>,
}

/// What a command brings to a run, beside its settings.
#[derive(Clone, Copy)]
pub enum Importing<'a> {
    Nothing,
    Networks,
    /// The networks of this other run, whose copy of the data a new run shares.
    Run(&'a Run),
}

fn far_scale(settings: &Settings, changes: &[Change], importing: Importing) -> FarScale {
    let states_a_prior = settings.prior != PriorSettings::default()
        || changes.iter().any(|change| change.is_typed() && change.key.starts_with("prior."));
    match importing {
        Importing::Networks | Importing::Run(_) => FarScale::Leave,
        Importing::Nothing if states_a_prior || matches!(settings.likelihood.noise, Some(NoiseSetting::Fixed(_))) => {
            FarScale::Ask
        }
        Importing::Nothing => FarScale::Standardize,
    }
}

impl Run {
    /// The folder under `store/` of the solutions, which all else in a run must fit.
    pub const SOLUTIONS: &str = "sgd";
    /// Raised whenever a change alters the bits of training.
    const REVISION: u32 = 1;

    /// Combines the defaults, the run's own settings and `changes`. Writes nothing.
    pub fn open(path: &Path, changes: &[Change], importing: Importing) -> Result<Self> {
        let folder = Folder::open(path, Purpose::Run)?;
        let saved = folder.settings()?;
        let mut settings = saved.clone().unwrap_or_default();
        settings.apply(changes)?;
        settings.validate()?;
        settings.data.anchor()?;
        let contents = Contents::read(&folder, &ChunkDir::all(path, Self::SOLUTIONS)?)?;
        let data = match importing {
            Importing::Run(other)
                if saved.is_none() && other.settings.data.with_choices(&other.problem.data) == settings.data =>
            {
                other.data_as_read().clone()
            }
            _ => {
                let named = changes.iter().any(|change| DataSettings::is_path(&change.key, &change.value));
                let far_scale = far_scale(&settings, changes, importing);
                own_data::load(&folder, &mut settings.data, named, saved.as_ref().map(|saved| &saved.data), far_scale)?
            }
        };
        let stated = settings.likelihood.noise.or(settings.data.known_noise(&data).map(NoiseSetting::Fixed));
        let guessed = if stated.is_none() { legacy::noise(&folder, &settings.data, &data.train)? } else { None };
        let noise = stated.or(guessed.map(NoiseSetting::Fixed));
        let data_fingerprint = data.fingerprint();
        let (data, data_as_read) = match legacy::as_listed(&data, contents.keeps_row_order) {
            Cow::Borrowed(_) => (data, None),
            Cow::Owned(listed) => (listed, Some(data)),
        };
        Ok(Self {
            has_guessed_noise: guessed.is_some(),
            revision: Self::REVISION,
            contents,
            data_fingerprint,
            data_as_read,
            problem: Problem::new(&settings.network, &settings.prior, noise, data)?.into(),
            folder,
            settings,
            saved,
        })
    }

    /// The same settings and data, for a new folder.
    pub fn moved_to(&self, path: &Path) -> Result<Self> {
        Ok(Self {
            folder: Folder::open(path, Purpose::Run)?,
            saved: None,
            contents: Contents { keeps_row_order: self.contents.keeps_row_order, ..Contents::default() },
            ..self.clone()
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    fn data_as_read(&self) -> &Data {
        self.data_as_read.as_ref().unwrap_or(&self.problem.data)
    }

    /// How seeds are trained.
    pub fn sgd(&self) -> Sgd {
        Sgd::new(self.settings.sgd.clone(), &self.problem.prior)
    }

    pub fn is_imported(&self) -> bool {
        self.contents.provenance == Provenance::Imported
    }

    /// The data, the network and the settings chosen as by [`cache_key::pick`]. A table counts by its values.
    pub fn cache_key(&self, prefixes: &[&str], except: &[&str]) -> CacheKey {
        self.cache_key_under(&self.settings, prefixes, except)
    }

    /// Like [`Self::cache_key`], but for these `settings` in place of the run's own.
    pub fn cache_key_under(&self, settings: &Settings, prefixes: &[&str], except: &[&str]) -> CacheKey {
        let mut settings = settings.clone();
        settings.likelihood.noise = self.noise_in_force(&settings);
        let settings = &settings;
        let mut cache_key =
            cache_key::pick(settings, &[prefixes, &["network."]].concat(), &[except, &["data."]].concat());
        if settings.data.is_generated() {
            cache_key.extend(cache_key::pick(
                settings,
                &["data."],
                &["data.classes", "data.task", "data.label", "data.header", "data.delimiter", "data.missing"],
            ));
            cache_key.insert("data.standardize".to_owned(), (settings.data.standardize == Some(true)).to_string());
        }
        cache_key.insert(DATA.to_owned(), self.data_fingerprint.clone());
        cache_key
    }

    /// What the `settings` state of the noise, or else that it is learned if that was chosen.
    pub fn noise_in_force(&self, settings: &Settings) -> Option<NoiseSetting> {
        settings.likelihood.noise.or(self.problem.learns_noise().then_some(NoiseSetting::Learn))
    }

    /// The settings that define its posterior, with those that were chosen.
    pub fn model(&self) -> CacheKey {
        let mut settings = self.settings.clone();
        settings.data = settings.data.with_choices(&self.problem.data);
        settings.likelihood.noise = self.problem.noise.map(|noise| noise.setting());
        let mut model = settings.flat();
        model.retain(|key, _| is_of_the_model(key));
        model
    }

    /// Where data.csv or test.csv is not what the run uses.
    pub fn data_file_faults(&self) -> Vec<AlteredFile> {
        let is_as_saved = self.saved.as_ref().is_some_and(|saved| saved.data == self.settings.data);
        if !is_as_saved {
            return Vec::new();
        }
        own_data::faults(&self.folder, &self.settings.data, self.data_as_read(), self.contents.keeps_row_order)
    }

    /// Records `settings`, which are the run's own but for seeds that others may have added, and then the rest. Returns
    /// what was wrong with data.csv or test.csv.
    pub fn save(&self, lock: &Lock, settings: &Settings) -> Result<Vec<AlteredFile>> {
        lock.folder.save_settings(&settings.to_toml_with_choices(&self.problem))?;
        self.contents.save(&self.folder)?;
        let before = self.saved.as_ref().map(|saved| &saved.data);
        own_data::save(&self.folder, &settings.data, self.data_as_read(), self.contents.keeps_row_order, before)
    }
}
