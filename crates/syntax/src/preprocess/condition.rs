//! Evaluates the expression after `#if`: C's integer arithmetic, with Fortran's spellings too.

use super::macros::Macros;
use crate::{limits, text};

/// `None` is the result of a division by zero, which matters only if it is not short-circuited.
type Value = Option<i64>;
type UnaryOperation = fn(i64) -> i64;
type Operation = fn(i64, i64) -> Value;

/// Spelling, precedence and meaning. Longer spellings come before their prefixes.
const OPERATORS: &[(&str, u8, Operation)] = &[
    ("||", OR, |a, b| truth(a != 0 || b != 0)),
    (".or.", OR, |a, b| truth(a != 0 || b != 0)),
    ("&&", AND, |a, b| truth(a != 0 && b != 0)),
    (".and.", AND, |a, b| truth(a != 0 && b != 0)),
    ("|", 3, |a, b| Some(a | b)),
    ("^", 4, |a, b| Some(a ^ b)),
    ("&", 5, |a, b| Some(a & b)),
    ("==", 6, |a, b| truth(a == b)),
    ("!=", 6, |a, b| truth(a != b)),
    ("/=", 6, |a, b| truth(a != b)),
    ("<<", 8, |a, b| Some(a.wrapping_shl(b as u32))),
    (">>", 8, |a, b| Some(a.wrapping_shr(b as u32))),
    ("<=", 7, |a, b| truth(a <= b)),
    (">=", 7, |a, b| truth(a >= b)),
    ("<", 7, |a, b| truth(a < b)),
    (">", 7, |a, b| truth(a > b)),
    ("+", 9, |a, b| Some(a.wrapping_add(b))),
    ("-", 9, |a, b| Some(a.wrapping_sub(b))),
    ("*", 10, |a, b| Some(a.wrapping_mul(b))),
    ("/", 10, i64::checked_div),
    ("%", 10, i64::checked_rem),
];
const OR: u8 = 1;
const AND: u8 = 2;

fn truth(value: bool) -> Value {
    Some(value.into())
}

/// `text` has had its macros expanded. Any name left in it counts as 0.
pub(super) fn evaluate(text: &[u8], macros: &Macros) -> Result<bool, String> {
    let mut parser = Parser { rest: text, macros, depth: 0 };
    let value = parser.conditional()?;
    if !parser.rest.trim_ascii().is_empty() && !parser.eat("!") && !parser.eat("//") {
        return Err(parser.expected("an operator"));
    }
    value.map(|value| value != 0).ok_or_else(|| "division by zero in `#if`".into())
}

struct Parser<'a> {
    rest: &'a [u8],
    macros: &'a Macros,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn conditional(&mut self) -> Result<Value, String> {
        let condition = self.binary(OR)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let chosen = self.nested(Self::conditional)?;
        self.expect(":")?;
        let other = self.nested(Self::conditional)?;
        Ok(condition.and_then(|condition| if condition != 0 { chosen } else { other }))
    }

    fn binary(&mut self, lowest: u8) -> Result<Value, String> {
        let mut left = self.nested(Self::unary)?;
        while let Some(&(spelling, precedence, operation)) = OPERATORS.iter().find(|(spelling, ..)| self.at(spelling)) {
            if precedence < lowest || self.at("//") {
                break;
            }
            self.eat(spelling);
            let right = self.binary(precedence + 1)?;
            left = match (precedence, left) {
                (AND, Some(0)) => Some(0),
                (OR, Some(value)) if value != 0 => Some(1),
                _ => left.zip(right).and_then(|(left, right)| operation(left, right)),
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Value, String> {
        let operators: [(&str, UnaryOperation); 5] = [
            ("!", |a| (a == 0).into()),
            (".not.", |a| (a == 0).into()),
            ("~", |a| !a),
            ("-", i64::wrapping_neg),
            ("+", |a| a),
        ];
        if let Some((_, operation)) = operators.into_iter().find(|(spelling, _)| self.eat(spelling)) {
            return Ok(self.nested(Self::unary)?.map(operation));
        }
        if self.eat("(") {
            let value = self.conditional()?;
            return self.expect(")").map(|()| value);
        }
        if let Some((_, value)) = [(".true.", true), (".false.", false)].into_iter().find(|(word, _)| self.eat(word)) {
            return Ok(truth(value));
        }
        match self.word()? {
            b"defined" => self.defined(),
            word if word[0].is_ascii_digit() => number(word).map(Some),
            _ => Ok(Some(0)),
        }
    }

    fn defined(&mut self) -> Result<Value, String> {
        let parenthesized = self.eat("(");
        let name = self.word()?;
        if parenthesized {
            self.expect(")")?;
        }
        Ok(truth(self.macros.is_defined(name)))
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Result<Value, String>) -> Result<Value, String> {
        if self.depth >= limits::NESTING {
            return Err(format!("this condition is nested more than {} deep", limits::NESTING));
        }
        self.depth += 1;
        let value = rule(self);
        self.depth -= 1;
        value
    }

    fn word(&mut self) -> Result<&'a [u8], String> {
        let rest = self.rest.trim_ascii_start();
        let (word, rest) = rest.split_at(rest.iter().take_while(|&&byte| text::is_word(byte)).count());
        self.rest = rest;
        if word.is_empty() { Err(self.expected("a value")) } else { Ok(word) }
    }

    fn at(&self, token: &str) -> bool {
        self.rest.trim_ascii_start().get(..token.len()).is_some_and(|next| next.eq_ignore_ascii_case(token.as_bytes()))
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.at(token);
        if found {
            self.rest = &self.rest.trim_ascii_start()[token.len()..];
        }
        found
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim_ascii().first() {
            Some(byte) => format!("expected {what} in this condition, found `{}`", byte.escape_ascii()),
            None => format!("expected {what} at the end of this condition"),
        }
    }
}

fn number(word: &[u8]) -> Result<i64, String> {
    let word = text::decode(word).to_ascii_lowercase();
    let digits = word.trim_end_matches(['u', 'l']);
    let (digits, radix) = match digits.strip_prefix("0x") {
        Some(digits) => (digits, 16),
        None => (digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    u64::from_str_radix(digits, radix).map(|value| value as i64).map_err(|_| format!("`{word}` is not an integer"))
}
