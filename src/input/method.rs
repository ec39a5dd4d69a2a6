//! Reads a method's files: networks in their own shape, or predictions.

use std::path::{Path, PathBuf};

use safetensors::tensor::TensorView;

use super::state_dict::{self, Networks, Shape};
use super::tensor_file;

use crate::error::{Result, input, require};
use crate::model::Problem;
use crate::model::method::{Form, Method};
use crate::text::{name_of, number};

const PREDICTIONS: &str = "predictions";
const LONGEST_NAME: usize = 40;
/// How far from 1 probabilities may sum, which leaves room for half precision.
const ROUNDING: f64 = 0.02;

/// A method as the command names it.
pub struct Entry {
    pub name: String,
    pub files: Vec<PathBuf>,
    /// Whether each file is a chain.
    pub chains: bool,
}

impl Entry {
    /// Each word is `NAME=FILE[,FILE…]`, or one more file of the method before it, as a shell's pattern gives them.
    pub fn parse(words: &[String], chains: &[String]) -> Result<Vec<Self>> {
        let mut entries: Vec<Self> = Vec::new();
        for word in words {
            let mut files = word.as_str();
            if let Some((name, rest)) = word.split_once('=').filter(|_| !Path::new(word).is_file()) {
                require!(
                    (1..=LONGEST_NAME).contains(&name.chars().count())
                        && !name.contains(|letter: char| letter.is_control() || letter == '`'),
                    "a method's name must have from 1 to {LONGEST_NAME} printable letters and no backtick, not `{name}`"
                );
                require!(
                    entries.iter().all(|entry| entry.name != name),
                    "`{name}` is named twice; part its files by commas"
                );
                entries.push(Self {
                    name: name.to_owned(),
                    files: Vec::new(),
                    chains: chains.iter().any(|chain| chain == name),
                });
                files = rest;
            }
            let entry = entries.last_mut().ok_or_else(|| input!("give each method a name, as in mine={word}"))?;
            let is_one = Path::new(files).is_file();
            entry.files.extend(
                files.split(|letter| letter == ',' && !is_one).filter(|file| !file.is_empty()).map(PathBuf::from),
            );
        }
        if let Some(unknown) = chains.iter().find(|name| entries.iter().all(|entry| entry.name != **name)) {
            return Err(input!("--chains {unknown} names no method of this command; write {unknown}=FILE,FILE too"));
        }
        Ok(entries)
    }

    /// For the problem's data. Whether networks are of its shape is for [`Arrival::method`] to say.
    pub fn read(&self, problem: &Problem, layers: &[String]) -> Result<Arrival> {
        require!(!self.files.is_empty(), "`{}` has no file; write {}=FILE", self.name, self.name);
        let read = |path: &PathBuf| {
            tensor_file::read(path, |file, metadata| match file.tensor(PREDICTIONS) {
                Ok(view) => predictions(&view, problem).map(|draws| (path.clone(), Form::Predictions, draws)),
                Err(_) => state_dict::unpack(file, metadata, problem, layers, Shape::AsGiven)
                    .map(|networks| (path.clone(), Form::Weights, networks)),
            })
        };
        let parts = self.files.iter().map(read).collect::<Result<Vec<_>>>()?;
        let kinds: Vec<_> = parts.iter().map(|(_, form, part)| (*form, self.chains || part.chains.is_some())).collect();
        let (form, is_chains) = kinds[0];
        require!(
            kinds.iter().all(|kind| kind.0 == form),
            "`{}` has both networks and predictions; judge them under two names",
            self.name
        );
        require!(
            kinds.iter().all(|kind| kind.1 == is_chains),
            "only some files of `{0}` have chains; give --chains {0}, or judge them under two names",
            self.name
        );
        Ok(Arrival {
            name: self.name.clone(),
            form,
            is_chains,
            parts: parts.into_iter().map(|(path, _, part)| (path, part)).collect(),
        })
    }
}

/// A method's files, read but not yet held against a run.
pub struct Arrival {
    name: String,
    form: Form,
    is_chains: bool,
    parts: Vec<(PathBuf, Networks)>,
}

impl Arrival {
    /// The first file's networks, unless it has predictions.
    pub fn networks(&self) -> Option<&Networks> {
        (self.form == Form::Weights).then(|| &self.parts[0].1)
    }

    /// Refuses networks that are not the problem's own, since its posterior would not be theirs.
    pub fn method(self, problem: &Problem) -> Result<Method> {
        let mut groups = Vec::new();
        for (path, part) in self.parts {
            if self.form == Form::Weights {
                check_shape(&part, problem).map_err(|error| input!("{}: {error}", path.display()))?;
            }
            let length = part.members.len() / part.chains.or(part.listed_chains).unwrap_or(1);
            let mut members = part.members.into_iter().map(|(_, values)| values).peekable();
            while members.peek().is_some() {
                groups.push(members.by_ref().take(length).collect());
            }
        }
        Ok(Method::thinned(&self.name, self.form, groups, self.is_chains))
    }
}

