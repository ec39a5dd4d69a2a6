//! Work spread over rayon's threads.
//!
//! rayon's own adaptors are compiled afresh for every closure, which lengthens the build. Here all work goes through
//! one compiled instance.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use rayon::prelude::*;

use crate::error::Result;

/// The least number of parts into which work is split. With fewer items than this, each is a part.
const PARTS: usize = 256;

/// A progress callback, which receives the amount of work just done in units that the caller chose.
pub type Tick<'a> = &'a (dyn Fn(u64) + Sync);

/// The cell's value, which `work` gives the first time. No lock is held meanwhile: a thread that waits inside `work`
/// takes up other tasks, and one of those might ask for the same cell.
pub fn once<T>(cell: &OnceLock<T>, work: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = work();
        cell.get_or_init(|| value)
    })
}

/// Does the work for each index below `count`, and starts no more after an error.
pub fn try_each(count: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
    (0..count).into_par_iter().with_max_len((count / PARTS).max(1)).try_for_each(work)
}

/// Maps the items in parallel. The results are in the order of the items.
pub fn map<T: Send, U: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    const ALONE: &str = "each slot has one worker";
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    let fill = |index: usize| {
        let (item, result) = &mut *slots[index].lock().expect(ALONE);
        *result = item.take().map(&work);
        Ok(())
    };
    try_each(slots.len(), &fill).expect("filling a slot gives no error");
    slots.into_iter().map(|slot| slot.into_inner().ok().and_then(|(_, result)| result).expect(ALONE)).collect()
}

/// As [`map`], but on this number of `threads` of their own, for work that may block. It takes the items in order, and
/// starts no more after an error.
pub fn try_map_on_threads<T: Copy + Sync, U: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(T) -> Result<U> + Sync,
) -> Result<Vec<U>> {
    let next = AtomicUsize::new(0);
    let done = Mutex::new(BTreeMap::new());
    let take_items = || loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        let Some(&item) = items.get(index) else { return };
        let result = work(item).inspect_err(|_| next.store(items.len(), Ordering::Relaxed));
        done.lock().expect("inserting does not panic").insert(index, result);
    };
    std::thread::scope(|scope| {
        for _ in 1..threads.min(items.len()) {
            scope.spawn(take_items);
        }
        take_items();
    });
    done.into_inner().unwrap_or_default().into_values().collect()
}

/// As [`map`], for work that gives any number of results.
pub fn flat_map<T: Send, U: IntoIterator + Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U::Item> {
    let mut all = Vec::new();
    map(items, work).into_iter().for_each(|some| all.extend(some));
    all
}
