//! Finished work, kept as immutable chunks: `store/<stage>/<hash of its inputs>/<first id>-<hash of its bytes>`.
//!
//! A chunk is never changed, and its name says what it holds, so any number of commands may share a store unlocked.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::folder::{entries, write_whole};
use crate::error::{Error, Result, require};

const METADATA: &str = "moonbayes";

/// What a stage's results were computed from: settings by their dotted names, and fingerprints.
pub type Origin = BTreeMap<String, String>;

pub fn fingerprint(bytes: &[u8]) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(bytes))
}

pub fn key(origin: &Origin) -> String {
    fingerprint(serde_json::json!(origin).to_string().as_bytes())
}

/// What a chunk says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Label {
    pub origin: Origin,
    /// The engine and its numerics revision.
    pub engine: String,
    /// Into how many shards the work was split, if it was.
    pub shards: Option<u64>,
}

/// One item's row of a tensor.
pub enum Field<'a> {
    Singles(&'a [f32]),
    Doubles(Vec<f64>),
}

/// Reads one item's rows back.
pub struct Record<'a> {
    tensors: &'a SafeTensors<'a>,
    row: usize,
    pub id: u64,
}

impl Record<'_> {
    pub fn get<N: bytemuck::Pod>(&self, name: &str) -> Option<Vec<N>> {
        let tensor = self.tensors.tensor(name).ok()?;
        let width = tensor.data().len() / tensor.shape().first()?;
        Some(
            tensor.data()[self.row * width..][..width]
                .chunks_exact(size_of::<N>())
                .map(bytemuck::pod_read_unaligned)
                .collect(),
        )
    }

    pub fn numbers<const N: usize>(&self, name: &str) -> Option<[f64; N]> {
        self.get(name)?.try_into().ok()
    }
}

/// A result that is stored under a number: a seed, a chain or a replicate.
pub trait Stored: Sized + Send {
    const STAGE: &str;
    /// What the numbers count, for messages.
    const ITEMS: &str;
    /// The command that computes it.
    const COMMAND: &str;

    /// Each field has one length for all items of one origin.
    fn fields(&self) -> Vec<(&'static str, Field<'_>)>;
    fn from_record(record: &Record) -> Option<Self>;
}

/// All that a shelf holds.
pub struct Stock<T> {
    pub items: BTreeMap<u64, T>,
    pub engine: Option<String>,
    pub shards: Option<u64>,
}

impl<U> Stock<U> {
    /// The engines differ by rounding, so one stage's results must all come from one.
    pub fn admit<T: Stored>(&self, engine: &str) -> Result<()> {
        let own = self.engine.as_deref().unwrap_or(engine);
        require!(
            own == engine,
            "the results of `{}` here come from engine {own}, and cannot be mixed with those of {engine}; use the same --engine and release, or a new folder",
            T::COMMAND
        );
        Ok(())
    }
}

/// One stage's results for one origin.
pub struct Shelf<T> {
    folder: PathBuf,
    pub origin: Origin,
    holds: PhantomData<fn() -> T>,
}

impl<T: Stored> Shelf<T> {
    pub fn new(run: &Path, origin: Origin) -> Self {
        Self { folder: run.join("store").join(T::STAGE).join(key(&origin)), origin, holds: PhantomData }
    }

    /// The stage's shelves for every origin that the run has seen.
    pub fn all(run: &Path) -> Result<Vec<Self>> {
        let mut shelves = Vec::new();
        for folder in entries(&run.join("store").join(T::STAGE))?.iter().filter(|folder| folder.is_dir()) {
            if let Some(chunk) = chunks(folder)?.first() {
                shelves.push(Self::new(run, read(chunk)?.0.origin));
            }
        }
        Ok(shelves)
    }

