//! A run's folder on disk: its settings, its data and its store. Nothing else knows the layout.

pub mod folder;
mod origins;
mod records;
pub mod sheets;
pub mod store;
pub mod weights;

use std::path::Path;

use crate::analysis::Comparison;
use crate::data::{Data, DataSettings};
use crate::dynamics::smc;
use crate::error::{Error, Result, input, require};
use crate::limits;
use crate::measure::solution::Solution;
use crate::network::Network;
use crate::settings::{Change, Settings};
use folder::Folder;
use store::{Origin, Shelf, fingerprint};

const CONFIG: &str = "config.toml";
const DATA: &str = "data.csv";
const COMPARISON: &str = "store/comparison.toml";

#[derive(Clone)]
pub struct Run {
    pub folder: Folder,
    pub settings: Settings,
    pub data: Data,
    pub network: Network,
    /// Whether the solutions were trained elsewhere.
    pub imported: bool,
    data_fingerprint: String,
}

impl Run {
    pub fn exists(path: &Path) -> bool {
        path.join(CONFIG).exists()
    }

    /// Combines the defaults, the run's own settings and `changes`, and checks them against what the run holds.
    /// Writes nothing.
    pub fn open(path: &Path, changes: &[Change]) -> Result<Self> {
        let folder = Folder::open(path, CONFIG)?;
        let mut own = Settings::default();
        if Self::exists(path) {
            own.apply(&Change::read(&folder.join(CONFIG))?)?;
        }
        let mut settings = own.clone();
        settings.apply(changes)?;
        settings.validate()?;
        settings.data.anchor()?;
        let data = load_data(&folder, &own.data, &settings.data)?;
        let network = Network::new(data.train.names.len(), &settings.network.hidden)?;
        let mut run = Self { data_fingerprint: data.fingerprint(), folder, settings, data, network, imported: false };

        let held = run.check_against_solutions()?;
        let (asked, seeds) = (changes.iter().any(|change| change.key == "sgd.seeds"), &mut run.settings.sgd.seeds);
        if run.imported {
            let held: crate::seeds::Seeds = held.into_iter().collect();
            require!(
                !asked || *seeds == held,
                "{} holds imported networks, and seeds cannot be trained beside them; use a new folder",
                path.display()
            );
            *seeds = held;
        } else if !(asked && held.is_empty() && own.sgd.seeds == Settings::default().sgd.seeds) {
            // The stored seeds count too, since two commands at once may each have saved only their own.
            *seeds = seeds.union(&own.sgd.seeds).union(&held);
        }
        run.check_size()?;
        Ok(run)
    }

    /// The same settings and data, for a new folder.
    pub fn moved_to(&self, path: &Path) -> Result<Self> {
        Ok(Self { folder: Folder::open(path, CONFIG)?, ..self.clone() })
    }

    /// Refuses settings under which the stored solutions would not have been trained, and returns their seeds.
    fn check_against_solutions(&mut self) -> Result<Vec<u64>> {
        let shelves = Shelf::<Solution>::all(self.folder.path())?;
        self.imported = shelves.iter().any(|shelf| origins::is_imported(&shelf.origin));
        let own = self.solutions_shelf();
        let held: Vec<u64> = own.ids()?.items.into_keys().collect();
        for other in shelves.iter().filter(|shelf| shelf.origin != own.origin) {
            let Some(conflict) = origins::conflict(&other.origin, &own.origin) else { continue };
            // Seeds that all diverged are no solutions, and must not stand in the way of a lower rate.
            let binding = held.is_empty() || conflict.starts_with("sgd.epochs");
            if binding && other.load()?.items.values().any(|solution| !solution.diverged()) {
                return Err(input!(
                    "{} holds solutions made with {conflict}; keep that, or use a new folder",
                    self.folder.path().display()
                ));
            }
        }
        Ok(held)
    }

    pub fn check_size(&self) -> Result<()> {
        let Settings { sgd, sgld, smc, .. } = &self.settings;
        let (n, dim) = (self.data.train.len(), self.network.dim());
        sgd.validate()?;
        limits::storable(
            sgd.seeds.len() as f64 * sgd.trajectory_size(n, dim),
            "sgd.seeds, sgd.epochs or network.hidden",
        )?;
        limits::storable(
            sgld.chains as f64 * sgld.draws as f64 * dim as f64,
            "sgld.draws, sgld.chains or network.hidden",
        )?;
        limits::storable(
            (smc.particles * smc.replicates * smc::ladder(n).len()) as f64 * dim as f64,
            "smc.particles, smc.replicates or network.hidden",
        )
    }

    /// Creates the folder if need be, and records the settings and the data.
    pub fn save(&self) -> Result<()> {
        self.folder.write(CONFIG, self.settings.to_toml())?;
        let own = self.folder.join(DATA);
        let is_source =
            self.settings.data.file().is_some_and(|file| {
                file.canonicalize().is_ok_and(|file| own.canonicalize().is_ok_and(|own| own == file))
            });
        if is_source { Ok(()) } else { self.folder.write(DATA, sheets::data(&self.data.train)) }
    }

    pub fn save_sheets(&self, solutions: &[u8], summary: &serde_json::Value) -> Result<()> {
        self.folder.write("solutions.csv", solutions)?;
        self.folder.write_json("summary.json", summary)
    }

    /// The stored comparison, if it is whole and was made from `origin`.
    pub fn comparison(&self, origin: &Origin) -> Option<Comparison> {
        let text = std::fs::read_to_string(self.folder.join(COMPARISON)).ok()?;
        let (seal, body) = text.split_once('\n')?;
        (seal == Self::seal(origin, body)).then(|| toml::from_str(body).ok())?
    }

    pub fn has_a_comparison(&self) -> bool {
        self.folder.join(COMPARISON).exists()
    }

    /// It is kept as TOML, which unlike JSON has NaN and infinity.
    pub fn save_comparison(&self, origin: &Origin, comparison: &Comparison) -> Result<()> {
        let body = toml::to_string(comparison).map_err(|error| Error::Failed(error.to_string()))?;
        self.folder.write(COMPARISON, format!("{}\n{body}", Self::seal(origin, &body)))
    }

    fn seal(origin: &Origin, body: &str) -> String {
        format!("# {} {}", store::key(origin), fingerprint(body.as_bytes()))
    }
}

/// A run whose table has gone, as when the folder was copied to another machine, carries on from its own copy.
fn load_data(folder: &Folder, stored: &DataSettings, wanted: &DataSettings) -> Result<Data> {
    let copy = folder.join(DATA);
    if wanted.file().is_some_and(|file| !file.exists()) && wanted.source == stored.source && copy.exists() {
        require!(
            wanted == stored,
            "{} is gone, so the settings under [data] cannot change; put it back, or use a new folder",
            wanted.source
        );
        return DataSettings { source: copy.to_string_lossy().into_owned(), ..DataSettings::default() }.load();
    }
    wanted.load()
}
