//! The command `trim`, which reduces a run to fewer seeds or epochs.

use moonbayes_core::error::{Result, require};
use moonbayes_paper::seeds::Seeds;

use crate::pipeline::open_run::OpenRun;
use crate::pipeline::stages::train;
use crate::store::chunks::ChunkDir;
use crate::store::{cache_key, solutions};

/// What is to be kept. With neither seeds nor epochs, that is the training that has finished.
#[cfg_attr(feature = "cli", derive(clap::Args))]
pub struct Trim {
    /// The seeds to keep; 9 means 0..9
    #[cfg_attr(feature = "cli", arg(long, value_name = "N|A..B"))]
    seeds: Option<Seeds>,
    /// The epochs to go back to
    #[cfg_attr(feature = "cli", arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..)))]
    epochs: Option<u32>,
    /// Delete the finished work that is left out, instead of hiding it
    #[cfg_attr(feature = "cli", arg(long))]
    pub delete: bool,
}

/// The solutions at one length of training.
struct Length {
    epochs: usize,
    seeds: Seeds,
    dir: ChunkDir,
}

/// Narrows the run's seeds and epochs. Returns how many stored solutions are now left out.
pub fn trim(open_run: &mut OpenRun, trim: &Trim) -> Result<usize> {
    let length = |dir: ChunkDir| {
        let epochs = if open_run.run.is_imported() {
            open_run.run.settings.sgd.epochs
        } else {
            cache_key::epochs(&dir.cache_key)
        };
        Ok(Length { epochs, seeds: dir.ids()?.items.into_keys().collect(), dir })
    };
    let lengths: Vec<Length> =
        solutions::dirs_with_same_training(&open_run.run)?.into_iter().map(length).collect::<Result<_>>()?;
    let Kept { seeds, epochs } = narrowed(open_run, trim, &lengths)?;
    let left_out =
        |length: &Length| length.seeds.iter().filter(|&&seed| length.epochs > epochs || !seeds.has(seed)).count();
    let count = lengths.iter().map(left_out).sum();

    let folder = open_run.run.folder.clone();
    let lock = folder.lock()?;
    if lock.is_busy()? || folder.settings()? != open_run.run.saved {
        return Err(crate::pipeline::sharing::in_use(&folder, "the seeds and epochs that it has"));
    }
    let contents = &mut open_run.run.contents;
    contents.hide(lengths.iter().flat_map(|length| length.seeds.iter().copied()).filter(|&seed| !seeds.has(seed)));
    contents.hidden_epochs = lengths.iter().map(|length| length.epochs).filter(|&longer| longer > epochs).collect();
    open_run.run.settings.sgd.seeds = seeds.clone();
    open_run.run.settings.sgd.epochs = epochs;
    open_run.commit_under(&lock)?;
    if trim.delete {
        for length in &lengths {
            let kept = |seed| length.epochs <= epochs && seeds.has(seed);
            train::forget(&open_run.run, &length.dir, kept)?;
            length.dir.retain(kept)?;
        }
        open_run.run.contents.hidden_seeds = None;
        open_run.run.contents.hidden_epochs = Vec::new();
        open_run.run.save(&lock, &open_run.run.settings)?;
    }
    Ok(count)
}

/// The training that a run keeps.
struct Kept {
    seeds: Seeds,
    epochs: usize,
}

/// Decides what to keep. `lengths` are sorted longest first.
fn narrowed(open_run: &OpenRun, trim: &Trim, lengths: &[Length]) -> Result<Kept> {
    let now = &open_run.run.settings.sgd;
    let name = open_run.run.path().display();
    let among = |seeds: &Seeds| now.seeds.iter().copied().filter(|&seed| seeds.has(seed)).collect::<Seeds>();
    if trim.seeds.is_none() && trim.epochs.is_none() {
        let finished = lengths.iter().rev().filter(|length| length.epochs <= now.epochs);
        let fullest = finished
            .map(|length| Kept { seeds: among(&length.seeds), epochs: length.epochs })
            .max_by_key(|kept| kept.seeds.len());
        let fullest = fullest.filter(|kept| !kept.seeds.is_empty());
        return fullest.ok_or_else(|| {
            moonbayes_core::error::input!("{name} has no finished training; say what to keep with --seeds or --epochs")
        });
    }
    let seeds = trim.seeds.as_ref().map_or(now.seeds.clone(), among);
    let epochs = trim.epochs.map_or(now.epochs, |epochs| epochs as usize);
    require!(!seeds.is_empty(), "{name} has the seeds {}, and none of those to keep", now.seeds);
    require!(
        epochs <= now.epochs,
        "{name} has {} epochs, and `trim` only goes back; use `train --epochs {epochs}`",
        now.epochs
    );
    // Training cannot be undone. Only one that never finished may be given up whole.
    if let Some(shortest) = lengths.last().filter(|shortest| shortest.epochs > epochs) {
        require!(
            lengths.len() == 1 && !seeds.iter().all(|&seed| shortest.seeds.has(seed)),
            "{name} can give back {} epochs at the least, not {epochs}; train those in a new folder",
            shortest.epochs
        );
    }
    Ok(Kept { seeds, epochs })
}
