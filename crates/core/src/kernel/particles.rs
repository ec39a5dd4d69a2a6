//! Draws with their losses.

use serde::{Deserialize, Serialize};

/// Equally weighted draws of one replicate.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Particles {
    /// End to end.
    pub particles: Vec<f32>,
    pub losses: Vec<f64>,
}

impl Particles {
    /// From draws that are each given by a set and a place in it.
    pub fn gathered<'a>(draws: impl IntoIterator<Item = (&'a Self, usize)>) -> Self {
        let mut all = Self::default();
        for (set, place) in draws {
            all.particles.extend(set.draws().nth(place).expect("a place in the set"));
            all.losses.push(set.losses[place]);
        }
        all
    }

    /// Cuts them into sets of this size.
    pub fn split(&self, size: usize) -> Vec<Self> {
        let parts =
            self.particles.chunks(self.particles.len() / self.losses.len() * size).zip(self.losses.chunks(size));
        parts.map(|(particles, losses)| Self { particles: particles.to_vec(), losses: losses.to_vec() }).collect()
    }

    /// The last draw of each of `count` equal parts. If there are too few draws, some are repeated.
    pub fn last_of_each(&self, count: usize) -> Self {
        Self::gathered((1..=count).map(|part| (self, (part * self.losses.len() - 1) / count)))
    }

    pub fn draws(&self) -> std::slice::Chunks<'_, f32> {
        self.particles.chunks(self.particles.len() / self.losses.len())
    }
}
