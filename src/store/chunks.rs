//! Finished work, kept as immutable chunks: `store/<stage>/<hash of its inputs>/<first id>-<hash of its bytes>`.
//!
//! A chunk is never changed, and its name says what it holds, so any number of commands may add to a store at once.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use moonbayes_core::error::{Error, Result, require};
use safetensors::Dtype;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::cache_key::{CacheKey, Signature, digest, fingerprint};
use super::folder::{entries, remove, share, write_streamed};
use super::tensors::{self, Reader, Rows};

const METADATA: &str = "moonbayes";
const ID: &str = "id";

/// A chunk's metadata.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Label {
    #[serde(rename = "origin")]
    cache_key: CacheKey,
    engine: Signature,
    /// Into how many shards the work was split, if it was.
    shards: Option<u64>,
}

/// A chunk, and the numbers of its items.
struct Opened {
    label: Label,
    reader: Reader,
    ids: Vec<u64>,
}

/// One item's row of a tensor.
pub enum Values<'a> {
    Singles(Cow<'a, [f32]>),
    Doubles(Cow<'a, [f64]>),
}

/// Reads one item's rows back.
pub struct Record<'a> {
    reader: &'a RefCell<Reader>,
    row: usize,
    pub id: u64,
    pub cache_key: &'a CacheKey,
}

impl Record<'_> {
    pub fn get<N: bytemuck::Pod>(&self, name: &str) -> Option<Vec<N>> {
        self.reader.borrow_mut().row(name, self.row)
    }

    pub fn numbers<const N: usize>(&self, name: &str) -> Option<[f64; N]> {
        self.get(name)?.try_into().ok()
    }
}

/// A result that is stored under a number: a seed, a chain or a replicate. The names and orders are the format.
pub trait Stored: Sized + Send {
    /// Each field has one length for all items of one chunk.
    fn fields(&self) -> Vec<(&'static str, Values<'_>)>;
    fn from_record(record: &Record) -> Option<Self>;
}

/// What was read from a folder of chunks.
pub struct Loaded<T> {
    pub items: BTreeMap<u64, T>,
    pub signature: Option<Signature>,
    pub shards: Option<u64>,
}

/// The names and sizes of the chunks in one folder. A name is a hash of the contents, so equal listings mean equal work.
#[derive(Clone, Serialize, Deserialize)]
pub struct Listing {
    stage: String,
    key: String,
    /// It leaves out the chunks that begin after this item, such as SMC's further replicates for the cluster masses.
    last: u64,
    fingerprint: String,
}

impl Listing {
    fn read(folder: &Path, stage: &str, key: String, last: u64) -> Result<Self> {
        let line = |path: &PathBuf| {
            format!(
                "{} {}\n",
                path.file_name().unwrap_or_default().display(),
                path.metadata().map_or(0, |file| file.len())
            )
        };
        let first_item = |path: &PathBuf| path.file_name()?.to_str()?.split_once('-')?.0.parse::<u64>().ok();
        let lines: String = chunks(folder)?.iter().filter(|path| first_item(path) <= Some(last)).map(line).collect();
        Ok(Self { stage: stage.to_owned(), key, last, fingerprint: fingerprint(lines.as_bytes()) })
    }

    pub fn still_holds(&self, run: &Path) -> bool {
        Self::read(&run.join("store").join(&self.stage).join(&self.key), &self.stage, self.key.clone(), self.last)
            .is_ok_and(|now| now.fingerprint == self.fingerprint)
    }
}

/// One stage's chunks for one cache key.
pub struct ChunkDir {
    stage: &'static str,
    folder: PathBuf,
    pub cache_key: CacheKey,
}

impl ChunkDir {
    pub fn new(run: &Path, stage: &'static str, cache_key: CacheKey) -> Self {
        Self { stage, folder: run.join("store").join(stage).join(digest(&cache_key)), cache_key }
    }

    /// The stage's folders for every cache key that the run has seen.
    pub fn all(run: &Path, stage: &'static str) -> Result<Vec<Self>> {
        let mut dirs = Vec::new();
        for folder in entries(&run.join("store").join(stage))?.iter().filter(|folder| folder.is_dir()) {
            if let Some(chunk) = chunks(folder)?.first() {
                dirs.push(Self::new(run, stage, open(chunk)?.0.cache_key));
            }
        }
        Ok(dirs)
    }

