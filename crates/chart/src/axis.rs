//! An axis, and the range and ticks that it takes for given data.
//!
//! plotters' own axes hang or panic on a zero on a log scale and on a range of zero width, so this type replaces them.

use moonbayes_core::stats::extent;
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};

enum Scale {
    Linear,
    Log,
    /// The categories stand at 0, 1, 2, …
    Categories(Vec<String>),
}

pub struct Axis {
    pub(crate) label: String,
    /// Replaces the label in a PNG whose font lacks the label's characters.
    pub(crate) fallback_label: Option<&'static str>,
    scale: Scale,
    included: Vec<f64>,
    limits: (f64, f64),
    /// Whether the axis ends at its limits, with no margin.
    exact: bool,
}

impl Axis {
    pub fn linear(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            fallback_label: None,
            scale: Scale::Linear,
            included: Vec::new(),
            limits: (-1e300, 1e300),
            exact: false,
        }
    }

    pub fn log(label: impl Into<String>) -> Self {
        Self { scale: Scale::Log, limits: (1e-300, 1e300), ..Self::linear(label) }
    }

    pub fn categories(label: impl Into<String>, names: impl IntoIterator<Item = String>) -> Self {
        Self { scale: Scale::Categories(names.into_iter().collect()), ..Self::linear(label) }
    }

    /// An axis for a proportion, from 0 to 1.
    pub fn share(label: impl Into<String>) -> Self {
        Self::linear(label).reaching(0.0).reaching(1.0).within(0.0, 1.0)
    }

    /// An axis for the first (0) or the second (1) of the user's features.
    pub fn feature(name: &str, axis: usize) -> Self {
        Self { fallback_label: Some(["first feature", "second feature"][axis]), ..Self::linear(name) }
    }

    /// The name of the category at a coordinate, if this is an axis of categories.
    pub(crate) fn category(&self, place: f64) -> Option<&str> {
        let Scale::Categories(names) = &self.scale else { return None };
        if place.is_nan() {
            return None;
        }
        names.get(place.round() as usize).map(String::as_str)
    }

    pub fn reaching(mut self, value: f64) -> Self {
        self.included.push(value);
        self
    }

    /// Data beyond these limits is drawn at the edge.
    pub fn within(self, low: f64, high: f64) -> Self {
        Self { limits: (low, high), ..self }
    }

    pub(crate) fn with_exact_limits(self, low: f64, high: f64) -> Self {
        Self { exact: true, ..self.within(low, high) }
    }

    pub(crate) fn fit(&self, values: impl Iterator<Item = f64>) -> FittedAxis {
        let log = matches!(self.scale, Scale::Log);
        let transform = |value: f64| if log { value.log10() } else { value };
        let limits = (transform(self.limits.0), transform(self.limits.1));
        let (low, high) = extent(values.chain(self.included.iter().copied()).map(transform)).unwrap_or((0.0, 1.0));
        let low = low.clamp(limits.0, limits.1);
        let high = high.clamp(limits.0, limits.1);
        let margin = if high - low > 1e-9 * high.abs().max(1e-200) {
            0.04 * (high - low)
        } else {
            (0.5 * high.abs()).clamp(0.5, if log { 0.5 } else { 1e300 })
        };
        // Bars and counts start at the axis, with no margin below zero.
        let starts_at_zero = !log && low == 0.0 && (high > 0.0 || limits.0 == 0.0) && self.included.contains(&0.0);
        let (low, high) =
            if self.exact { limits } else { (if starts_at_zero { 0.0 } else { low - margin }, high + margin) };
        match &self.scale {
            Scale::Linear => FittedAxis { low, high, log, grid: true, ticks: linear_ticks(low, high) },
            Scale::Log => FittedAxis { low, high, log, grid: true, ticks: log_ticks(low, high) },
            Scale::Categories(names) => {
                let ticks = names.iter().enumerate().map(|(place, name)| (place as f64, name.clone())).collect();
                FittedAxis { low: -0.5, high: names.len().max(1) as f64 - 0.5, log, grid: false, ticks }
            }
        }
    }
}

/// At most seven ticks, spaced by 1, 2 or 5 times a power of ten.
fn linear_ticks(low: f64, high: f64) -> Vec<(f64, String)> {
    let power = ((high - low) / 6.5).log10().floor();
    let step = [1.0, 2.0, 5.0, 10.0]
        .map(|digit| digit * 10f64.powf(power))
        .into_iter()
        .find(|step| (high - low) / step <= 6.5)
        .unwrap_or(high - low);
    let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
    let label = |value: f64| {
        if value == 0.0 {
            "0".to_owned()
        } else if decimals > 5 || high.max(-low) >= 1e6 {
            format!("{value:.1e}")
        } else {
            format!("{value:.decimals$}")
        }
    };
    ((low / step).ceil() as i64..=(high / step).floor() as i64)
        .map(|i| (i as f64 * step, label(i as f64 * step).replace('-', "−")))
        .collect()
}

/// `low` and `high` are logarithms to base ten.
fn log_ticks(low: f64, high: f64) -> Vec<(f64, String)> {
    if high - low < 0.7 && low.abs() < 200.0 {
        let ticks = linear_ticks(10f64.powf(low), 10f64.powf(high));
        return ticks.into_iter().map(|(value, label)| (value.log10(), label)).collect();
    }
    let digits: &[u8] = if high - low < 2.2 { &[1, 2, 5] } else { &[1] };
    let stride = ((high - low) / 7.0).ceil() as i32;
    let plain = low > -4.0 && high < 5.0;
    let tick = |power: i32, digit: u8| {
        let raised: String = power
            .to_string()
            .chars()
            .map(|c| c.to_digit(10).and_then(|d| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(d as usize)).unwrap_or('⁻'))
            .collect();
        let label = match digit {
            _ if plain => format!("{:.*}", (-power).max(0) as usize, f64::from(digit) * 10f64.powi(power)),
            1 => format!("10{raised}"),
            _ => format!("{digit}·10{raised}"),
        };
        (f64::from(power) + f64::from(digit).log10(), label)
    };
    let powers = (low.floor() as i32..=high.ceil() as i32).filter(|power| power % stride == 0);
    powers
        .flat_map(|power| digits.iter().map(move |&digit| tick(power, digit)))
        .filter(|(place, _)| (low..=high).contains(place))
        .collect()
}

/// An axis with its range fixed. Its coordinates are logarithms if the axis is logarithmic.
#[derive(Clone)]
pub(crate) struct FittedAxis {
    pub low: f64,
    pub high: f64,
    log: bool,
    pub grid: bool,
    pub ticks: Vec<(f64, String)>,
}

impl FittedAxis {
    /// A value's coordinate, clamped to the range. NaN stays NaN.
    pub fn place(&self, value: f64) -> f64 {
        (if self.log { value.clamp(0.0, f64::INFINITY).log10() } else { value }).clamp(self.low, self.high)
    }
}

impl Ranged for FittedAxis {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (first, last): (i32, i32)) -> i32 {
        first + (f64::from(last - first) * ((value - self.low) / (self.high - self.low))).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            return Vec::new();
        }
        self.ticks.iter().map(|tick| tick.0).collect()
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for FittedAxis {
    fn format_ext(&self, value: &f64) -> String {
        self.ticks.iter().find(|tick| tick.0 == *value).map(|tick| tick.1.clone()).unwrap_or_default()
    }
}
