//! Fixed source form. Blanks outside strings mean nothing here, and are dropped.

use super::sentinel::{self, Class};
use super::{Cook, Literal};
use crate::ast::LineKind;
use crate::text::{self, Char};

/// The columns before the statement field.
const MARGIN: usize = 6;

struct Fields {
    label_end: usize,
    continues: bool,
    /// Where the statement field starts.
    start: usize,
}

/// A tab in the margin skips to the statement field, or to a continuation digit.
fn fields(line: &[Char]) -> Fields {
    match line.iter().take(MARGIN).position(|c| c.byte == b'\t') {
        Some(tab) => {
            let continues = matches!(text::at(line, tab + 1), b'1'..=b'9');
            Fields { label_end: tab, continues, start: tab + 1 + usize::from(continues) }
        }
        None => Fields {
            label_end: line.len().min(MARGIN - 1),
            continues: !matches!(text::at(line, MARGIN - 1), 0 | b' ' | b'0'),
            start: line.len().min(MARGIN),
        },
    }
}

/// Cuts a line at its last column, before macros change its length. Returns where macros may
/// start, or `None` for a comment.
pub(crate) fn trim(line: &mut Vec<Char>, last_column: Option<usize>) -> Option<usize> {
    let fields = fields(line);
    if let Some(last_column) = last_column {
        line.truncate(fields.start + last_column.saturating_sub(MARGIN));
    }
    let margin = &line[..fields.label_end];
    if margin.iter().all(|c| c.byte == b' ' || c.byte.is_ascii_digit()) {
        return Some(fields.start);
    }
    match margin[0].byte {
        b'c' | b'C' | b'*' => margin.iter().any(|c| matches!(c.byte, b'$' | b'@')).then_some(fields.start),
        _ => Some(0),
    }
}

pub(super) fn read(cook: &mut Cook) {
    // Directives wait here, since one may stand between a statement and its continuation.
    let mut directives: Vec<(LineKind, std::ops::Range<usize>, Vec<Char>)> = Vec::new();
    while let Some(mut line) = cook.next_line() {
        if matches!(text::at(&line, 0), b'd' | b'D') && !text::starts_with(&line, b"dir$") {
            line[0].byte = if cook.reader.options.debug_lines { b' ' } else { b'c' };
        }
        match sentinel::classify(&mut line, cook.reader.options) {
            Class::Comment => {}
            Class::Directive(kind, range) => directives.push((kind, range, line)),
            Class::Code => {
                if fields(&line).continues && !text::starts_with(text::trim_start(&line), b"include") {
                    directives.clear();
                }
                directives.drain(..).for_each(|(kind, range, line)| directive(cook, kind, range, &line));
                if !cook.include(&line) {
                    code(cook, &line);
                }
            }
        }
    }
    directives.drain(..).for_each(|(kind, range, line)| directive(cook, kind, range, &line));
}

fn directive(cook: &mut Cook, kind: LineKind, sentinel: std::ops::Range<usize>, line: &[Char]) {
    let (sentinel, rest) = (&line[sentinel.clone()], &line[sentinel.end..]);
    if cook.is_pending_directive(sentinel) && !matches!(text::at(rest, 0), 0 | b' ' | b'\t' | b'0') {
        cook.push_blank(rest[0]);
        cook.feed(&rest[1..]);
    } else {
        cook.start_directive(kind, sentinel);
        cook.feed(text::trim_start(rest));
    }
}

fn code(cook: &mut Cook, line: &[Char]) {
    let fields = fields(line);
    let label = &line[..fields.label_end];
    if let Some(stray) = label.iter().find(|c| !text::is_blank(c.byte) && !c.byte.is_ascii_digit()) {
        let message = "columns 1 to 5 of fixed form hold only a label; if this file is in free form, add -ffree-form";
        return cook.reader.error(stray.origin, message.into());
    }
    if !fields.continues || cook.kind != LineKind::Code {
        cook.finish();
        cook.feed(label);
    }
    let statement = &line[fields.start..];
    cook.feed(statement);
    // A string that goes on to the next line takes in the blanks up to the last column.
    let width = cook.reader.options.fixed_line_length.map_or(0, |last_column| last_column.saturating_sub(MARGIN));
    for _ in statement.len()..width {
        if cook.literal == Literal::None {
            break;
        }
        cook.push_literal(Char::new(b' ', line[line.len() - 1].origin));
    }
}
