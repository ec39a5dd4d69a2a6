//! An output folder whose files appear whole or not at all, and which never takes over someone else's.

use std::fs;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use moonbayes_core::error::{Error, Result, input};

use super::cache_key::{forget_former_tolerance, unstated_settings};
use crate::settings::{Change, Settings};

const TEMPORARY: &str = ".moonbayes-tmp-";
/// Files that operating systems leave in an otherwise empty folder. They are ignored, as is every hidden name, such as
/// `.ipynb_checkpoints`.
const SYSTEM_FILES: [&str; 7] =
    ["lost+found", "Thumbs.db", "desktop.ini", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"];
const CELLS: &str = "cells";
const LOGS: &str = "logs";

/// Writes beside the target and renames, so that a reader sees the old file or the new one and never a part.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    write_streamed(path, |file| file.write_all(bytes).map(|()| path.to_owned()))
}

/// As [`write_whole`], for a file that is written bit by bit. `fill` returns its path, which is beside `near`.
pub fn write_streamed(near: &Path, fill: impl FnOnce(&mut dyn Write) -> std::io::Result<PathBuf>) -> Result<()> {
    let parent = near.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(parent).map_err(Error::at(parent))?;
    // Opened by hand because `tempfile`'s own files are private to their owner, whatever the umask.
    let create = |path: &Path| fs::File::create_new(path);
    let file = tempfile::Builder::new().prefix(TEMPORARY).make_in(parent, create).map_err(Error::at(near))?;
    let write = || {
        let mut buffered = BufWriter::with_capacity(1 << 16, file.as_file());
        let path = fill(&mut buffered)?;
        buffered.into_inner()?.sync_all().map(|()| path)
    };
    let path = write().map_err(Error::at(near))?;
    file.persist(&path).map_err(|failure| Error::at(&path)(failure.error))?;
    Ok(())
}

/// Gives `path` the contents of `source`, as a hard link where the file system allows, so that they take space only once.
/// The two stay independent, since our files are only ever replaced, and never written into.
pub(super) fn share(source: &Path, path: &Path) -> Result<()> {
    let parent = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(parent).map_err(Error::at(parent))?;
    match tempfile::Builder::new().prefix(TEMPORARY).make_in(parent, |link| fs::hard_link(source, link)) {
        // Renaming does nothing if the two are one file already, so the link is then removed as it is dropped.
        Ok(link) => fs::rename(link.path(), path).map_err(Error::at(path)),
        Err(_) => {
            write_streamed(path, |file| std::io::copy(&mut fs::File::open(source)?, file).map(|_| path.to_owned()))
        }
    }
}

/// The entries of a folder in order, without system files; none if it does not exist.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) if error.kind() == ErrorKind::NotADirectory => {
            return Err(input!("{} is a file, not a folder", folder.display()));
        }
        listing => listing.and_then(Iterator::collect::<std::io::Result<Vec<_>>>).map_err(Error::at(folder))?,
    };
    let counts = |name: &str| !name.starts_with('.') && !SYSTEM_FILES.contains(&name);
    let mut paths: Vec<_> =
        listing.iter().filter(|entry| counts(&entry.file_name().to_string_lossy())).map(fs::DirEntry::path).collect();
    paths.sort();
    Ok(paths)
}

/// Removes a file, if it is there.
pub(super) fn remove(path: &Path) -> Result<()> {
    fs::remove_file(path).or_else(|error| match error.kind() {
        ErrorKind::NotFound => Ok(()),
        _ => Err(Error::at(path)(error)),
    })
}

/// What a folder is for, which its first file tells.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Run,
    Scoreboard,
    Sweep,
    Wells,
}

impl Purpose {
    pub const ALL: [Self; 4] = [Self::Run, Self::Scoreboard, Self::Sweep, Self::Wells];

    fn marker(self) -> &'static str {
        match self {
            Self::Run => "config.toml",
            Self::Scoreboard => "scoreboard.toml",
            Self::Sweep => "sweep.toml",
            Self::Wells => "wells.toml",
        }
    }

    pub fn matches_folder(self, path: &Path) -> bool {
        path.join(self.marker()).exists()
    }
}

/// Where a path leads, though its end may not exist yet.
pub fn resolved(path: &Path) -> PathBuf {
    let step = |mut so_far: PathBuf, part| {
        if part == Component::ParentDir {
            so_far.pop();
        } else {
            so_far.push(part);
        }
        so_far.canonicalize().unwrap_or(so_far)
    };
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned()).components().fold(PathBuf::new(), step)
}

