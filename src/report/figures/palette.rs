//! Colours, each with one meaning in every figure. They come from Okabe and Ito's and Paul Tol's sets, which readers
//! with any common colour blindness can tell apart.

pub use moonbayes_chart::INK;
use moonbayes_chart::{Name, RGBColor};
use moonbayes_core::two_sample::spaces::FeatureSpace;
use moonbayes_paper::analysis::clusters::posterior::PosteriorKind;
use moonbayes_paper::tempering::Candidate;

use crate::text::name_of;

const fn rgb(hex: u32) -> RGBColor {
    RGBColor((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

pub const GUIDE: RGBColor = rgb(0x777777);
pub const EXACT_LEMMA: RGBColor = rgb(0xAA4499);
pub const OTHER_READING: RGBColor = rgb(0x44AA99);

pub fn cluster(index: usize) -> RGBColor {
    const COLOURS: [u32; 12] = [
        0x0072B2, 0xE69F00, 0x009E73, 0xCC79A7, 0xD55E00, 0x56B4E9, 0xF0E442, 0x663333, 0x225555, 0xAAAA00, 0xFFAABB,
        0x666633,
    ];
    rgb(COLOURS[index % COLOURS.len()])
}

/// For runs that are drawn together.
pub fn run(index: usize) -> RGBColor {
    const COLOURS: [u32; 6] = [0x222222, 0xBB5566, 0x4477AA, 0x228833, 0xDDAA33, 0xAA3377];
    rgb(COLOURS[index % COLOURS.len()])
}

/// For the `index`-th of `count` ordered values, such as steps or orders: from pale to dark violet.
pub fn ordered(index: usize, count: usize) -> RGBColor {
    let share = if count > 1 { index as f64 / (count - 1) as f64 } else { 1.0 };
    let mix = |pale: f64, dark: f64| (pale + share * (dark - pale)) as u8;
    RGBColor(mix(205.0, 45.0), mix(180.0, 0.0), mix(225.0, 75.0))
}

/// Greys, since the clusters have the colours.
pub fn class(index: usize, count: usize) -> RGBColor {
    let grey = (200 - if count == 2 { 110 } else { 180 } * index / (count - 1)) as u8;
    RGBColor(grey, grey, grey)
}

pub fn aspect(aspect: FeatureSpace) -> RGBColor {
    rgb(match aspect {
        FeatureSpace::Weights => 0xDDAA33,
        FeatureSpace::Function => 0x004488,
    })
}

/// The four steady states of the Fokker–Planck study.
pub fn steady_state(index: usize) -> RGBColor {
    [INK, rgb(0xDDCC77), rgb(0x77AADD), rgb(0xAA4499)][index]
}

/// Where a distribution over clusters comes from.
#[derive(Clone, Copy)]
pub enum Source {
    Sgd(Candidate),
    Posterior(PosteriorKind),
}

impl Source {
    /// SGD, tempered SGD and the posterior are light, middling and dark, so that they differ in greyscale too.
    pub fn colour(self) -> RGBColor {
        rgb(match self {
            Self::Sgd(Candidate::Sgd) => 0xBBBBBB,
            Self::Sgd(Candidate::Reweighted | Candidate::IntegratedControl) => 0x8C510A,
            Self::Sgd(Candidate::Integrated | Candidate::Density | Candidate::Mass | Candidate::MassN) => 0xCC6677,
            Self::Posterior(PosteriorKind::Smc) => 0x332288,
            Self::Posterior(PosteriorKind::Sgld) => 0xDDCC77,
            Self::Posterior(PosteriorKind::SmcTempered) => 0x66BBEE,
        })
    }

    pub fn css_colour(self) -> String {
        let RGBColor(red, green, blue) = self.colour();
        format!("rgb({red}, {green}, {blue})")
    }

    /// Its key is the one that summary.json has for it.
    pub fn name(self) -> Name {
        let key = match self {
            Self::Sgd(candidate) => name_of(candidate),
            Self::Posterior(kind) => name_of(kind),
        };
        (key, self.label()).into()
    }

    pub fn label(self) -> String {
        match self {
            Self::Sgd(Candidate::Sgd) => "untempered SGD".to_owned(),
            Self::Sgd(Candidate::Reweighted) => "reweighted (control)".to_owned(),
            Self::Sgd(Candidate::IntegratedControl) => "control".to_owned(),
            Self::Sgd(rule) => format!("tempered SGD ({})", name_of(rule)),
            Self::Posterior(PosteriorKind::Smc) => "posterior (smc)".to_owned(),
            Self::Posterior(PosteriorKind::Sgld) => "paper's posterior (sgld)".to_owned(),
            Self::Posterior(PosteriorKind::SmcTempered) => "tempered posterior".to_owned(),
        }
    }
}
