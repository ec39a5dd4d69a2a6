//! A formula in `w`, read as mathematics is written: `-w^2` is −(w²), `2^3^2` is 2⁹ and `1/2*w` is w/2.

use std::f64::consts::{E, PI};

use moonbayes_core::error::{Result, input, require};
use winnow::Parser;
use winnow::ascii::{float, multispace0};
use winnow::combinator::{
    Infix, Prefix, alt, cut_err, delimited, dispatch, expression, fail, not, preceded, terminated,
};
use winnow::token::{any, one_of, take_while};

/// This also bounds the depth of recursion.
const MAX_LETTERS: usize = 1000;

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

const UNARY: [(&str, Unary); 14] = [
    ("abs", f64::abs),
    ("atan", libm::atan),
    ("cos", libm::cos),
    ("cosh", libm::cosh),
    ("erf", libm::erf),
    ("exp", libm::exp),
    ("ln", libm::log),
    ("log", libm::log),
    ("log10", libm::log10),
    ("sin", libm::sin),
    ("sinh", libm::sinh),
    ("sqrt", f64::sqrt),
    ("tan", libm::tan),
    ("tanh", libm::tanh),
];
const BINARY: [(&str, Binary); 2] = [("min", libm::fminimum), ("max", libm::fmaximum)];

/// What a formula pasted from a paper or from Python has, and the plain form of it.
const TYPESET: [(&str, &str); 8] =
    [("**", "^"), ("−", "-"), ("·", "*"), ("×", "*"), ("²", "^2"), ("³", "^3"), ("⁴", "^4"), ("π", "pi")];

#[derive(Debug)]
pub enum Formula {
    Number(f64),
    Variable,
    Unary(Unary, Box<Formula>),
    Binary(Binary, Box<[Formula; 2]>),
}

impl Formula {
    pub fn parse(text: &str) -> Result<Self> {
        require!(text.chars().count() <= MAX_LETTERS, "is over the limit of {MAX_LETTERS} characters");
        let text = TYPESET.iter().fold(text.to_lowercase(), |text, (typeset, plain)| text.replace(typeset, plain));
        terminated(formula, multispace0).parse(&text).map_err(|error| {
            let rest = &text[error.offset()..];
            match name(&mut &*rest) {
                Ok(name) if !known_names().any(|known| known == name) => input!(
                    "names `{name}`, but the only variable is w; the constants are pi and e, and the functions {}",
                    known_names().skip(3).collect::<Vec<_>>().join(", ")
                ),
                _ if rest.is_empty() => {
                    input!("does not parse: something is missing at the end, such as a number or `)`")
                }
                _ => input!("does not parse: an operator, a number or a bracket is missing before `{rest}`"),
            }
        })
    }

    fn binary(function: Binary, left: Self, right: Self) -> Self {
        Self::Binary(function, Box::new([left, right]))
    }

    pub fn at(&self, w: f64) -> f64 {
        match self {
            Self::Number(value) => *value,
            Self::Variable => w,
            Self::Unary(function, argument) => function(argument.at(w)),
            Self::Binary(function, arguments) => function(arguments[0].at(w), arguments[1].at(w)),
        }
    }
}

fn known_names() -> impl Iterator<Item = &'static str> {
    ["w", "pi", "e"].into_iter().chain(UNARY.map(|known| known.0)).chain(BINARY.map(|known| known.0))
}

type Parsed<T> = winnow::ModalResult<T>;

/// An operator with a higher number binds more tightly.
fn formula(text: &mut &str) -> Parsed<Formula> {
    expression(preceded(multispace0, operand))
        .prefix(dispatch! {preceded(multispace0, any);
            '-' => Prefix(5, |_, x| Ok(Formula::Unary(|x| -x, Box::new(x)))),
            '+' => Prefix(5, |_, x| Ok(x)),
            _ => fail,
        })
        .infix(dispatch! {preceded(multispace0, any);
            '+' => Infix::Left(1, |_, a, b| Ok(Formula::binary(|a, b| a + b, a, b))),
            '-' => Infix::Left(1, |_, a, b| Ok(Formula::binary(|a, b| a - b, a, b))),
            '*' => Infix::Left(3, |_, a, b| Ok(Formula::binary(|a, b| a * b, a, b))),
            '/' => Infix::Left(3, |_, a, b| Ok(Formula::binary(|a, b| a / b, a, b))),
            '^' => Infix::Right(7, |_, a, b| Ok(Formula::binary(libm::pow, a, b))),
            _ => fail,
        })
        .parse_next(text)
}

fn operand(text: &mut &str) -> Parsed<Formula> {
    if text.starts_with(char::is_alphabetic) {
        return cut_err(named).parse_next(text);
    }
    // A sign is an operator and no part of a number, so that -2^2 is −4.
    let number = preceded(not(one_of(['+', '-'])), float.map(Formula::Number));
    alt((delimited('(', cut_err(formula), symbol(')')), number)).parse_next(text)
}

fn symbol(letter: char) -> impl FnMut(&mut &str) -> Parsed<char> {
    move |text| preceded(multispace0, cut_err(letter)).parse_next(text)
}

fn name<'a>(text: &mut &'a str) -> Parsed<&'a str> {
    take_while(1.., char::is_alphanumeric).verify(|name: &str| name.starts_with(char::is_alphabetic)).parse_next(text)
}

/// The variable, a constant, or a function with its arguments.
fn named(text: &mut &str) -> Parsed<Formula> {
    let name = name.verify(|name: &str| known_names().any(|known| known == name)).parse_next(text)?;
    if let Some(&(_, function)) = UNARY.iter().find(|known| known.0 == name) {
        let argument = delimited(symbol('('), formula, symbol(')')).parse_next(text)?;
        return Ok(Formula::Unary(function, Box::new(argument)));
    }
    if let Some(&(_, function)) = BINARY.iter().find(|known| known.0 == name) {
        let (_, first, _, second, _) = (symbol('('), formula, symbol(','), formula, symbol(')')).parse_next(text)?;
        return Ok(Formula::binary(function, first, second));
    }
    Ok(match name {
        "pi" => Formula::Number(PI),
        "e" => Formula::Number(E),
        _ => Formula::Variable,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_mean_what_they_do_on_paper() {
        for (text, at_three) in [
            ("-w^2", -9.0),
            ("2^3^2", 512.0),
            ("1/2*w", 1.5),
            ("1e-4", 1e-4),
            ("2^-w*8", 1.0),
            ("-2^-w^0*4", -2.0),
            ("2*-w^2", -18.0),
            ("8 - w - 1 ", 4.0),
            (" (W² − 1)**2", 64.0),
            ("max(w, 4)/min(.5, w) - -1", 9.0),
            ("log(e^2)+cos(π)", 1.0),
        ] {
            moonbayes_core::testing::assert_near(Formula::parse(text).unwrap().at(3.0), at_three, 1e-14);
        }
    }

    #[test]
    fn a_wrong_formula_is_refused_with_its_cause() {
        let deep = "(".repeat(5000);
        for (text, cause) in [
            ("x^2", "names `x`"),
            ("2w", "before `w`"),
            ("(w", "at the end"),
            ("", "at the end"),
            ("0,5*w", "before `,5*w`"),
            (&deep, "limit"),
        ] {
            let message = Formula::parse(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
