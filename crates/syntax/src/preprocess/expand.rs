//! Macro expansion. A replacement is spliced into the line and scanned again with what follows.

use std::rc::Rc;

use super::macros::{Macro, Piece};
use super::{Fatal, Reader};
use crate::source::Origin;
use crate::text::{self, Char};
use crate::{Form, form, limits};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// A line of Fortran: it has comments, and a macro call may run on to the next lines.
    Line,
    /// A macro argument, or the name after `#include`.
    Fragment,
    /// The expression after `#if`, where the operand of `defined` stays as it is.
    Condition,
}

struct Scan {
    text: Vec<Char>,
    position: usize,
    mode: Mode,
    quote: Option<u8>,
    /// The macros being expanded, each with where its replacement ends.
    active: Vec<(Rc<Macro>, usize)>,
    depth: usize,
    expansions: usize,
}

impl Scan {
    fn new(text: Vec<Char>, mode: Mode) -> Scan {
        Scan { text, position: 0, mode, quote: None, active: Vec::new(), depth: 0, expansions: 0 }
    }

    /// Replaces the text from the current position to `end`.
    fn replace(&mut self, end: usize, replacement: Vec<Char>) -> usize {
        let new_end = self.position + replacement.len();
        self.text.splice(self.position..end, replacement);
        for (_, active_end) in &mut self.active {
            *active_end = active_end.saturating_sub(end).saturating_add(new_end);
        }
        new_end
    }
}

