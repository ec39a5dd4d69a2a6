//! How a number is printed.

/// Three significant digits, or a dash for what is undefined.
pub fn number(value: f64) -> String {
    to_within(value, f64::INFINITY)
}

/// As [`number`], but with more digits if they are needed to resolve half of `width` to two significant digits.
pub fn to_within(value: f64, width: f64) -> String {
    let size = value.abs();
    if value.is_nan() {
        "–".to_owned()
    } else if size.is_infinite() {
        if value > 0.0 { "∞" } else { "-∞" }.to_owned()
    } else if size == 0.0 {
        "0".to_owned()
    } else if (1e-3..1e6).contains(&size) {
        // A narrower width than this is only rounding.
        let for_the_width = if width > 1e-7 * size { decimals_for(2.0, width / 2.0) } else { 0 };
        let decimals = decimals_for(3.0, size).max(for_the_width);
        format!("{value:.decimals$}")
    } else {
        let decimals = if width > 1e-7 * size { decimals_for(2.0, 0.5 * width / size).max(1) } else { 1 };
        format!("{value:.decimals$e}")
    }
}

/// As `0.19962 ± 0.00028`: with two digits of the error, and at least two of the value.
pub fn with_error(value: f64, error: f64) -> String {
    if error.is_nan() {
        return number(value);
    }
    if !(1e-7..1e6).contains(&error) || !(0.0..1e9).contains(&value.abs()) {
        return format!("{} ± {}", to_within(value, error), number(error));
    }
    // A value that is far smaller than its error has no digits worth showing.
    let decimals = decimals_for(2.0, error.min(value.abs()).max(0.1 * error));
    format!("{value:.decimals$} ± {error:.decimals$}")
}

/// The number of decimals that gives a number of this `size` the given number of significant `digits`.
fn decimals_for(digits: f64, size: f64) -> usize {
    (digits - 1.0 - (size * 1.0005).log10().floor()).max(0.0) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        let shown = [0.012345, 0.99999, 27_123.4, -1.5e-7, 0.0, f64::NAN].map(number);
        assert_eq!(shown, ["0.0123", "1.00", "27123", "-1.5e-7", "0", "–"]);
    }

    #[test]
    fn a_value_has_the_digits_that_its_error_needs() {
        let pairs = [(0.19962, 0.00028), (-813.62, 12.0), (0.031, 0.2), (2.0, 0.0), (0.5, f64::NAN)];
        let shown = pairs.map(|(value, error)| with_error(value, error));
        assert_eq!(shown, ["0.19962 ± 0.00028", "-814 ± 12", "0.031 ± 0.200", "2.00 ± 0", "0.500"]);
    }

    #[test]
    fn a_narrow_interval_gets_the_digits_that_tell_its_ends_apart() {
        let shown = [0.0, 1e-12, 0.04, 5.0, f64::NAN].map(|width| to_within(-39.07675, width));
        assert_eq!(shown, ["-39.1", "-39.1", "-39.077", "-39.1", "-39.1"]);
    }
}
