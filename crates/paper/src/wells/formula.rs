//! A formula in `w`, read as mathematics is written: `-w^2` is −(w²), `2^3^2` is 2⁹ and `1/2*w` is w/2.

use std::f64::consts::{E, PI};

use moonbayes_core::error::{Result, input, require};

/// This also bounds the depth of recursion.
const MOST_LETTERS: usize = 1000;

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
        require!(text.chars().count() <= MOST_LETTERS, "is over the limit of {MOST_LETTERS} characters");
        let text = TYPESET.iter().fold(text.to_lowercase(), |text, (typeset, plain)| text.replace(typeset, plain));
        let mut parser = Parser(&text);
        let formula = parser.sum()?;
        if parser.0.is_empty() { Ok(formula) } else { Err(parser.expected("an operator such as * or +")) }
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

/// Holds the text that is still to be read.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn take(&mut self, symbol: char) -> bool {
        self.0 = self.0.trim_start();
        self.0.strip_prefix(symbol).inspect(|rest| self.0 = rest).is_some()
    }

    fn need(&mut self, symbol: char) -> Result<()> {
        if self.take(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expected(&self, what: &str) -> moonbayes_core::error::Error {
        if self.0.is_empty() {
            input!("does not parse: expected {what} at the end")
        } else {
            input!("does not parse: expected {what} before `{}`", self.0)
        }
    }

    fn chain(&mut self, operators: [(char, Binary); 2], operand: fn(&mut Self) -> Result<Formula>) -> Result<Formula> {
        let mut left = operand(self)?;
        while let Some((_, operator)) = operators.into_iter().find(|(symbol, _)| self.take(*symbol)) {
            left = Formula::Binary(operator, Box::new([left, operand(self)?]));
        }
        Ok(left)
    }

    fn sum(&mut self) -> Result<Formula> {
        self.chain([('+', |a, b| a + b), ('-', |a, b| a - b)], Self::product)
    }

    fn product(&mut self) -> Result<Formula> {
        self.chain([('*', |a, b| a * b), ('/', |a, b| a / b)], Self::power)
    }

    fn power(&mut self) -> Result<Formula> {
        if self.take('-') {
            return Ok(Formula::Unary(|x| -x, Box::new(self.power()?)));
        }
        self.take('+');
        let base = self.atom()?;
        Ok(if self.take('^') { Formula::Binary(libm::pow, Box::new([base, self.power()?])) } else { base })
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.0.split_at(bytes);
        self.0 = rest;
        taken
    }

    fn atom(&mut self) -> Result<Formula> {
        if self.take('(') {
            let inner = self.sum()?;
            return self.need(')').map(|()| inner);
        }
        if self.0.starts_with(char::is_alphabetic) {
            let name = self.advance(self.0.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(self.0.len()));
            return self.named(name);
        }
        // The longest start that is a number, which takes in an exponent such as e-4.
        let number = (1..=self.0.len()).rev().find_map(|end| Some((end, self.0.get(..end)?.parse().ok()?)));
        let (end, value) = number.ok_or_else(|| self.expected("a number, w or `(`"))?;
        self.advance(end);
        Ok(Formula::Number(value))
    }

    fn named(&mut self, name: &str) -> Result<Formula> {
        if let Some(&(_, function)) = UNARY.iter().find(|known| known.0 == name) {
            self.need('(')?;
            let argument = self.sum()?;
            return self.need(')').map(|()| Formula::Unary(function, Box::new(argument)));
        }
        if let Some(&(_, function)) = BINARY.iter().find(|known| known.0 == name) {
            self.need('(')?;
            let first = self.sum()?;
            self.need(',')?;
            let arguments = Box::new([first, self.sum()?]);
            return self.need(')').map(|()| Formula::Binary(function, arguments));
        }
        match name {
            "w" => Ok(Formula::Variable),
            "pi" => Ok(Formula::Number(PI)),
            "e" => Ok(Formula::Number(E)),
            _ => {
                let functions: Vec<&str> =
                    UNARY.iter().map(|known| known.0).chain(BINARY.iter().map(|known| known.0)).collect();
                Err(input!(
                    "names `{name}`, but the only variable is w; the constants are pi and e, and the functions {}",
                    functions.join(", ")
                ))
            }
        }
    }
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
            ("(w", "`)` at the end"),
            ("", "at the end"),
            ("0,5*w", "before `,5*w`"),
            (&deep, "limit"),
        ] {
            let message = Formula::parse(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
