//! The GPU engine: HMC trajectories in generated WGSL, through wgpu. Only the Cargo feature `gpu` builds its working parts.
//!
//! Each module imports only those before it.

#[cfg(feature = "gpu")]
mod device;
#[cfg(feature = "gpu")]
mod layout;
#[cfg(feature = "gpu")]
mod shader;

#[cfg(feature = "gpu")]
mod kernel;
#[cfg(feature = "gpu")]
mod particles;

#[cfg(feature = "gpu")]
mod check;
#[cfg(all(test, feature = "gpu"))]
mod tests;

use std::sync::Arc;

use super::Accelerator;
use crate::error::Result;
use crate::model::data::Dataset;
use crate::model::network::Network;

/// The kinds of device. wgpu does not say how many cores one has, and timing it would make results vary between runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GpuKind {
    Discrete,
    Integrated,
    Software,
}

impl GpuKind {
    /// The number of trajectories that keep such a device busy. An H100 has 132 multiprocessors, with room for about four
    /// workgroups in each.
    pub fn chains(self) -> usize {
        match self {
            Self::Discrete => 512,
            Self::Integrated => 128,
            Self::Software => 16,
        }
    }

    /// The core-minutes of work in ten minutes. The first is a quarter of an H100's peak of 3.3·10¹³ multiply-adds a second.
    pub fn work_in_ten_minutes(self) -> f64 {
        match self {
            Self::Discrete => 2500.0,
            Self::Integrated => 250.0,
            Self::Software => 2.5,
        }
    }
}

/// An open GPU. Results repeat to the bit on one device and driver, and differ between devices.
///
/// It needs the Cargo feature `gpu`. A clone shares the device.
#[derive(Clone)]
pub struct Gpu(Arc<dyn Backend>);

trait Backend: Send + Sync {
    fn name(&self) -> &str;
    fn kind(&self) -> GpuKind;
    fn load(self: Arc<Self>, network: &Network, data: &Dataset) -> Result<Box<dyn Accelerator>>;
}

impl Gpu {
    /// Opens the machine's most powerful device, through Vulkan or Metal.
    ///
    /// # Errors
    /// If there is none, or this build lacks the feature `gpu`.
    pub fn open() -> Result<Self> {
        #[cfg(feature = "gpu")]
        return Ok(Self(Arc::new(device::Device::open()?)));
        #[cfg(not(feature = "gpu"))]
        Err(crate::error::input!(
            "this build has no GPU engine; in the source's folder, run `cargo install --locked --path . --features gpu`"
        ))
    }

    /// The device and its driver.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// Whether the CPU only imitates a GPU, which is slower than the CPU's own engine.
    pub fn is_software(&self) -> bool {
        self.kind() == GpuKind::Software
    }

    #[doc(hidden)]
    pub fn kind(&self) -> GpuKind {
        self.0.kind()
    }

    /// Compiles the network's kernel, and checks its losses and gradients. It refuses what the device cannot serve.
    #[doc(hidden)]
    pub fn load(&self, network: &Network, data: &Dataset) -> Result<Box<dyn Accelerator>> {
        self.0.clone().load(network, data)
    }
}

#[cfg(feature = "gpu")]
impl Backend for device::Device {
    fn name(&self) -> &str {
        &self.name
    }

    fn kind(&self) -> GpuKind {
        self.kind
    }

    fn load(self: Arc<Self>, network: &Network, data: &Dataset) -> Result<Box<dyn Accelerator>> {
        Ok(Box::new(check::checked_kernel(self, network, data)?))
    }
}
