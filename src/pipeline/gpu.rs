//! The GPU that a command opens, and the settings that follow from it.

use std::path::Path;
use std::sync::Mutex;

use moonbayes_core::engine::{EngineKind, Gpu};
use moonbayes_core::error::Result;
use moonbayes_core::sampler::SmcSettings;

use super::context::Context;
use crate::settings::Change;
use crate::store::chunks::ChunkDir;
use crate::store::folder::{Folder, Purpose};

/// The GPU, if the command asks for it. It is opened once, and the user is then told which it is.
pub fn open(context: Context) -> Result<Option<Gpu>> {
    static OPEN: Mutex<Option<Gpu>> = Mutex::new(None);
    if context.engine != EngineKind::Gpu {
        return Ok(None);
    }
    let mut open = OPEN.lock().expect("opening does not panic");
    if open.is_none() {
        let gpu = open.insert(Gpu::open()?);
        let caveat = if gpu.is_software() { " This is a software device, and slower than the CPU engine." } else { "" };
        context.note(&format!("GPU: {}.{caveat}", gpu.name()));
    }
    Ok(open.clone())
}

/// A sampling command's `changes`, and then the GPU's defaults for whatever is still at the CPU's. They become the folder's
/// own settings, so that any build finds the draws again. A folder that has draws from a GPU keeps its settings.
pub fn with_defaults(path: &Path, purpose: Purpose, mut changes: Vec<Change>, context: Context) -> Result<Vec<Change>> {
    let Some(gpu) = open(context)? else { return Ok(changes) };
    let mut settings = Folder::open(path, purpose)?.settings()?.unwrap_or_default();
    for dir in ChunkDir::all(path, "smc")? {
        if dir.ids()?.signature.is_some_and(|signature| signature.engine == EngineKind::Gpu) {
            return Ok(changes);
        }
    }
    settings.apply(&changes)?;
    let all = [settings.smc, SmcSettings::default(), SmcSettings::for_gpu(&gpu)];
    for (key, [now, on_cpu, on_gpu]) in
        [("smc.particles", all.map(|smc| smc.particles as f64)), ("smc.budget", all.map(|smc| smc.budget))]
    {
        let is_stated = changes.iter().any(|change| change.key == key && change.is_typed());
        if now == on_cpu && now != on_gpu && !is_stated {
            changes.push(Change::new(key, &on_gpu.to_string()));
        }
    }
    Ok(changes)
}
