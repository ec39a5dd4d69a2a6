//! Progress on standard error: bars in a terminal, and plain lines anywhere else.

use moonbayes_core::advice::Advice;

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::sync::Mutex;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressState, ProgressStyle};
use serde_json::json;

use super::terminal::{Output, print_stderr, warn};
use crate::pipeline::{Event, RebuildCommands};
use crate::report::{Element, Warning};

/// Without bars, a task's first line comes after this long. The gaps then double, up to the second.
const GAPS: [Duration; 2] = [Duration::from_secs(4), Duration::from_secs(120)];

/// How often to check whether a progress line is due.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct Progress {
    quiet: bool,
    with_bars: bool,
    gaps: [Duration; 2],
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Those under way, by number. Only one has a bar.
    tasks: BTreeMap<u64, Task>,
    has_shown_work: bool,
    /// The commands that would rebuild a report that was removed.
    rebuild_commands: Option<RebuildCommands>,
    /// The warnings that were given on the way.
    warned: Vec<Warning>,
}

struct Task {
    label: String,
    began: Instant,
    bar: Option<ProgressBar>,
    done: u64,
    total: u64,
    is_rough: bool,
    /// When the next plain line is due, from the beginning.
    due: Duration,
}

impl Task {
    /// A line on how far the task has got, if one is due.
    fn line(&mut self, elapsed: Duration, longest_gap: Duration) -> Option<String> {
        if elapsed < self.due || self.bar.is_some() {
            return None;
        }
        self.due = elapsed + elapsed.min(longest_gap);
        if !(1..self.total).contains(&self.done) {
            return Some(format!("{:>9} at work for {}", self.label, HumanDuration(elapsed)));
        }
        let share = self.done as f64 / self.total as f64;
        Some(format!(
            "{:>9} {:.0}%, {} {} left",
            self.label,
            (100.0 * share).floor(),
            precision_in_words(self.is_rough),
            HumanDuration(elapsed.mul_f64(1.0 / share - 1.0).max(Duration::from_secs(1)))
        ))
    }
}

fn precision_in_words(is_rough: bool) -> &'static str {
    if is_rough { "very roughly" } else { "about" }
}