    /// The cache keys of the stage's folders. A damaged chunk is passed over, since it may be of no concern to the
    /// present settings.
    pub fn cache_keys(run: &Path, stage: &str) -> Result<Vec<CacheKey>> {
        let cache_key =
            |folder: &PathBuf| chunks(folder).ok()?.iter().find_map(|chunk| Some(open(chunk).ok()?.0.cache_key));
        Ok(entries(&run.join("store").join(stage))?.iter().filter_map(cache_key).collect())
    }

    /// The same folder in another run.
    pub fn in_run(&self, run: &Path) -> Self {
        Self::new(run, self.stage, self.cache_key.clone())
    }

    pub fn put<T: Stored>(&self, items: &[(u64, T)], engine: Signature, shards: Option<u64>) -> Result<()> {
        let mut tensors: BTreeMap<&str, Rows> = BTreeMap::new();
        for (id, item) in items {
            let fields = item.fields().into_iter().map(|(name, field)| match field {
                Values::Singles(values) => (name, Dtype::F32, bytes(values)),
                Values::Doubles(values) => (name, Dtype::F64, bytes(values)),
            });
            for (name, kind, row) in fields.chain([(ID, Dtype::U64, id.to_le_bytes().to_vec().into())]) {
                let shape = vec![row.len() * 8 / kind.bitsize()];
                let new = || Rows { name: name.to_owned(), kind, shape, rows: Vec::new() };
                tensors.entry(name).or_insert_with(new).rows.push(row);
            }
        }
        let label = Label { cache_key: self.cache_key.clone(), engine, shards };
        items.first().map_or(Ok(()), |first| self.write(first.0, tensors.into_values().collect(), &label))
    }

    fn write(&self, first: u64, tensors: Vec<Rows>, label: &Label) -> Result<()> {
        write_streamed(&self.folder.join(first.to_string()), |file| {
            let mut hashing = Hashing(Xxh3::new(), file);
            tensors::write(&mut hashing, tensors, &[(METADATA, serde_json::json!(label).to_string())])?;
            Ok(self.folder.join(format!("{first}-{}.safetensors", hashing.digest())))
        })
    }

    /// The items that are `wanted`.
    pub fn load<T: Stored>(&self, wanted: impl Fn(u64) -> bool) -> Result<Loaded<T>> {
        self.load_as(wanted, Self::checked, T::from_record)
    }

    /// Lists the chunks up to the `last` item that is wanted.
    pub fn listing(&self, last: u64) -> Result<Listing> {
        Listing::read(&self.folder, self.stage, digest(&self.cache_key), last)
    }

    /// Only which items are there. Damage to their values shows when they are loaded.
    pub fn ids(&self) -> Result<Loaded<()>> {
        self.load_as(|_| true, Self::listed, |_| Some(()))
    }

    fn load_as<T>(
        &self,
        wanted: impl Fn(u64) -> bool,
        open: fn(&Self, &Path) -> Result<Opened>,
        unpack: impl Fn(&Record) -> Option<T>,
    ) -> Result<Loaded<T>> {
        let mut loaded = Loaded { items: BTreeMap::new(), signature: None, shards: None };
        for path in chunks(&self.folder)? {
            let Opened { label, reader, ids } = open(self, &path)?;
            let engine = *loaded.signature.get_or_insert(label.engine);
            require!(
                engine == label.engine,
                "{} mixes engines {} and {}; delete that folder to compute it again",
                self.folder.display(),
                String::from(engine),
                String::from(label.engine)
            );
            loaded.shards = loaded.shards.max(label.shards);
            let reader = RefCell::new(reader);
            for (row, id) in ids.into_iter().enumerate().filter(|&(_, id)| wanted(id)) {
                // An item that two chunks hold is the same in both.
                loaded.items.insert(
                    id,
                    unpack(&Record { reader: &reader, row, id, cache_key: &self.cache_key })
                        .ok_or_else(|| damaged(&path))?,
                );
            }
        }
        Ok(loaded)
    }

