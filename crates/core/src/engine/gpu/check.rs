//! Checks a device's losses and gradients before any run, since a driver's compiler can be wrong.

use std::sync::Arc;

use super::device::Device;
use super::kernel::{DRAWS_MOMENTUM, Kernel};
use super::particles::Particles;
use crate::engine::{Centre, Engine, EngineKind, Leapfrog, Start, Trajectories, gradients, losses, squared_distance};
use crate::error::Result;
use crate::model::data::Dataset;
use crate::model::network::{Network, squared_norm};
use crate::model::prior::Prior;
use crate::random::Key;

const NETWORKS: u64 = 5;
/// candle is slow, so it checks about this number of rows, and the default engine checks them all.
const ROWS_FOR_CANDLE: usize = 100;
/// The greatest relative errors.
const LOSS_TOLERANCE: f64 = 1e-4;
const GRADIENT_TOLERANCE: f64 = 1e-3;
/// A loss or a gradient counts as at least this large.
const SMALL: f64 = 1e-3;

pub fn checked_kernel(device: Arc<Device>, network: &Network, data: &Dataset) -> Result<Kernel> {
    let kernel = Kernel::new(device.clone(), network, data)?;
    let networks = Vec::from_iter((0..NETWORKS).map(|seed| network.start(seed)));
    let networks = Vec::from_iter(networks.iter().map(Vec::as_slice));
    let some = data.select(&Vec::from_iter((0..data.len()).step_by(data.len().div_ceil(ROWS_FOR_CANDLE))));
    require_agreement(&Kernel::new(device, network, &some)?, &*EngineKind::Candle.build(network, &some), &networks)?;
    require_agreement(&kernel, &*EngineKind::Simd.build(network, data), &networks)?;
    Ok(kernel)
}

pub(super) fn require_agreement(kernel: &Kernel, engine: &dyn Engine, networks: &[&[f32]]) -> Result<()> {
    let theirs = losses(engine, networks).into_iter().zip(gradients(engine, networks));
    let (mut wrong_losses, mut wrong_gradients) = (0, 0);
    for ((loss, gradient), (true_loss, true_gradient)) in
        losses_and_gradients(kernel, networks)?.into_iter().zip(theirs)
    {
        let loss_error = (loss - true_loss).abs() / true_loss.max(SMALL);
        let gradient_error =
            (squared_distance(&gradient, &true_gradient) / squared_norm(&true_gradient).max(SMALL * SMALL)).sqrt();
        wrong_losses += usize::from(loss_error.is_nan() || loss_error > LOSS_TOLERANCE);
        wrong_gradients += usize::from(gradient_error.is_nan() || gradient_error > GRADIENT_TOLERANCE);
    }
    // Rounding can put one row on the other side of a ReLU's corner, and so change one network's gradient.
    if wrong_losses > 0 || wrong_gradients > 1 {
        return Err(kernel.device.error(&format!(
            "differs from the CPU in {wrong_losses} losses and {wrong_gradients} gradients of {}; update its driver, or use the CPU engine",
            networks.len()
        )));
    }
    Ok(())
}

/// By the very code that samples. A trajectory of no steps gives half a kick. From rest at the prior's centre, with nβ = 2
/// and a step of −1, that leaves the gradient as the momentum.
pub(super) fn losses_and_gradients(kernel: &Kernel, networks: &[&[f32]]) -> Result<Vec<(f64, Vec<f32>)>> {
    let prior = Prior::with_sigmas(&vec![1.0; kernel.dim()]);
    let mut particles = Particles::new(kernel, networks, &prior, Centre::Start)?;
    let start = |_| Start { loss: 0.0, nbeta: 2.0, step_range: [-1.0; 2], key: Key::new("check") };
    let leapfrog =
        Leapfrog { prior: &prior, subset: None, scales: &prior.widths, steps: 0, thermostat: None, corner: 0.0 };
    let all = [Trajectories { first_particle: 0, starts: networks.iter().map(start).collect(), leapfrog }];
    let mut batch = particles.batch(&all);
    batch.walkers.iter_mut().for_each(|walker| walker.flags &= !DRAWS_MOMENTUM);
    let ends = particles.run(&all, &batch)?.concat();
    Ok(ends.iter().map(|end| end.loss).zip(particles.momenta()?).collect())
}