    pub fn put(&self, items: &[(u64, T)], engine: &str, shards: Option<u64>) -> Result<()> {
        let mut tensors: BTreeMap<&str, (Dtype, Vec<u8>)> = BTreeMap::new();
        let mut add = |name, kind, bytes: &[u8]| tensors.entry(name).or_insert((kind, Vec::new())).1.extend(bytes);
        for (id, item) in items {
            add("id", Dtype::U64, &id.to_le_bytes());
            for (name, field) in item.fields() {
                match field {
                    Field::Singles(values) => add(name, Dtype::F32, bytemuck::cast_slice(values)),
                    Field::Doubles(values) => add(name, Dtype::F64, bytemuck::cast_slice(&values)),
                }
            }
        }
        let views = tensors.iter().map(|(name, (kind, bytes))| {
            let shape = vec![items.len(), bytes.len() * 8 / kind.bitsize() / items.len()];
            (name, TensorView::new(*kind, shape, bytes).expect("rows of one length"))
        });
        let label = Label { origin: self.origin.clone(), engine: engine.to_owned(), shards };
        let metadata = HashMap::from([(METADATA.to_owned(), serde_json::json!(label).to_string())]);
        let bytes = safetensors::serialize(views, Some(metadata)).map_err(|error| Error::Failed(error.to_string()))?;
        write_whole(&self.folder.join(format!("{}-{}.safetensors", items[0].0, fingerprint(&bytes))), &bytes)
    }

    pub fn load(&self) -> Result<Stock<T>> {
        self.load_as(T::from_record)
    }

    /// Only which items are there.
    pub fn ids(&self) -> Result<Stock<()>> {
        self.load_as(|_| Some(()))
    }

    fn load_as<U>(&self, unpack: impl Fn(&Record) -> Option<U>) -> Result<Stock<U>> {
        let mut stock = Stock { items: BTreeMap::new(), engine: None, shards: None };
        for path in chunks(&self.folder)? {
            let (label, bytes) = read(&path)?;
            let engine = stock.engine.get_or_insert_with(|| label.engine.clone());
            require!(
                *engine == label.engine,
                "{} mixes engines {engine} and {}; delete that folder to compute it again",
                self.folder.display(),
                label.engine
            );
            stock.shards = stock.shards.max(label.shards);
            let tensors = SafeTensors::deserialize(&bytes).map_err(|_| damaged(&path))?;
            let ids =
                tensors.tensor("id").ok().filter(|_| label.origin == self.origin).ok_or_else(|| damaged(&path))?;
            for (row, id) in ids.data().as_chunks().0.iter().map(|&id| u64::from_le_bytes(id)).enumerate() {
                // An item that two chunks hold is the same in both.
                stock.items.insert(id, unpack(&Record { tensors: &tensors, row, id }).ok_or_else(|| damaged(&path))?);
            }
        }
        Ok(stock)
    }

    /// The same shelf in another run.
    pub fn in_run(&self, run: &Path) -> Self {
        Self::new(run, self.origin.clone())
    }

    /// Copies in the chunks that the same shelf has in another run, checking each.
    pub fn adopt(&self, other: &Path) -> Result<()> {
        for path in chunks(&self.in_run(other).folder)? {
            let own = self.folder.join(path.file_name().unwrap_or_default());
            if !own.exists() {
                write_whole(&own, &read(&path)?.1)?;
            }
        }
        Ok(())
    }
}

fn chunks(folder: &Path) -> Result<Vec<PathBuf>> {
    // A leading dot marks another program's file, such as a copy in progress.
    let is_chunk = |path: &PathBuf| {
        path.extension().is_some_and(|kind| kind == "safetensors")
            && !path.file_name().unwrap_or_default().as_encoded_bytes().starts_with(b".")
    };
    Ok(entries(folder)?.into_iter().filter(is_chunk).collect())
}

fn damaged(path: &Path) -> Error {
    Error::Failed(format!(
        "{} is damaged: it is truncated or was altered. Delete it and run `moonbayes study` to compute that part again",
        path.display()
    ))
}

fn read(path: &Path) -> Result<(Label, Vec<u8>)> {
    let bytes = fs::read(path).map_err(Error::at(path))?;
    let label = || {
        path.file_stem()?.to_str()?.contains(&fingerprint(&bytes)).then_some(())?;
        serde_json::from_str(SafeTensors::read_metadata(&bytes).ok()?.1.metadata().as_ref()?.get(METADATA)?).ok()
    };
    Ok((label().ok_or_else(|| damaged(path))?, bytes))
}