fn print_report_removed(command: &Advice) {
    print_stderr(&format!(
        "The figures, tables and report were out of date and are removed; `{command}` makes them again."
    ));
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        let plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let with_bars = !plain && std::io::stdout().is_terminal() && std::io::stderr().is_terminal();
        // The Python package writes each line over the one before.
        let is_overwritten = std::env::var_os("MOONBAYES_ONE_LINE").is_some();
        let gaps = if is_overwritten { [Duration::from_secs(1); 2] } else { GAPS };
        Self { quiet, with_bars, gaps, state: Mutex::default() }
    }

    /// Runs the `command`, with a line whenever one is due, however long a step of the work may take.
    pub fn watch<R>(&self, command: impl FnOnce() -> R) -> R {
        let (running, ended) = std::sync::mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let began = Instant::now();
                while !self.quiet && ended.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    let mut state = self.state.lock().expect("nothing panics while it holds the state");
                    if let Some(task) = state.tasks.values_mut().next() {
                        task.line(task.began.elapsed(), self.gaps[1]).iter().for_each(|line| print_stderr(line));
                    } else if began.elapsed() >= GAPS[0] && !std::mem::replace(&mut state.has_shown_work, true) {
                        print_stderr("Reading the data and the run's folder…");
                    }
                }
            });
            let result = command();
            drop(running);
            result
        })
    }

    pub fn show(&self, event: Event) {
        if self.quiet && !matches!(event, Event::Warning(_) | Event::Outdated(_)) {
            return;
        }
        let mut state = self.state.lock().expect("nothing panics while it holds the state");
        match event {
            Event::Note(note) => print_stderr(note),
            Event::Warning(warning) => {
                warn(warning);
                state.warned.push(warning.clone());
            }
            Event::Outdated(rebuild_commands) => state.rebuild_commands = Some(rebuild_commands),
            Event::Begin { task, label, total, is_rough } => {
                let left = if total > 1 {
                    format!("{} {{eta}} left", precision_in_words(is_rough))
                } else {
                    "{elapsed}".to_owned()
                };
                let style =
                    ProgressStyle::with_template(&format!("{{prefix:>9}} {{wide_bar:.blue}} {{percent:>3}}%  {left} "))
                        .expect("a valid template")
                        // The whole task's pace, and not that of its last seconds.
                        .with_key("eta", |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                            let left = state.elapsed().mul_f32(1.0 / state.fraction().max(1e-4) - 1.0);
                            let _ = if state.pos() == 0 {
                                out.write_str("?")
                            } else {
                                write!(out, "{:#}", HumanDuration(left))
                            };
                        });
                let has_bar = self.with_bars && state.tasks.values().all(|other| other.bar.is_none());
                let bar = has_bar.then(|| ProgressBar::new(total).with_style(style).with_prefix(label.to_owned()));
                bar.iter().for_each(|bar| bar.enable_steady_tick(POLL_INTERVAL));
                let label = label.to_owned();
                let began = Instant::now();
                state.tasks.insert(task, Task { label, began, bar, done: 0, total, is_rough, due: self.gaps[0] });
                state.has_shown_work = true;
            }
            Event::Advance { task, ticks } => {
                let Some(task) = state.tasks.get_mut(&task) else { return };
                task.done += ticks;
                task.bar.iter().for_each(|bar| bar.inc(ticks));
            }
            Event::End { task } => {
                if let Some(Task { label, began, bar, .. }) = state.tasks.remove(&task) {
                    bar.inspect(ProgressBar::finish_and_clear);
                    print_stderr(&format!("{label:>9} {:.2} s", began.elapsed().as_secs_f64()));
                }
            }
        }
    }

    /// Reports that report.html was removed, for a command that ends early without having made a new one.
    pub fn finish_early(&self) {
        if let Some(rebuild_commands) = self.state.lock().ok().and_then(|mut state| state.rebuild_commands.take()) {
            print_report_removed(&rebuild_commands.if_unfinished);
        }
    }

    /// Reports that report.html was removed, unless the command has made a new one. The warnings that were already
    /// given are not printed again, and the JSON gains those that it lacks.
    pub fn finish(&self, output: &mut Output) {
        let state = std::mem::take(&mut *self.state.lock().expect("nothing panics while it holds the state"));
        if !output.is_reported
            && !self.quiet
            && let Some(rebuild_commands) = state.rebuild_commands
        {
            print_report_removed(&rebuild_commands.afterwards);
        }
        for element in &mut output.elements {
            if let Element::Warnings(warnings) = element {
                warnings.retain(|warning| state.warned.iter().all(|given| given.code != warning.code));
            }
        }
        let Some(keys) = output.json.as_object_mut() else { return };
        for warning in &state.warned {
            if let Some(listed) = keys.entry("warnings").or_insert(json!([])).as_array_mut()
                && listed.iter().all(|other| other["code"] != *warning.code)
            {
                listed.push(json!(warning));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_lines_give_the_time_left_and_grow_rarer() {
        let mut task = Task {
            label: "smc".to_owned(),
            began: Instant::now(),
            bar: None,
            done: 0,
            total: 1000,
            is_rough: false,
            due: GAPS[0],
        };
        let mut at = |second| {
            task.done = second;
            Some((second, task.line(Duration::from_secs(second), GAPS[1])?))
        };
        let (times, lines): (Vec<u64>, Vec<String>) = (0..600).filter_map(&mut at).unzip();
        assert_eq!(times, [4, 8, 16, 32, 64, 128, 248, 368, 488]);
        assert_eq!(lines[7], "      smc 36%, about 11 minutes left");
        task.is_rough = true;
        task.due = GAPS[0];
        assert!(task.line(Duration::from_secs(5), GAPS[1]).unwrap().contains("very roughly"));
        task.done = 0;
        task.due = GAPS[0];
        assert_eq!(task.line(Duration::from_secs(5), GAPS[1]).unwrap(), "      smc at work for 5 seconds");
    }
}