    /// Like [`Self::listed`], but also verifies that the chunk is whole.
    fn checked(&self, path: &Path) -> Result<Opened> {
        let mut opened = self.listed(path)?;
        let mut hashing = Hashing(Xxh3::new(), &mut io::sink());
        opened.reader.copy_to(&mut hashing).map_err(Error::at(path))?;
        let is_whole = path.file_stem().is_some_and(|name| name.to_string_lossy().contains(&hashing.digest()));
        if is_whole { Ok(opened) } else { Err(damaged(path)) }
    }

    /// Opens a chunk, makes sure that it belongs here, and lists its items.
    fn listed(&self, path: &Path) -> Result<Opened> {
        let (label, mut reader) = open(path)?;
        if label.cache_key != self.cache_key {
            return Err(damaged(path));
        }
        let rows = reader.rows(ID).ok_or_else(|| damaged(path))?;
        let ids: Option<_> = (0..rows).map(|row| reader.row::<u64>(ID, row)?.pop()).collect();
        Ok(Opened { label, reader, ids: ids.ok_or_else(|| damaged(path))? })
    }

    /// Takes in the chunks that the same folder has in another run, checking each.
    pub fn adopt(&self, other: &Path) -> Result<()> {
        for path in chunks(&self.in_run(other).folder)? {
            let own = self.folder.join(path.file_name().unwrap_or_default());
            if !own.exists() {
                self.checked(&path)?;
                share(&path, &own)?;
            }
        }
        Ok(())
    }

    /// Deletes every item that is not `kept`. A chunk's other items are written anew before it goes.
    pub fn retain(&self, kept: impl Fn(u64) -> bool) -> Result<()> {
        for path in chunks(&self.folder)? {
            let Opened { label, mut reader, ids } = self.checked(&path)?;
            let rows: Vec<usize> = (0..ids.len()).filter(|&row| kept(ids[row])).collect();
            if rows.len() == ids.len() {
                continue;
            }
            if let Some(&first) = rows.first() {
                let copy = |name: String| {
                    let info = reader.header.info(&name)?.clone();
                    let rows = rows.iter().map(|&row| reader.row::<u8>(&name, row).map(Cow::from));
                    Some(Rows {
                        rows: rows.collect::<Option<_>>()?,
                        name,
                        kind: info.dtype,
                        shape: info.shape[1..].to_vec(),
                    })
                };
                let names = open(&path)?.1.header.offset_keys();
                let tensors = names.into_iter().map(copy).collect::<Option<_>>().ok_or_else(|| damaged(&path))?;
                self.write(ids[first], tensors, &label)?;
            }
            remove(&path)?;
        }
        // This fails, as it should, unless the folder is now empty.
        let _ = std::fs::remove_dir(&self.folder);
        Ok(())
    }
}

/// Hashes what passes through it.
pub(super) struct Hashing<'a>(pub Xxh3, pub &'a mut dyn Write);

impl Hashing<'_> {
    pub fn digest(&self) -> String {
        format!("{:016x}", self.0.digest())
    }
}

impl Write for Hashing<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.write(bytes).inspect(|&written| self.0.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.1.flush()
    }
}

fn bytes<N: bytemuck::Pod>(values: Cow<[N]>) -> Cow<[u8]> {
    match values {
        Cow::Borrowed(values) => bytemuck::cast_slice(values).into(),
        Cow::Owned(values) => bytemuck::cast_slice(&values).to_vec().into(),
    }
}

fn chunks(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(entries(folder)?.into_iter().filter(|path| path.extension().is_some_and(|kind| kind == "safetensors")).collect())
}

fn damaged(path: &Path) -> Error {
    Error::Failed(format!(
        "{} is damaged: it is truncated or was altered. Delete it, and `study` will compute that part again",
        path.display()
    ))
}

fn open(path: &Path) -> Result<(Label, Reader)> {
    let reader = Reader::open(path).map_err(|error| match error.kind() {
        ErrorKind::InvalidData | ErrorKind::UnexpectedEof => damaged(path),
        _ => Error::at(path)(error),
    })?;
    let label = reader.metadata(METADATA).and_then(|label| serde_json::from_str(label).ok());
    Ok((label.ok_or_else(|| damaged(path))?, reader))
}
