//! The table of macros, and the form in which their bodies are kept.

use std::collections::HashMap;
use std::rc::Rc;

use crate::text::{self, Char};

#[derive(Default)]
pub(super) struct Macros {
    table: HashMap<Vec<u8>, Rc<Macro>>,
}

pub(super) struct Macro {
    pub name: String,
    /// How many parameters a function-like macro has.
    pub parameters: Option<usize>,
    pub variadic: bool,
    pub body: Vec<Piece>,
}

pub(super) enum Piece {
    Text(Vec<u8>),
    /// An argument after its own expansion.
    Argument(usize),
    /// An argument as written: next to `##`, or inside a string.
    Verbatim(usize),
    /// `#parameter`.
    Quoted(usize),
}

impl Macros {
    pub fn get(&self, name: &[u8]) -> Option<&Rc<Macro>> {
        self.table.get(name)
    }

    pub fn is_defined(&self, name: &[u8]) -> bool {
        self.table.contains_key(name) || name == b"__FILE__" || name == b"__LINE__"
    }

    pub fn undefine(&mut self, name: &[u8]) {
        self.table.remove(name);
    }

    /// Takes what follows `#define`.
    pub fn define(&mut self, line: &[Char]) -> Result<(), String> {
        let (name, mut body) = line.split_at(text::skip(line, 0, text::is_word));
        let name = text::bytes(name);
        if name.first().is_none_or(u8::is_ascii_digit) {
            return Err("expected the name of a macro".into());
        }
        let mut parameters = None;
        if text::at(body, 0) == b'(' {
            let close = body.iter().position(|c| c.byte == b')').ok_or("the macro's parameter list has no `)`")?;
            parameters = Some(parameter_names(&text::bytes(&body[1..close]))?);
            body = &body[close + 1..];
        }
        let names = parameters.as_deref().unwrap_or_default();
        let definition = Macro {
            name: text::decode(&name),
            parameters: parameters.as_ref().map(Vec::len),
            variadic: names.last().is_some_and(|last| last == b"__VA_ARGS__"),
            body: pieces(without_comment(text::trim(body)), names),
        };
        self.table.insert(name, Rc::new(definition));
        Ok(())
    }
}

/// Drops a Fortran comment, which would swallow the rest of each line that uses the macro. A body
/// that starts with `!` is meant to do that, or is a directive.
fn without_comment(body: &[Char]) -> &[Char] {
    let code = text::without_comment(body);
    let comment = text::trim_start(&body[code.len()..]);
    let is_c_operator = matches!(text::at(comment, 1), b'=' | b'(') || text::starts_with(comment, b"!defined");
    let needs_operand = code.last().is_none_or(|last| b"&|(".contains(&last.byte));
    if is_c_operator || needs_operand { body } else { code }
}

fn parameter_names(list: &[u8]) -> Result<Vec<Vec<u8>>, String> {
    if list.trim_ascii().is_empty() {
        return Ok(Vec::new());
    }
    let name = |name: &[u8]| match name.trim_ascii() {
        b"..." => Ok(b"__VA_ARGS__".to_vec()),
        name if !name.is_empty() && name.iter().all(|&byte| text::is_word(byte)) => Ok(name.to_vec()),
        _ => Err("expected the names of the macro's parameters".to_owned()),
    };
    list.split(|&byte| byte == b',').map(name).collect()
}

fn pieces(body: &[Char], parameters: &[Vec<u8>]) -> Vec<Piece> {
    let parameter_at = |start: usize| {
        let end = text::skip(body, start, text::is_word);
        let word = text::bytes(&body[start..end]);
        (parameters.iter().position(|name| *name == word), end)
    };
    let mut pieces = Vec::new();
    let mut literal = Vec::new();
    let (mut index, mut quote, mut pasting) = (0, None, false);
    while index < body.len() {
        let byte = body[index].byte;
        quote = text::track_quote(quote, byte);
        if quote.is_none() && text::starts_with(&body[index..], b"##") {
            literal.truncate(literal.trim_ascii_end().len());
            (index, pasting) = (text::skip(body, index + 2, text::is_blank), true);
            continue;
        }
        let stringizes = quote.is_none() && byte == b'#';
        let (parameter, end) =
            parameter_at(if stringizes { text::skip(body, index + 1, text::is_blank) } else { index });
        let piece = parameter.and_then(|parameter| match quote {
            // Of traditional substitution inside strings, only `"x"` cannot be meant as plain text.
            Some(open) => {
                (text::at(body, index - 1) == open && text::at(body, end) == open).then_some(Piece::Verbatim(parameter))
            }
            None if stringizes => Some(Piece::Quoted(parameter)),
            None if pasting || text::starts_with(text::trim_start(&body[end..]), b"##") => {
                Some(Piece::Verbatim(parameter))
            }
            None => Some(Piece::Argument(parameter)),
        });
        let end = end.max(index + 1);
        match piece {
            Some(piece) => pieces.extend([Piece::Text(std::mem::take(&mut literal)), piece]),
            None => literal.extend(text::bytes(&body[index..end])),
        }
        (index, pasting) = (end, false);
    }
    pieces.push(Piece::Text(literal));
    pieces
}
