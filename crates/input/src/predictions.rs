//! Reads a method's predictions at a run's test points.

use std::ops::Range;
use std::path::Path;

use moonbayes_core::advice::Advice;
use moonbayes_core::error::{Result, input, require};
use moonbayes_core::limits;
use moonbayes_core::model::Problem;
use moonbayes_core::model::data::{Data, Scale};
use moonbayes_core::stats::column;

use crate::batch::{Batch, DrawLayout};
use crate::noise::{self, Layout};
use crate::tensor_reader::Reader;
use crate::text::{listed, number};

pub const TENSOR: &str = "predictions";
pub(crate) const RESAMPLE: &str = "resample the draws by them and save the result";
/// How far from 1 probabilities may sum, which leaves room for half precision.
const SUM_TOLERANCE: f64 = 0.02;
/// A rounding step finer than this is negligible beside that of `f32` itself.
const MIN_ROUNDING_STEP: f64 = 2e-6;
/// The number of predictions of each output that are examined to detect rounding.
const ROUNDING_SAMPLE_SIZE: usize = 2000;

/// Reads a range of entries from the named tensor.
type Read<'a> = &'a mut dyn FnMut(&str, Range<usize>) -> Result<Vec<f64>>;

/// A source of predictions and any noise. Only one draw at a time is held in memory as `f64`.
pub struct PredictionSource<'a> {
    pub shape: &'a [usize],
    pub noise_shape: Option<&'a [usize]>,
    pub read: Read<'a>,
    pub in_label_units: bool,
    /// The name of the points at which the predictions were made, for messages.
    pub points: &'a str,
}

/// What the axes of the predictions' tensor mean.
struct Dimensions {
    stack: DrawLayout,
    points: usize,
    outputs: usize,
}

/// Opens the file, if it is complete and contains predictions.
pub fn open(path: &Path) -> Option<Reader> {
    let mut file = Reader::open(path).ok()?;
    (file.is_whole() && file.header.info(TENSOR).is_some()).then_some(file)
}

pub fn unpack(mut file: Reader, problem: &Problem, in_label_units: bool) -> Result<Batch> {
    let mut unused = file.header.offset_keys();
    unused.retain(|name| ![TENSOR, noise::TENSOR].contains(&name.as_str()));
    require!(
        unused.is_empty(),
        "only `{TENSOR}` and `{}` can be used, and it also has `{}`. Every draw counts alike, so if those are weights, {RESAMPLE}; otherwise leave them out",
        noise::TENSOR,
        unused.join("`, `")
    );
    let [shape, noise_shape] =
        [TENSOR, noise::TENSOR].map(|name| file.header.info(name).map(|info| info.shape.clone()));
    let given = PredictionSource {
        shape: &shape.unwrap_or_default(),
        noise_shape: noise_shape.as_deref(),
        read: &mut |name, places| file.numbers(name, places),
        in_label_units,
        points: if problem.data.test.is_some() { "test.csv" } else { "data.csv" },
    };
    given.batch(problem)
}

