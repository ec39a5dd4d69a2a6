//! How a number is printed.

/// Three significant digits, or a dash for what is undefined.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if value.is_nan() {
        "–".to_owned()
    } else if size.is_infinite() {
        if value > 0.0 { "∞" } else { "-∞" }.to_owned()
    } else if size == 0.0 {
        "0".to_owned()
    } else if (1e-3..1e6).contains(&size) {
        let decimals = (2.0 - (size * 1.0005).log10().floor()).max(0.0) as usize;
        format!("{value:.decimals$}")
    } else {
        format!("{value:.1e}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits() {
        let shown = [0.012345, 0.99999, 27_123.4, -1.5e-7, 0.0, f64::NAN].map(number);
        assert_eq!(shown, ["0.0123", "1.00", "27123", "-1.5e-7", "0", "–"]);
    }
}
