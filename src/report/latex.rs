//! A table as LaTeX that needs only booktabs, and fits the 345 points of a standard page.

const PAGE: f64 = 345.0;
/// The height that a float has for it, beside a caption.
const FLOAT: f64 = 480.0;
/// `\tabcolsep`, on each side of a column.
const GAP: f64 = 3.0;
/// The number of characters at which to wrap text in a heading, and in a cell.
const WRAPS: [usize; 2] = [15, 24];

/// Each with a little more than its digits' width, and whether intervals go under their estimates.
const STYLES: [(&str, f64, bool); 6] = [
    ("\\small", 4.7, false),
    ("\\footnotesize", 4.3, false),
    ("\\footnotesize", 4.3, true),
    ("\\scriptsize", 4.05, true),
    ("\\scriptsize", 4.05, false),
    ("\\tiny", 3.5, false),
];

/// A cell's lines.
type Cell = Vec<String>;

/// `grid` starts with the headings. The first `keys` columns are repeated if it has to be set in several parts.
pub fn tabular(caption: &str, grid: &[Vec<String>], keys: usize) -> String {
    let set = |(size, digit, stacked): (&'static str, f64, bool)| {
        let row = |(i, cells): (usize, &Vec<String>)| cells.iter().map(|text| lines(text, i == 0, stacked)).collect();
        let rows: Vec<Vec<Cell>> = grid.iter().enumerate().map(row).collect();
        let width = |column: usize| {
            rows.iter().flat_map(|row| &row[column]).map(|line| digit * digits(line)).fold(0.0, f64::max) + 2.0 * GAP
        };
        let mut parts: Vec<Vec<usize>> = vec![(0..keys).collect()];
        for column in keys..grid[0].len() {
            let last = &parts[parts.len() - 1];
            if last.len() > keys
                && last.iter().chain([&column]).map(|&column| width(column)).sum::<f64>() > PAGE + 2.0 * GAP
            {
                parts.push((0..keys).collect());
            }
            parts.last_mut().expect("there is a part").push(column);
        }
        (size, rows, parts)
    };
    let height = |rows: &[Vec<Cell>]| {
        let gap = if rows[1..].iter().flatten().any(|cell| cell.len() > 1) { 0.25 } else { 0.0 };
        rows.iter().map(|row| row.iter().map(Vec::len).max().unwrap_or(1) as f64 + gap).sum::<f64>() + 2.5
    };
    let cost = |(size, rows, parts): &(&str, Vec<Vec<Cell>>, Vec<_>)| {
        let line = match *size {
            "\\small" => 11.0,
            "\\footnotesize" => 9.5,
            "\\scriptsize" => 8.0,
            _ => 6.5,
        };
        ((line * height(rows) * parts.len() as f64 - FLOAT).max(0.0) as usize, *size == "\\tiny", parts.len())
    };
    let (size, rows, parts) = STYLES.into_iter().map(set).min_by_key(cost).expect("there is a style");
    let part = |columns: &Vec<usize>| {
        let row = |cells: &Vec<Cell>| {
            let line = |i: usize| {
                columns
                    .iter()
                    .map(|&column| cells[column].get(i).map_or(String::new(), |text| escaped(text)))
                    .collect::<Vec<_>>()
                    .join(" & ")
                    + " \\\\\n"
            };
            (0..columns.iter().map(|&column| cells[column].len()).max().unwrap_or(0)).map(line).collect::<String>()
        };
        let between = if rows[1..].iter().flatten().any(|cell| cell.len() > 1) { "\\addlinespace[2pt]\n" } else { "" };
        let body = rows[1..].iter().map(row).collect::<Vec<_>>().join(between);
        format!(
            "\\noindent\\begin{{tabular}}{{@{{}}{}@{{}}}}\n\\toprule\n{}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}",
            "l".repeat(columns.len()),
            row(&rows[0])
        )
    };
    let parts = parts.iter().map(part).collect::<Vec<_>>().join("\\par\\medskip\n");
    format!(
        "% {caption}\n% Needs \\usepackage{{booktabs}}.\n{{{size}\\setlength{{\\tabcolsep}}{{{GAP}pt}}%\n{parts}}}\n"
    )
}

fn lines(text: &str, heading: bool, stacked: bool) -> Cell {
    let parts = if text.ends_with(']') { text.split_once(" [") } else { None };
    match parts {
        Some((estimate, interval)) if stacked => vec![estimate.to_owned(), format!("[{interval}")],
        Some(_) => vec![text.to_owned()],
        None => textwrap::wrap(text, WRAPS[usize::from(!(heading && stacked))]).into_iter().map(Into::into).collect(),
    }
}

