//! An output folder whose files appear whole or not at all, and which never takes over someone else's.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, input};

const TEMPORARY: &str = ".moonbayes-tmp-";
/// What file managers and git leave in a folder that is otherwise empty.
const LITTER: [&str; 4] = [".DS_Store", ".gitkeep", ".gitignore", "Thumbs.db"];

/// Writes beside the target and renames, so that a reader sees the old file or the new one and never a part.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(parent).map_err(Error::at(parent))?;
    // Opened by hand because `tempfile`'s own files are private to their owner, whatever the umask.
    let create = |path: &Path| fs::File::create_new(path);
    let file = tempfile::Builder::new().prefix(TEMPORARY).make_in(parent, create).map_err(Error::at(path))?;
    file.as_file().write_all(bytes).and_then(|()| file.as_file().sync_all()).map_err(Error::at(path))?;
    file.persist(path).map_err(|failure| Error::at(path)(failure.error))?;
    Ok(())
}

/// The entries of a folder in order, less litter and our own temporary files; none if it does not exist.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        Err(error) if error.kind() == ErrorKind::NotADirectory => {
            return Err(input!("{} is a file, not a folder", folder.display()));
        }
        listing => listing.and_then(Iterator::collect::<std::io::Result<Vec<_>>>).map_err(Error::at(folder))?,
    };
    let counts = |name: &str| !name.starts_with(TEMPORARY) && !LITTER.contains(&name);
    let mut paths: Vec<_> =
        listing.iter().filter(|entry| counts(&entry.file_name().to_string_lossy())).map(fs::DirEntry::path).collect();
    paths.sort();
    Ok(paths)
}

#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

impl Folder {
    /// Accepts a folder that is empty, or whose `marker` file is alone in it or states a format. Writes nothing.
    ///
    /// The marker is always the first file written, so a folder that another command is just creating passes.
    pub fn open(path: &Path, marker: &str) -> Result<Self> {
        let marker = path.join(marker);
        let Some(other) = entries(path)?.into_iter().find(|entry| *entry != marker) else {
            return Ok(Self(path.to_owned()));
        };
        let states_format =
            |text: String| text.lines().any(|line| line.split('=').next().is_some_and(|key| key.trim() == "format"));
        if marker.exists() && states_format(crate::text::read(&marker, 32)?) {
            return Ok(Self(path.to_owned()));
        }
        Err(input!(
            "{} holds other files, such as {}, and no {} of ours; choose a new or empty folder",
            path.display(),
            other.file_name().unwrap_or_default().display(),
            marker.file_name().unwrap_or_default().display()
        ))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Leaves a file alone if it already holds these bytes.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        let path = self.join(name);
        if fs::read(&path).is_ok_and(|old| old == bytes.as_ref()) { Ok(()) } else { write_whole(&path, bytes.as_ref()) }
    }

    pub fn write_json(&self, name: &str, value: &impl serde::Serialize) -> Result<()> {
        self.write(name, format!("{:#}\n", serde_json::json!(value)))
    }

    pub fn write_figure(&self, name: &str, svg: &str, png: &[u8]) -> Result<()> {
        self.write(&format!("plots/{name}.svg"), svg)?;
        self.write(&format!("plots/{name}.png"), png)
    }

    pub fn write_table(&self, name: &str, csv: &[u8], latex: &str) -> Result<()> {
        self.write(&format!("tables/{name}.csv"), csv)?;
        self.write(&format!("tables/{name}.tex"), latex)
    }

    pub fn write_report(&self, html: &str) -> Result<()> {
        self.write("report.html", html)
    }

    /// Removes a figure that no longer applies, so that it is not taken for a current one.
    pub fn remove_figure(&self, name: &str) -> Result<()> {
        ["svg", "png"].iter().try_for_each(|kind| {
            let path = self.join(&format!("plots/{name}.{kind}"));
            fs::remove_file(&path).or_else(|error| {
                if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(Error::at(&path)(error)) }
            })
        })
    }
}
