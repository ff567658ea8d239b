//! Free source form.

use super::sentinel::{self, Class};
use super::{Cook, Literal};
use crate::ast::LineKind;
use crate::text::{self, Char};

pub(super) fn read(cook: &mut Cook) {
    let mut continued = false;
    while let Some(mut line) = cook.next_line() {
        continued = match sentinel::classify(&mut line, cook.reader.options) {
            Class::Comment => continue,
            Class::Directive(_, _) if continued && cook.kind == LineKind::Code => continue,
            Class::Directive(_, range) if continued && cook.is_pending_directive(&line[range.clone()]) => {
                resume(cook, &line[range.end..])
            }
            Class::Directive(kind, range) => {
                cook.start_directive(kind, &line[range.clone()]);
                cook.feed(text::trim_start(&line[range.end..]))
            }
            Class::Code if cook.literal == Literal::None && !continued && cook.include(&line) => continue,
            Class::Code if continued && cook.kind == LineKind::Code => resume(cook, &line),
            Class::Code => {
                cook.finish();
                // A stray leading `&` lets one text be valid in both source forms.
                resume(cook, &line)
            }
        };
        if !continued {
            cook.finish();
        }
    }
}

/// Adds a continuation line. Without a leading `&` it starts a new token.
fn resume(cook: &mut Cook, line: &[Char]) -> bool {
    match text::trim_start(line) {
        [first, rest @ ..] if first.byte == b'&' => cook.feed(rest),
        [] => false,
        rest @ [first, ..] => {
            if cook.literal == Literal::None && cook.pending.last().is_some_and(|last| last.byte != b' ') {
                cook.push_blank(*first);
            }
            cook.feed(rest)
        }
    }
}