/// A line's width in Computer Modern, in digits.
fn digits(line: &str) -> f64 {
    let width = |letter: char| match letter {
        '[' | ']' | '.' | ',' | ':' | '\'' | 'i' | 'l' => 0.58,
        ' ' | '(' | ')' | 'f' | 'j' | 'r' | 's' | 't' => 0.8,
        '0'..='9' | 'a' | 'c' | 'e' | 'g' | 'o' | 'z' | '_' => 1.0,
        'm' | 'w' | '%' | 'M' | 'W' | '∞' | '#' | '&' | '@' => 2.0,
        'a'..='z' => 1.12,
        _ if !letter.is_ascii() && beyond_ascii(letter).contains("U+") => 9.5,
        _ => 1.6,
    };
    line.chars().map(width).sum()
}

/// Whether the hyphen at this place is the sign of a number.
fn is_minus(text: &str, at: usize) -> bool {
    (at == 0 || text[..at].ends_with([' ', '['])) && text[at + 1..].starts_with(|next: char| next.is_ascii_digit())
}

fn escaped(text: &str) -> String {
    let letter = |(at, letter): (usize, char)| match letter {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{letter}"),
        '<' | '>' | '|' => format!("${letter}$"),
        // After a row's \\ these would be read as its options.
        '[' | '*' if at == 0 => format!("{{{letter}}}"),
        '-' if is_minus(text, at) => "$-$".to_owned(),
        '^' | '~' => format!("\\{letter}{{}}"),
        '\\' => "\\textbackslash{}".to_owned(),
        '–' => "--".to_owned(),
        ' '..='~' => letter.to_string(),
        _ => beyond_ascii(letter),
    };
    text.char_indices().map(letter).collect()
}

/// From α to ω, and from Α to Ω. A capital that looks like a Latin one has no command.
const GREEK: [&str; 2] = [
    r"\alpha \beta \gamma \delta \epsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o \pi \rho \varsigma \sigma \tau \upsilon \phi \chi \psi \omega",
    r"A B \Gamma \Delta E Z H \Theta I K \Lambda M N \Xi O \Pi P \Sigma \Sigma T \Upsilon \Phi X \Psi \Omega",
];
/// Each symbol, and then how mathematics writes it.
const SYMBOLS: &str = r"∞\infty ±\pm ‖\Vert ×\times ·\cdot −- ≤\leq ≥\geq ≈\approx →\to √\surd ℓ\ell µ\mu ϵ\epsilon ϕ\phi °^\circ ¹^1 ²^2 ³^3 ₀_0 ₁_1 ₂_2 ₃_3";
/// The Latin letters with an accent that LaTeX's default font cannot set.
const NOT_IN_THE_FONT: &str = "ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲųſ";

fn beyond_ascii(letter: char) -> String {
    let greek = |names: &'static str, first: char| names.split(' ').nth((letter as usize).checked_sub(first as usize)?);
    let symbol = SYMBOLS.split(' ').find_map(|entry| entry.strip_prefix(letter));
    let is_latin = ('À'..='ž').contains(&letter) && letter.is_alphabetic() && !NOT_IN_THE_FONT.contains(letter);
    match symbol.or(greek(GREEK[0], 'α')).or(greek(GREEK[1], 'Α')) {
        Some(command) => format!("${command}$"),
        None if is_latin => letter.to_string(),
        // pdfLaTeX stops at a letter that it has no font for, so it gets the code point. XeLaTeX and LuaLaTeX go on.
        None => format!("\\ifdefined\\Umathchar {letter}\\else{{}}[U+{:04X}]\\fi{{}}", letter as u32),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_its_letters() {
        assert_eq!(
            ["VI σ 1", "VI τ 1", "Ω Müller ℓ₂"].map(escaped),
            ["VI $\\sigma$ 1", "VI $\\tau$ 1", "$\\Omega$ Müller $\\ell$$_2$"]
        );
        assert_eq!(escaped("名"), "\\ifdefined\\Umathchar 名\\else{}[U+540D]\\fi{}");
    }

    #[test]
    fn a_table_is_set_smaller_then_stacked_then_in_parts() {
        let of = |columns: usize| {
            let row = |first: &str, rest: &str| [vec![first.to_owned()], vec![rest.to_owned(); columns]].concat();
            let text = tabular("", &[row("name", "KL"), row("density", "0.123 [0.0456, 0.789]")], 1);
            (text.contains("\\small"), text.contains("0.123 ["), text.matches("density").count())
        };
        assert_eq!([2, 5, 12].map(of), [(true, true, 1), (false, false, 1), (false, false, 3)]);
    }
}