#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
    purpose: Purpose,
}

impl Folder {
    /// Accepts a folder that is empty, or whose settings file is alone in it or states a format. Writes nothing.
    ///
    /// The settings are always the first file written, so a folder that another command is just creating passes.
    /// Only Slurm's logs come sooner.
    pub fn open(path: &Path, purpose: Purpose) -> Result<Self> {
        let folder = Self { path: path.to_owned(), purpose };
        let marker = folder.settings_file();
        let is_log = |file: &PathBuf| file.extension().is_some_and(|kind| kind == "log");
        let is_ours = |entry: &PathBuf| {
            *entry == marker || *entry == folder.logs() && entries(entry).is_ok_and(|logs| logs.iter().all(is_log))
        };
        let Some(other) = entries(path)?.into_iter().find(|entry| !is_ours(entry)) else { return Ok(folder) };
        if folder.states_format()? {
            return Ok(folder);
        }
        Err(input!(
            "{} holds other files, such as {}, and no {} of ours; choose a new or empty folder",
            path.display(),
            other.file_name().unwrap_or_default().display(),
            purpose.marker()
        ))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn logs(&self) -> PathBuf {
        self.join(LOGS)
    }

    /// Where a sweep keeps the cell of this name.
    pub fn cell(&self, name: &str) -> PathBuf {
        self.join(CELLS).join(name)
    }

    pub fn is_cell(&self) -> bool {
        let cells = self.path.canonicalize().ok().and_then(|path| Some(path.parent()?.to_owned()));
        cells.is_some_and(|cells| cells.ends_with(CELLS) && Purpose::Sweep.matches_folder(&cells.join("..")))
    }

    fn settings_file(&self) -> PathBuf {
        self.join(self.purpose.marker())
    }

    /// Whether there is a settings file that the program wrote.
    fn states_format(&self) -> Result<bool> {
        let is_format = |line: &str| line.split('=').next().is_some_and(|key| key.trim() == "format");
        let file = self.settings_file();
        Ok(file.exists() && moonbayes_input::text::read(&file, 32)?.lines().any(is_format))
    }

    /// The settings of a run or a sweep as they stand on disk, if they do.
    pub fn settings(&self) -> Result<Option<Settings>> {
        self.read_settings(|change| !change.is_chosen)
    }

    /// Like [`Self::settings`], but includes the values that the program chose.
    pub fn settings_with_choices(&self) -> Result<Option<Settings>> {
        self.read_settings(|_| true)
    }

    fn read_settings(&self, is_wanted: impl Fn(&Change) -> bool) -> Result<Option<Settings>> {
        let file = self.settings_file();
        if !file.exists() {
            return Ok(None);
        }
        let mut changes: Vec<Change> = Change::read(&file)?.into_iter().filter(is_wanted).collect();
        let mut settings = Settings::default();
        if self.states_format()? {
            settings = unstated_settings();
            forget_former_tolerance(&mut changes);
        }
        settings.apply(&changes)?;
        Ok(Some(settings))
    }

    pub fn save_settings(&self, toml: &str) -> Result<()> {
        self.write(self.purpose.marker(), toml)
    }

    /// Leaves a file alone if it already holds these bytes.
    pub(super) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        if self.read(name).is_some_and(|old| old == bytes.as_ref()) {
            return Ok(());
        }
        write_whole(&self.join(name), bytes.as_ref())
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.join(name)).ok()
    }

    /// The PNG files under `plots/`, by name.
    pub fn pictures(&self) -> Vec<(String, Vec<u8>)> {
        let picture = |path: &std::path::PathBuf| {
            let name = format!("plots/{}", path.file_name()?.to_str().filter(|name| name.ends_with(".png"))?);
            self.read(&name).map(|bytes| (name, bytes))
        };
        entries(&self.join("plots")).unwrap_or_default().iter().filter_map(picture).collect()
    }
}

/// Makes a client of NFS forget what it has cached of a run's folders, by changing each of them.
pub fn refresh(run: &Path) {
    fn touch(folder: &Path, depth: usize) {
        drop(tempfile::Builder::new().prefix(TEMPORARY).tempfile_in(folder));
        let inner = entries(folder).unwrap_or_default().into_iter().filter(|entry| depth > 0 && entry.is_dir());
        inner.for_each(|inner| touch(&inner, depth - 1));
    }
    touch(run, 0);
    touch(&run.join("store"), 2);
}
