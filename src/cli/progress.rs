//! Progress on standard error: bars in a terminal, and plain lines anywhere else.

use std::io::IsTerminal;
use std::sync::RwLock;
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};

use super::terminal::tell;
use crate::study::Event;

pub struct Progress {
    quiet: bool,
    with_bars: bool,
    task: RwLock<Option<Task>>,
}

struct Task {
    label: String,
    began: Instant,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        let plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self {
            quiet,
            with_bars: !plain && std::io::stdout().is_terminal() && std::io::stderr().is_terminal(),
            task: RwLock::default(),
        }
    }

    pub fn show(&self, event: Event) {
        const UNPOISONED: &str = "nothing panics while it holds the task";
        match event {
            _ if self.quiet => (),
            Event::Note(note) => tell(note),
            Event::Begin { label, total } => {
                let style = ProgressStyle::with_template("{prefix:>9} {wide_bar:.blue} {percent:>3}%  {eta} left ")
                    .expect("a valid template");
                let bar =
                    self.with_bars.then(|| ProgressBar::new(total).with_style(style).with_prefix(label.to_owned()));
                *self.task.write().expect(UNPOISONED) =
                    Some(Task { label: label.to_owned(), began: Instant::now(), bar });
            }
            Event::Advance(_) if !self.with_bars => (),
            Event::Advance(ticks) => {
                self.task.read().expect(UNPOISONED).iter().flat_map(|task| &task.bar).for_each(|bar| bar.inc(ticks))
            }
            Event::End => {
                if let Some(Task { label, began, bar }) = self.task.write().expect(UNPOISONED).take() {
                    bar.inspect(ProgressBar::finish_and_clear);
                    tell(&format!("{label:>9} {:.2} s", began.elapsed().as_secs_f64()));
                }
            }
        }
    }
}