impl PredictionSource<'_> {
    /// Reads every draw, in the layout of [`Form::Predictions`](moonbayes_core::sample::method::Form).
    pub fn batch(self, problem: &Problem) -> Result<Batch> {
        let data = &problem.data;
        let wanted = problem.network.likelihood.outputs();
        let Dimensions { stack, points, outputs } = self.checked_shape(data)?;
        let (leading, others) = self.shape.split_at(self.shape.len() - 2);
        let draws: usize = leading.iter().product();
        let judged = data.judged_rows();
        limits::storable(draws as f64 * (judged.len() * wanted) as f64, "the number of draws in one file")?;
        let layout = self.noise_shape.map(|shape| Layout::from_shape(shape, leading, others)).transpose()?;
        let scale = |output: usize| if self.in_label_units { data.target_scale(output) } else { Scale::NONE };
        let places = || (0..wanted).flat_map(|output| judged.iter().map(move |&row| (row, output)));

        let labels = data.judged_points().labels;
        let mut batch = Batch { stack, label_probabilities: vec![0.0; labels.len()], ..Batch::default() };
        let stride = (draws * points).div_ceil(ROUNDING_SAMPLE_SIZE);
        let mut rounding_sample = Vec::new();
        for draw in 0..draws {
            let values = (self.read)(TENSOR, draw * points * outputs..(draw + 1) * points * outputs)?;
            for (row, point) in values.chunks(outputs).enumerate() {
                check_point(point, data, || format!("in draw {draw} at row {} of {}", row + 1, self.points))?;
                if (draw * points + row) % stride == 0 {
                    rounding_sample.push(point.to_vec());
                }
            }
            for ((sum, &row), &label) in batch.label_probabilities.iter_mut().zip(&judged).zip(&labels) {
                *sum += probability(&values[row * outputs..][..outputs], label.into());
            }
            // Two classes may come in one column or two, whichever the run has.
            let value = |(row, output): (usize, usize)| match outputs {
                1 if wanted == 2 && output == 0 => 1.0 - values[row],
                _ => scale(output).standardize(values[row * outputs + (output + outputs).saturating_sub(wanted)]),
            };
            let mut member = Vec::with_capacity(judged.len() * wanted);
            member.extend(places().map(|place| value(place) as f32));
            batch.members.push(member);

            let Some(layout) = &layout else { continue };
            let noises = (self.read)(noise::TENSOR, layout.places(draw))?;
            let noise = |(row, output): (usize, usize)| {
                let given = noises[(row * outputs + output) * layout.each / (points * outputs)];
                noise::checked(given / scale(output).deviation(), draw)
            };
            let is_one = layout.each == 1 && (outputs == 1 || !self.in_label_units);
            let mut own: Vec<f32> =
                places().take(if is_one { 1 } else { usize::MAX }).map(noise).collect::<Result<_>>()?;
            own.shrink_to_fit();
            batch.noises.push(own);
        }
        let steps =
            (0..outputs).map(|output| rounding_step(&column(&rounding_sample, output)) / scale(output).deviation());
        Ok(Batch { rounding: steps.filter(|&step| step > MIN_ROUNDING_STEP).fold(0.0, f64::max), ..batch })
    }

    /// Checks the tensor's shape against the data, and interprets its axes.
    fn checked_shape(&self, data: &Data) -> Result<Dimensions> {
        let shape = self.shape;
        let rows = data.test.as_ref().unwrap_or(&data.train).len();
        let (stack, points, outputs) = match *shape {
            [(1..), points, outputs] => (DrawLayout::Unknown, points, outputs),
            [first @ (1..), (1..), points, outputs] => (DrawLayout::TwoAxes(first), points, outputs),
            _ => {
                return Err(input!(
                    "`{TENSOR}` has the shape {shape:?}, and must be (draw, point, output) or (chain, draw, point, output)"
                ));
            }
        };
        require!(
            points == rows,
            "`{TENSOR}` has the shape {shape:?}, which is {points} points, and the run's {} has {rows} rows",
            self.points
        );
        let classes = data.train.classes;
        let targets = data.train.target_names.len();
        require!(
            classes > 0 || outputs != 2 * targets,
            "`{TENSOR}` has {outputs} outputs, and the data has {targets} targets. {}",
            noise::MEAN_AND_VARIANCE
        );
        let (full, what) = if classes == 0 { (targets, "targets") } else { (classes, "classes") };
        require!(
            outputs == full || (outputs, classes) == (1, 2),
            "`{TENSOR}` has {outputs} outputs, and the data has {full} {what}"
        );
        require!(
            classes == 0 || !self.in_label_units,
            advice: [Advice::option("label-units", "")];
            "--label-units is for a regression, and these labels are classes"
        );
        require!(
            classes == 0 || self.noise_shape.is_none(),
            "a `noise` is for a regression, and these labels are classes"
        );
        Ok(Dimensions { stack, points, outputs })
    }
}

/// Checks one point's predictions. `place` describes the point for an error message.
fn check_point(point: &[f64], data: &Data, place: impl Fn() -> String) -> Result<()> {
    require!(point.iter().all(|&x| (x as f32).is_finite()), "`{TENSOR}` has a NaN or an infinity {}", place());
    require!(
        data.train.is_regression() || are_probabilities(point),
        "`{TENSOR}` has {} {}, which are not probabilities. If they are logits, apply the {} first",
        listed(&point.iter().map(|&x| number(x)).collect::<Vec<_>>()),
        place(),
        if point.len() == 1 { "sigmoid" } else { "softmax" }
    );
    Ok(())
}

/// A class's probability at a point. Probabilities are normalized, so that a sum slightly over 1 gives no advantage.
fn probability(point: &[f64], class: usize) -> f64 {
    let probability = match point {
        [of_class_one] if class == 1 => *of_class_one,
        [of_class_one] => 1.0 - of_class_one,
        _ => point[class] / point.iter().sum::<f64>(),
    };
    probability.clamp(0.0, 1.0)
}

fn are_probabilities(point: &[f64]) -> bool {
    let sums_to_one = point.len() == 1 || (point.iter().sum::<f64>() - 1.0).abs() <= SUM_TOLERANCE;
    sums_to_one && point.iter().all(|x| (-1e-6..=1.0 + 1e-6).contains(x))
}

/// The coarsest common rounding step that fits all these numbers, measured at the largest of them: that of bf16, f16 or
/// f32, of some decimals, or of some significant digits. It is inferred from the values, since their type may have
/// changed after they were rounded.
fn rounding_step(some: &[f64]) -> f64 {
    let largest = some.iter().fold(0.0, |largest, x| x.abs().max(largest));
    let survive = |written: &dyn Fn(f64) -> String| some.iter().all(|&x| written(x).parse() == Ok(x as f32));
    let binary = [7, 10, 23].into_iter().filter(|bits| some.iter().all(|x| x.to_bits().trailing_zeros() >= 52 - bits));
    let decimals = (2..=6).filter(|&places| survive(&|x| format!("{x:.places$}")));
    let digits = (2..=5).filter(|&places| survive(&|x| format!("{x:.places$e}")));
    let steps = binary
        .map(|bits| libm::exp2(libm::log2(largest).floor() - f64::from(bits)))
        .chain(decimals.map(|places| libm::exp10(-(places as f64))))
        .chain(digits.map(|places| libm::exp10(libm::log10(largest).floor() - places as f64)));
    steps.fold(0.0, f64::max)
}
