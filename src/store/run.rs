//! A run: its settings, its data and what it knows of itself.

use std::path::Path;

use super::chunks::ChunkDir;
use super::folder::{Folder, Purpose};
use super::lock::Lock;
use super::origin::{self, DATA, Origin};
use super::{Contents, own_data};
use crate::dynamics::sgd::Sgd;
use crate::error::Result;
use crate::input::DataSettings;
use crate::measure::solution::Provenance;
use crate::model::Problem;

use crate::settings::{Change, Settings};

#[derive(Clone)]
pub struct Run {
    pub folder: Folder,
    pub settings: Settings,
    /// The settings that were on disk when the run was opened.
    pub saved: Option<Settings>,
    pub contents: Contents,
    pub problem: Problem,
    /// That of training's numerics.
    pub revision: u32,
    data_fingerprint: String,
}

impl Run {
    /// The folder under `store/` of the solutions, which all else in a run must fit.
    pub const SOLUTIONS: &str = "sgd";
    /// Raised whenever a change alters the bits of training.
    const REVISION: u32 = 1;

    /// Combines the defaults, the run's own settings and `changes`. Writes nothing.
    pub fn open(path: &Path, changes: &[Change]) -> Result<Self> {
        let folder = Folder::open(path, Purpose::Run)?;
        let saved = folder.settings()?;
        let mut settings = saved.clone().unwrap_or_default();
        settings.apply(changes)?;
        settings.validate()?;
        settings.data.anchor()?;
        let solutions = ChunkDir::all(path, Self::SOLUTIONS)?;
        let named = changes.iter().any(|change| DataSettings::is_path(&change.key, &change.value));
        let data = own_data::load(&folder, &settings.data, named, saved.as_ref().map(|saved| &saved.data), &solutions)?;

        Ok(Self {
            revision: Self::REVISION,
            contents: Contents::read(&folder, &solutions)?,
            data_fingerprint: data.fingerprint(),
            problem: Problem::new(
                &settings.network,
                &settings.prior,
                settings.likelihood.noise.or(settings.data.known_noise(&data)),
                data,
            )?,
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
            contents: Contents::default(),
            ..self.clone()
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// How seeds are trained.
    pub fn sgd(&self) -> Sgd {
        Sgd::new(self.settings.sgd.clone(), &self.problem.prior)
    }

    pub fn is_imported(&self) -> bool {
        self.contents.provenance == Provenance::Imported
    }

    /// The data, the network and the settings chosen as by [`origin::pick`]. A table counts by its values.
    pub fn origin(&self, prefixes: &[&str], except: &[&str]) -> Origin {
        self.origin_under(&self.settings, prefixes, except)
    }

    /// The same, had the run these other settings.
    pub fn origin_under(&self, settings: &Settings, prefixes: &[&str], except: &[&str]) -> Origin {
        let mut origin = origin::pick(settings, &[prefixes, &["network."]].concat(), &[except, &["data."]].concat());
        if settings.data.is_generated() {
            origin.extend(origin::pick(
                settings,
                &["data."],
                &["data.classes", "data.task", "data.label", "data.header", "data.delimiter"],
            ));
        }
        origin.insert(DATA.to_owned(), self.data_fingerprint.clone());
        origin
    }

    /// Records `settings`, which are the run's own but for seeds that others may have added, and then the rest.
    pub fn save(&self, lock: &Lock, settings: &Settings) -> Result<()> {
        lock.folder.save_settings(&settings.to_toml())?;
        self.contents.save(&self.folder)?;
        own_data::save(&self.folder, &settings.data, &self.problem.data, self.saved.as_ref().map(|saved| &saved.data))
    }
}
