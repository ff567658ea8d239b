//! Carries out the lines that start with `#`.

use super::{Reader, condition};
use crate::Severity;
use crate::source::Origin;
use crate::text::{self, Char};

/// An `#if` that has not met its `#endif`.
pub(super) struct Conditional {
    pub origin: Origin,
    active: bool,
    /// Whether no later branch can be taken.
    settled: bool,
    after_else: bool,
}

impl Reader<'_> {
    pub(super) fn is_active(&self) -> bool {
        self.files.last().and_then(|file| file.conditionals.last()).is_none_or(|conditional| conditional.active)
    }

    pub(super) fn define_from_options(&mut self) {
        for definition in &self.options.defines {
            let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
            let line = format!("{name} {value}");
            let origin = Origin { file: self.sources.add_file("<command line>", line.as_bytes().into()), offset: 0 };
            if let Err(message) = self.macros.define(&text::chars(line.as_bytes(), origin)) {
                self.error(origin, message);
            }
        }
    }

    pub(super) fn directive(&mut self, mut line: Vec<Char>, hash: usize) {
        let origin = line[hash].origin;
        if self.preprocess {
            while self.splice(&mut line) {}
            self.remove_c_comments(&mut line);
        }
        let line = text::trim(&line[hash + 1..]);
        if text::at(line, 0).is_ascii_digit() {
            return self.line_marker(line, origin);
        }
        let (word, rest) = line.split_at(text::skip(line, 0, text::is_word));
        let (word, rest) = (text::decode(&text::bytes(word)).to_ascii_lowercase(), text::trim(rest));
        let outcome = match word.as_str() {
            "" | "pragma" | "ident" => Ok(()),
            _ if !self.preprocess => {
                self.report(Severity::Warning, origin, format!("`#{word}` is ignored; add -cpp to preprocess"));
                Ok(())
            }
            "if" | "ifdef" | "ifndef" => self.open_conditional(&word, rest, origin),
            "elif" | "elifdef" | "elifndef" | "else" => self.next_branch(&word, rest),
            "endif" => self.pop_conditional(&word).map(drop),
            _ if !self.is_active() => Ok(()),
            _ => self.command(&word, rest, origin),
        };
        if let (Err(message), false) = (outcome, self.files.is_empty()) {
            self.error(origin, message);
        }
    }

    fn command(&mut self, word: &str, rest: &[Char], origin: Origin) -> Result<(), String> {
        match word {
            "define" => self.macros.define(rest)?,
            "undef" => self.macros.undefine(&macro_name(rest)?),
            "include" => {
                let name = include_name(rest).or_else(|| include_name(text::trim(&self.expand_text(rest))));
                self.include(&name.ok_or("expected \"file\" or <file> after `#include`")?, origin, true);
            }
            "line" => self.line_marker(rest, origin),
            "error" => return Err(format!("#error {}", text::decode(&text::bytes(rest)))),
            "warning" => {
                self.report(Severity::Warning, origin, format!("#warning {}", text::decode(&text::bytes(rest))))
            }
            _ => return Err(format!("unknown preprocessor directive `#{word}`")),
        }
        Ok(())
    }

    /// Leaves `/**/` between two words, as `##`: the traditional way to paste them.
    fn remove_c_comments(&mut self, line: &mut Vec<Char>) {
        let (mut index, mut quote) = (0, None);
        while index < line.len() {
            quote = text::track_quote(quote, line[index].byte);
            if quote.is_some() || !text::starts_with(&line[index..], b"/*") {
                index += 1;
            } else if text::starts_with(&line[index..], b"/**/")
                && text::is_word(text::at(line, index - 1))
                && text::is_word(text::at(line, index + 4))
            {
                line.splice(index..index + 4, text::chars_at(b"##", line[index].origin));
            } else {
                self.remove_c_comment(line, index);
            }
        }
    }

    fn open_conditional(&mut self, word: &str, rest: &[Char], origin: Origin) -> Result<(), String> {
        let conditional = Conditional { origin, active: false, settled: !self.is_active(), after_else: false };
        self.enter_branch(conditional, word, rest)
    }

    fn next_branch(&mut self, word: &str, rest: &[Char]) -> Result<(), String> {
        let previous = self.pop_conditional(word)?;
        let misplaced = previous.after_else;
        self.enter_branch(Conditional { after_else: word == "else", ..previous }, word, rest)?;
        if misplaced { Err(format!("`#{word}` comes after `#else`")) } else { Ok(()) }
    }

    fn enter_branch(&mut self, conditional: Conditional, word: &str, rest: &[Char]) -> Result<(), String> {
        let outcome = if conditional.settled { Ok(false) } else { self.test(word, rest) };
        let active = outcome == Ok(true);
        if let Some(file) = self.files.last_mut() {
            file.conditionals.push(Conditional { active, settled: conditional.settled || active, ..conditional });
        }
        outcome.map(drop)
    }

    fn pop_conditional(&mut self, word: &str) -> Result<Conditional, String> {
        self.files.last_mut().and_then(|file| file.conditionals.pop()).ok_or_else(|| format!("`#{word}` has no `#if`"))
    }

    fn test(&mut self, word: &str, rest: &[Char]) -> Result<bool, String> {
        match word {
            "else" => Ok(true),
            "ifdef" | "elifdef" => Ok(self.macros.is_defined(&macro_name(rest)?)),
            "ifndef" | "elifndef" => Ok(!self.macros.is_defined(&macro_name(rest)?)),
            _ => {
                let expanded = self.expand_condition(rest);
                condition::evaluate(&text::bytes(&expanded), &self.macros)
            }
        }
    }

    /// `# 12 "file"`.
    fn line_marker(&mut self, rest: &[Char], origin: Origin) {
        let (digits, name) = rest.split_at(text::skip(rest, 0, |byte| byte.is_ascii_digit()));
        if let (true, Ok(number)) = (self.is_active(), text::decode(&text::bytes(digits)).parse()) {
            self.sources.renumber(origin, number, marker_name(text::trim(name)));
        }
    }
}

fn macro_name(rest: &[Char]) -> Result<Vec<u8>, String> {
    match text::skip(rest, 0, text::is_word) {
        0 => Err("expected the name of a macro".into()),
        end => Ok(text::bytes(&rest[..end])),
    }
}

fn include_name(rest: &[Char]) -> Option<Vec<u8>> {
    let close = match text::at(rest, 0) {
        b'<' => b'>',
        quote @ (b'"' | b'\'') => quote,
        _ => return None,
    };
    let end = text::skip(rest, 1, |byte| byte != close);
    (end < rest.len()).then(|| text::bytes(&rest[1..end]))
}

fn marker_name(quoted: &[Char]) -> Option<String> {
    let mut bytes = quoted.iter().map(|c| c.byte);
    bytes.next().filter(|&byte| byte == b'"')?;
    let mut name = Vec::new();
    loop {
        match bytes.next()? {
            b'"' => return Some(text::decode(&name)),
            b'\\' => name.push(bytes.next()?),
            byte => name.push(byte),
        }
    }
}