fn check_shape(given: &Networks, Problem { network, data, .. }: &Problem) -> Result<()> {
    let describe = |hidden: &[usize], outputs: usize, biased: bool, activation: &str| {
        let widths: Vec<String> =
            [network.inputs()].iter().chain(hidden).chain([&outputs]).map(usize::to_string).collect();
        let activation = if hidden.is_empty() { String::new() } else { format!(" {activation}") };
        format!("{}{activation} {} biases", widths.join("-"), if biased { "with" } else { "without" })
    };
    let (hidden, activation): (Vec<_>, _) =
        (network.hidden().iter().map(|layer| layer.outputs).collect(), name_of(network.activation));
    let own = describe(&hidden, network.head().outputs, network.head().biased, &activation);
    let theirs = describe(&given.hidden, given.outputs, given.biased, given.activation.as_ref().unwrap_or(&activation));
    require!(
        own == theirs,
        "its networks are {theirs}, and the run's are {own}. Judge them in a folder of their own, or bring their predictions"
    );

    let each = given.own_outputs.len() / given.members.len();
    if each == 0 {
        return Ok(());
    }
    let points = data.train.first(each / given.outputs);
    require!(
        each == points.len() * given.outputs,
        "`moonbayes_outputs` must be (network, point, output), at the first rows of data.csv"
    );
    for (index, ((_, weights), theirs)) in given.members.iter().zip(given.own_outputs.chunks(each)).enumerate() {
        let (ours, size) = (
            network.logits(weights, &points.columns(), |_, _| ()),
            theirs.iter().fold(1.0, |most, x| x.abs().max(most)),
        );
        for (place, &theirs) in theirs.iter().enumerate() {
            let (row, ours) =
                (place / given.outputs, f64::from(ours[place % given.outputs * points.len() + place / given.outputs]));
            require!(
                (ours - theirs).abs() <= 1e-3 * size,
                "network {index} gives {} at row {} of data.csv, but its layers give {} as a plain {own}. It computes something else, so judge its predictions instead",
                number(theirs),
                row + 1,
                number(ours)
            );
        }
    }
    Ok(())
}

/// Each draw, as [`Form::Predictions`] has it.
fn predictions(view: &TensorView, problem: &Problem) -> Result<Networks> {
    let (data, wanted) = (&problem.data, problem.network.likelihood.outputs());
    let (file, rows) = data.test.as_ref().map_or(("data.csv", data.train.len()), |test| ("test.csv", test.len()));
    let (chains, points, outputs) = match *view.shape() {
        [(1..), points, outputs] => (None, points, outputs),
        [chains @ (1..), (1..), points, outputs] => (Some(chains), points, outputs),
        _ => {
            return Err(input!(
                "`{PREDICTIONS}` has the shape {:?}, and must be (draw, point, output) or (chain, draw, point, output)",
                view.shape()
            ));
        }
    };
    require!(
        points == rows,
        "`{PREDICTIONS}` has the shape {:?}, which is {points} points, and the run's {file} has {rows} rows",
        view.shape()
    );
    let (classes, kept) = (data.train.classes, data.judged_points().len());
    let (full, what) = if classes == 0 { (wanted, "targets") } else { (classes, "classes") };
    require!(
        outputs == full || (outputs, classes) == (1, 2),
        "`{PREDICTIONS}` has {outputs} outputs, and the data has {full} {what}"
    );

    let values = tensor_file::numbers(PREDICTIONS, view, false)?;
    for (place, point) in values.chunks(outputs).enumerate() {
        let at = || format!("in draw {} at row {} of {file}", place / points, place % points + 1);
        require!(point.iter().all(|&x| (x as f32).is_finite()), "`{PREDICTIONS}` has a NaN or an infinity {}", at());
        let is_share = |x: &f64| (-1e-6..=1.0 + 1e-6).contains(x);
        require!(
            classes == 0
                || point.iter().all(is_share) && (outputs == 1 || (point.iter().sum::<f64>() - 1.0).abs() <= ROUNDING),
            "`{PREDICTIONS}` has {} {}, which are not probabilities. If they are logits, apply the {} first",
            crate::text::listed(&point.iter().map(|&x| number(x)).collect::<Vec<_>>()),
            at(),
            if outputs == 1 { "sigmoid" } else { "softmax" }
        );
    }
    // Two classes may come in one column or two, whichever the run has.
    let value = |point: &[f64], output: usize| match outputs {
        1 if wanted == 2 && output == 0 => 1.0 - point[0],
        _ => point[(output + outputs).saturating_sub(wanted)],
    };
    let draw = |draw: &[f64]| {
        let by_output = (0..wanted)
            .flat_map(|output| draw.chunks(outputs).take(kept).map(move |point| value(point, output) as f32));
        (None, by_output.collect())
    };
    Ok(Networks { members: values.chunks(points * outputs).map(draw).collect(), chains, ..Networks::default() })
}
