//! Numbers and names, as people are shown them.

pub use moonbayes_core::stats::{number, with_error};
pub use moonbayes_input::text::{listed, name_of};

/// A sample size: as it is if it is whole, and otherwise as [`number`] gives it.
pub fn size(nbeta: f64) -> String {
    if nbeta.fract() == 0.0 { nbeta.to_string() } else { number(nbeta) }
}

pub fn two_places(value: f64) -> String {
    if value.abs() < 100.0 { format!("{value:.2}").replace("-0.00", "0.00") } else { number(value) }
}

/// A mass or a divergence, or 0 if it is too small for any sample to tell from 0.
pub fn without_rounding_noise(value: f64) -> f64 {
    if value.abs() < 1e-9 { 0.0 } else { value }
}

pub fn percent(share: f64) -> String {
    let tiny = share > 0.0 && share < 0.0995;
    if share.is_nan() { number(share) } else { format!("{:.*}%", usize::from(tiny), 100.0 * share) }
}

pub fn yes_or_no(holds: bool) -> String {
    if holds { "yes" } else { "no" }.to_owned()
}
