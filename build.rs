//! Fingerprints the source of the crates that work findings out. A run's caches are kept under that, so no build reads another's.
//! It also tells the command whether this build leaves candle unoptimized.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use xxhash_rust::xxh3::Xxh3;

/// The variables that give each crate's folder.
const ROOTS: [&str; 3] = ["DEP_MOONBAYES_CORE_ROOT", "DEP_MOONBAYES_PAPER_ROOT", "CARGO_MANIFEST_DIR"];

fn hash_folder(folder: &Path, hasher: &mut Xxh3) -> io::Result<()> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash_folder(&path, hasher)?;
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            hasher.update(&fs::read(path)?);
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let mut hasher = Xxh3::new();
    for root in ROOTS {
        let source = PathBuf::from(env::var_os(root).expect("cargo gives each crate's folder")).join("src");
        println!("cargo::rerun-if-changed={}", source.display());
        hash_folder(&source, &mut hasher)?;
    }
    println!("cargo::rustc-env=MOONBAYES_BUILD={:016x}", hasher.digest());
    let is = |variable: &str, value: &str| env::var(variable).is_ok_and(|found| found == value);
    if is("PROFILE", "release") && is("OPT_LEVEL", "0") {
        println!("cargo::rustc-env=MOONBAYES_SLOW_CANDLE=1");
    }
    Ok(())
}