impl Reader<'_> {
    pub(super) fn expand_line(&mut self, line: Vec<Char>, start: usize, quote: Option<u8>) -> Vec<Char> {
        self.expand(Scan { position: start, quote, ..Scan::new(line, Mode::Line) })
    }

    pub(super) fn expand_text(&mut self, text: &[Char]) -> Vec<Char> {
        self.expand(Scan::new(text.to_vec(), Mode::Fragment))
    }

    pub(super) fn expand_condition(&mut self, text: &[Char]) -> Vec<Char> {
        self.expand(Scan::new(text.to_vec(), Mode::Condition))
    }

    /// Gives nothing after an error.
    fn expand(&mut self, mut scan: Scan) -> Vec<Char> {
        let Some(origin) = scan.text.first().map(|first| first.origin) else { return scan.text };
        if let Err(reason) = self.scan(&mut scan) {
            self.abandon(scan.text.get(scan.position).map_or(origin, |c| c.origin), reason);
            scan.text.clear();
        }
        scan.text
    }

    fn scan(&mut self, scan: &mut Scan) -> Result<(), Fatal> {
        while let Some(byte) = scan.text.get(scan.position).map(|c| c.byte) {
            let in_line = scan.mode == Mode::Line;
            if in_line && byte == b'\\' && text::trim_start(&scan.text[scan.position + 1..]).is_empty() {
                self.splice(&mut scan.text);
                continue;
            }
            scan.quote = text::track_quote(scan.quote, byte);
            match byte {
                _ if scan.quote.is_some() => scan.position += 1,
                b'!' if in_line => match form::sentinel::length_at(&scan.text, scan.position, self.options) {
                    Some(length) => scan.position += length,
                    None => break,
                },
                b'/' if in_line && starts_c_comment(&scan.text[scan.position..]) => {
                    self.remove_c_comment(&mut scan.text, scan.position);
                }
                b'0'..=b'9' => scan.position = text::skip(&scan.text, scan.position, text::is_word),
                _ if text::is_word(byte) => self.word(scan)?,
                _ => scan.position += 1,
            }
        }
        Ok(())
    }

    fn word(&mut self, scan: &mut Scan) -> Result<(), Fatal> {
        let start = scan.position;
        let end = text::skip(&scan.text, start, text::is_word);
        let (name, origin) = (text::bytes(&scan.text[start..end]), scan.text[start].origin);
        scan.active.retain(|&(_, active_end)| active_end > start);
        if let Some(definition) = self.macros.get(&name).cloned() {
            scan.text[start].painted |= scan.active.iter().any(|(active, _)| Rc::ptr_eq(active, &definition));
            if !scan.text[start].painted && self.call(scan, definition, end)? {
                return Ok(());
            }
        }
        scan.position = match self.built_in(&name, origin) {
            Some(value) => scan.replace(end, text::chars_at(value.as_bytes(), origin).collect()),
            None if scan.mode == Mode::Condition && name == b"defined" => {
                let operand = text::skip(&scan.text, end, |byte| text::is_blank(byte) || byte == b'(');
                text::skip(&scan.text, operand, text::is_word)
            }
            None => end,
        };
        Ok(())
    }

    fn built_in(&self, name: &[u8], origin: Origin) -> Option<String> {
        match name {
            b"__LINE__" => Some(self.sources.line_at(origin).1.to_string()),
            b"__FILE__" => Some(format!("\"{}\"", self.sources.line_at(origin).0.replace('"', "\"\""))),
            _ => None,
        }
    }

    /// Expands the macro whose name ends at `end`, unless it lacks the arguments that it needs.
    fn call(&mut self, scan: &mut Scan, definition: Rc<Macro>, mut end: usize) -> Result<bool, Fatal> {
        let mut arguments = Vec::new();
        if let Some(count) = definition.parameters {
            let open = text::skip(&scan.text, end, text::is_blank);
            if text::at(&scan.text, open) != b'(' {
                return Ok(false);
            }
            (arguments, end) = self.arguments(scan, &definition, open)?;
            check_count(&definition, count, &mut arguments)?;
        }
        scan.expansions += 1;
        if scan.expansions > limits::EXPANSIONS {
            return Err(Fatal::PastLimit(format!("more than {} macro expansions in one line", limits::EXPANSIONS)));
        }
        let replacement = self.substitute(scan, &definition, &arguments)?;
        // Splicing moves the rest of the line, which is work that the limit on size must bound too.
        self.count_bytes(replacement.len() + (scan.text.len() - end) / 16, scan.text[scan.position].origin);
        let new_end = scan.replace(end, replacement);
        scan.active.push((definition, new_end));
        if self.files.is_empty() {
            scan.position = scan.text.len();
        }
        Ok(true)
    }

    /// The arguments in the parentheses at `open`, and the index after them.
    fn arguments(
        &mut self,
        scan: &mut Scan,
        definition: &Macro,
        open: usize,
    ) -> Result<(Vec<Vec<Char>>, usize), Fatal> {
        let mut arguments = Vec::new();
        let (mut start, mut index, mut depth, mut quote) = (open + 1, open + 1, 0usize, None);
        loop {
            let byte = text::at(&scan.text, index);
            let ends_line = || text::without_comment(&scan.text[index + 1..]).is_empty();
            let continues = scan.mode == Mode::Line
                && quote.is_none()
                && (byte == b'!' || (matches!(byte, b'&' | b'\\') && ends_line()));
            if index == scan.text.len() || continues {
                scan.text.truncate(index);
                let next = if scan.mode == Mode::Line { self.continuation() } else { None };
                let next = next.filter(|_| index < limits::EXPANDED_LINE);
                scan.text
                    .extend(next.ok_or_else(|| format!("the call of the macro `{}` has no `)`", definition.name))?);
                continue;
            }
            quote = text::track_quote(quote, byte);
            let is_last = definition.variadic && Some(arguments.len() + 1) == definition.parameters;
            match byte {
                _ if quote.is_some() => {}
                b'(' | b'[' => depth += 1,
                b')' | b']' if depth > 0 => depth -= 1,
                b')' | b',' if depth == 0 && (byte == b')' || !is_last) => {
                    arguments.push(text::trim(&scan.text[start..index]).to_vec());
                    start = index + 1;
                    if byte == b')' {
                        return Ok((arguments, start));
                    }
                }
                _ => {}
            }
            index += 1;
        }
    }

    /// The next line of a macro call, without its continuation mark.
    fn continuation(&mut self) -> Option<Vec<Char>> {
        let mut line = self.physical_line()?;
        let start = match self.options.form {
            Form::Fixed => form::fixed::trim(&mut line, self.options.fixed_line_length).unwrap_or(line.len()),
            Form::Free => Some(text::skip(&line, 0, text::is_blank))
                .filter(|&first| text::at(&line, first) == b'&')
                .map_or(0, |mark| mark + 1),
        };
        Some(line.split_off(start))
    }

    fn substitute(&mut self, scan: &mut Scan, definition: &Macro, arguments: &[Vec<Char>]) -> Result<Vec<Char>, Fatal> {
        let origin = scan.text[scan.position].origin;
        let mut out = Vec::new();
        for piece in &definition.body {
            match *piece {
                Piece::Text(ref bytes) => out.extend(text::chars_at(bytes, origin)),
                Piece::Argument(index) => out.extend(self.expand_argument(scan, &arguments[index])?),
                Piece::Verbatim(index) => out.extend(arguments[index].iter().map(|c| Char::new(c.byte, c.origin))),
                Piece::Quoted(index) => {
                    let doubled =
                        arguments[index].iter().flat_map(|&c| std::iter::repeat_n(c, 1 + usize::from(c.byte == b'"')));
                    out.extend(text::chars_at(b"\"", origin).chain(doubled).chain(text::chars_at(b"\"", origin)));
                }
            }
            if scan.text.len() + out.len() > limits::EXPANDED_LINE {
                return Err(Fatal::PastLimit(format!(
                    "macros that give a line more than {} bytes",
                    limits::EXPANDED_LINE
                )));
            }
        }
        Ok(out)
    }

    fn expand_argument(&mut self, outer: &mut Scan, argument: &[Char]) -> Result<Vec<Char>, Fatal> {
        if outer.depth >= limits::NESTING {
            return Err(Fatal::PastLimit(format!("macro calls more than {} deep", limits::NESTING)));
        }
        let mode = if outer.mode == Mode::Condition { Mode::Condition } else { Mode::Fragment };
        let active = outer.active.iter().map(|(active, _)| (active.clone(), usize::MAX)).collect();
        let mut inner =
            Scan { active, depth: outer.depth + 1, expansions: outer.expansions, ..Scan::new(argument.to_vec(), mode) };
        self.scan(&mut inner)?;
        outer.expansions = inner.expansions;
        Ok(inner.text)
    }
}

/// `/*(` is left alone: it is an unlimited repeat in a format.
fn starts_c_comment(text: &[Char]) -> bool {
    text::starts_with(text, b"/*") && text::at(text, 2) != b'('
}

fn check_count(definition: &Macro, count: usize, arguments: &mut Vec<Vec<Char>>) -> Result<(), String> {
    if count == 0 && matches!(arguments.as_slice(), [only] if only.is_empty()) {
        arguments.clear();
    }
    if definition.variadic && arguments.len() + 1 == count {
        arguments.push(Vec::new());
    }
    if arguments.len() == count {
        return Ok(());
    }
    Err(format!("the macro `{}` is given {} arguments, but takes {count}", definition.name, arguments.len()))
}
