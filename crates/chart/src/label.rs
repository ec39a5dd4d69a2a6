//! Text in a figure: its font, its width, and how a long label is shortened to fit.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{LazyLock, Once};

use plotters::prelude::*;
use unicode_width::UnicodeWidthChar;

/// The embedded font is registered under a CSS font list, so that an SVG viewer that lacks it falls back to one of
/// similar width.
const FONT: &str = "DejaVu Sans, Verdana, sans-serif";
pub const FONT_SIZE: f64 = 15.0;

pub static FACE: LazyLock<ttf_parser::Face> =
    LazyLock::new(|| ttf_parser::Face::parse(dejavu::sans::regular(), 0).expect("a valid font"));

pub fn has_glyph(letter: char) -> bool {
    FACE.glyph_index(letter).is_some()
}

pub fn font(size: f64) -> FontDesc<'static> {
    static REGISTERED: Once = Once::new();
    REGISTERED.call_once(|| {
        assert!(plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular()).is_ok())
    });
    (FONT, size).into_font()
}

/// Whether a character is double-width, as in Chinese, Japanese and Korean. The embedded font lacks these, but an SVG
/// viewer finds a font that has them.
pub fn is_wide(letter: char) -> bool {
    letter.width() == Some(2)
}

pub fn width_of(text: &str) -> f64 {
    thread_local! {
        /// Measuring is slow, and a layout asks about each label many times.
        static MEASURED: RefCell<HashMap<String, f64>> = RefCell::default();
    }
    let measure = || {
        let (wide, narrow): (String, String) = text.chars().partition(|&letter| is_wide(letter));
        font(FONT_SIZE).box_size(&narrow).map_or(0.0, |(width, _)| width.into())
            + FONT_SIZE * wide.chars().count() as f64
    };
    MEASURED.with_borrow_mut(|measured| *measured.entry(text.to_owned()).or_insert_with(measure))
}

/// The text without the characters that XML forbids, and with its middle cut out if it is wider than `max_width`.
pub fn truncate_to_width(text: &str, max_width: f64) -> String {
    let letters: Vec<char> = text
        .chars()
        .map(|letter| if letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}') { ' ' } else { letter })
        .collect();
    let cut = |kept: usize| {
        letters[..kept - kept / 3].iter().chain(&['…']).chain(&letters[letters.len() - kept / 3..]).collect()
    };
    let whole = (letters.len() <= 200).then(|| letters.iter().collect());
    whole
        .into_iter()
        .chain((1..letters.len().min(120)).rev().map(cut))
        .find(|text: &String| width_of(text) <= max_width)
        .unwrap_or("…".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_both_ends_and_fits() {
        assert_eq!(truncate_to_width("petal length", 200.0), "petal length");
        assert_eq!(truncate_to_width(&"花弁の長さ".repeat(9), 7.0 * FONT_SIZE), "花弁の長…長さ");
        let cut = truncate_to_width(&format!("mean_{}_2020", "w".repeat(300)), 200.0);
        assert!(
            cut.starts_with("mean_") && cut.ends_with("2020") && (170.0..=200.0).contains(&width_of(&cut)),
            "{cut}"
        );
    }
}
