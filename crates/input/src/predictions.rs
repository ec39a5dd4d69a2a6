//! Reads a method's predictions at a run's test points.

use moonbayes_core::error::{Result, input, require};
use moonbayes_core::model::Problem;
use safetensors::tensor::TensorView;

use crate::batch::{Batch, Stack};
use crate::tensor_file;
use crate::text::{listed, number};

pub const TENSOR: &str = "predictions";
/// How far from 1 probabilities may sum, which leaves room for half precision.
const LEEWAY: f64 = 0.02;
/// Rounding to a finer step than this is as good as none, beside that of `f32` itself.
const FINEST: f64 = 2e-6;

/// Each draw, as [`Form::Predictions`](moonbayes_core::model::method::Form) has it.
pub fn unpack(view: &TensorView, problem: &Problem, in_label_units: bool) -> Result<Batch> {
    let file = if problem.data.test.is_some() { "test.csv" } else { "data.csv" };
    batch(tensor_file::numbers(TENSOR, view, false)?, view.shape(), problem, file, in_label_units)
}

/// The same from the numbers themselves. `file` is what the points that they were made at are called.
pub fn batch(
    mut values: Vec<f64>,
    shape: &[usize],
    problem: &Problem,
    file: &str,
    in_label_units: bool,
) -> Result<Batch> {
    let (data, wanted) = (&problem.data, problem.network.likelihood.outputs());
    let rows = data.test.as_ref().unwrap_or(&data.train).len();
    let (stack, points, outputs) = match *shape {
        [(1..), points, outputs] => (Stack::Unknown, points, outputs),
        [first @ (1..), (1..), points, outputs] => (Stack::TwoAxes(first), points, outputs),
        _ => {
            return Err(input!(
                "`{TENSOR}` has the shape {shape:?}, and must be (draw, point, output) or (chain, draw, point, output)"
            ));
        }
    };
    require!(
        points == rows,
        "`{TENSOR}` has the shape {shape:?}, which is {points} points, and the run's {file} has {rows} rows"
    );
    let classes = data.train.classes;
    let (full, what) = if classes == 0 { (wanted, "targets") } else { (classes, "classes") };
    require!(
        outputs == full || (outputs, classes) == (1, 2),
        "`{TENSOR}` has {outputs} outputs, and the data has {full} {what}"
    );
    require!(classes == 0 || !in_label_units, "--label-units is for a regression, and these labels are classes");

    for (place, point) in values.chunks(outputs).enumerate() {
        let at = || format!("in draw {} at row {} of {file}", place / points, place % points + 1);
        require!(point.iter().all(|&x| (x as f32).is_finite()), "`{TENSOR}` has a NaN or an infinity {}", at());
        require!(
            classes == 0 || are_probabilities(point),
            "`{TENSOR}` has {} {}, which are not probabilities. If they are logits, apply the {} first",
            listed(&point.iter().map(|&x| number(x)).collect::<Vec<_>>()),
            at(),
            if outputs == 1 { "sigmoid" } else { "softmax" }
        );
    }
    let mut rounding = 0.0;
    for output in 0..outputs {
        let mut step = rounding_step(values.iter().skip(output).step_by(outputs).copied());
        if in_label_units {
            let scale = data.target_scale(output);
            values.iter_mut().skip(output).step_by(outputs).for_each(|value| *value = scale.standardize(*value));
            step /= scale.deviation();
        }
        if step > FINEST {
            rounding = step.max(rounding);
        }
    }
    // Two classes may come in one column or two, whichever the run has.
    let value = |point: &[f64], output: usize| match outputs {
        1 if wanted == 2 && output == 0 => 1.0 - point[0],
        _ => point[(output + outputs).saturating_sub(wanted)],
    };
    let judged = data.judged_rows();
    let member = |draw: &[f64]| {
        let at_points = |output| judged.iter().map(move |row| value(&draw[row * outputs..], output) as f32);
        (0..wanted).flat_map(at_points).collect()
    };
    Ok(Batch { members: values.chunks(points * outputs).map(member).collect(), stack, rounding, ..Batch::default() })
}

fn are_probabilities(point: &[f64]) -> bool {
    let sums_to_one = point.len() == 1 || (point.iter().sum::<f64>() - 1.0).abs() <= LEEWAY;
    sums_to_one && point.iter().all(|x| (-1e-6..=1.0 + 1e-6).contains(x))
}

/// The coarsest usual step that these numbers have all been rounded to, at the largest of them: that of bf16, f16 or
/// f32, of some decimals, or of some significant digits. It goes by the numbers, since their type may have changed since.
fn rounding_step(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let stride = values.len().div_ceil(2000);
    let some: Vec<f64> = values.step_by(stride).collect();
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
