//! The source text, as rewriting has changed it so far.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use cufc_ir::host::Site;
use cufc_sema::{Constant, Expr, Spelling, Type};
use cufc_syntax::Span;

use super::Lowerer;

/// New text for spans. An inner span is rewritten first, and then becomes part of the text of the one around it.
#[derive(Default)]
pub(super) struct Splices(BTreeMap<(u32, Reverse<u32>), String>);

impl Splices {
    fn outermost(&self, span: Span) -> impl Iterator<Item = (Span, &str)> {
        let mut covered = span.start;
        let inside =
            self.0.range((span.start, Reverse(span.end))..).take_while(move |((start, _), _)| *start < span.end);
        inside.filter_map(move |(&(start, Reverse(end)), text)| {
            let is_outermost = start >= covered && end <= span.end;
            covered = if is_outermost { end } else { covered };
            is_outermost.then_some((Span::new(start, end), text.as_str()))
        })
    }

    pub fn into_outermost(self) -> Vec<(Range<u32>, String)> {
        self.outermost(Span::new(0, u32::MAX)).map(|(span, text)| (span.start..span.end, text.to_owned())).collect()
    }
}

impl Lowerer<'_> {
    pub(super) fn splice(&mut self, span: Span, text: impl Into<String>) {
        self.splices.0.insert((span.start, Reverse(span.end)), text.into());
    }

    pub(super) fn text(&self, span: Span) -> String {
        let (mut text, mut copied) = (String::new(), span.start);
        for (inner, new) in self.splices.outermost(span) {
            text.extend([self.sources.text(Span::new(copied, inner.start)), new]);
            copied = inner.end;
        }
        text + self.sources.text(Span::new(copied, span.end))
    }

    /// A span beyond the source, which stands for this text.
    pub(super) fn invent(&mut self, text: String) -> Span {
        let start = u32::MAX - 2 * self.fresh_number();
        let span = Span::new(start, start + 1);
        self.splice(span, text);
        span
    }

    /// The text of an expression that a declaration holds, where a default lower bound has none.
    pub(super) fn number(&self, expr: &Expr) -> String {
        expr.integer().map_or_else(|| self.text(expr.span), |value| integer_literal(value, 8))
    }

    /// The text as the user wrote it, in a form that is the same for every spelling.
    pub(super) fn key(&self, span: Span) -> String {
        let written = self.sources.text(span);
        let text = if written.is_empty() { self.text(span) } else { written.to_owned() };
        text.chars().filter(|letter| !letter.is_whitespace()).map(|letter| letter.to_ascii_lowercase()).collect()
    }

    /// A statement's place, with the parts of it that a message would name.
    pub(super) fn site(&self, place: Span, parts: &[Span]) -> Site {
        const LONGEST_NAME: usize = 80;
        let location = self.sources.locate(place);
        let name = |part: &Span| match self.sources.text(*part) {
            "" => "a temporary".to_owned(),
            written => written.chars().take(LONGEST_NAME).collect(),
        };
        Site { file: location.file.to_owned(), line: location.line, names: parts.iter().map(name).collect() }
    }

    pub(super) fn respell(&mut self) {
        for respelling in std::mem::take(&mut self.program.respellings) {
            match &respelling.spelling {
                Spelling::Literal(value, ty) => self.splice(respelling.span, literal(value, *ty)),
                Spelling::Converted(ty) => {
                    let function = match ty {
                        Type::Integer(_) => "int",
                        Type::Complex(_) => "cmplx",
                        _ => "real",
                    };
                    let (written, kind) = (self.sources.text(respelling.span), ty.kind().unwrap_or_default());
                    self.splice(respelling.span, format!("{function}({written}, kind={kind})"))
                }
                Spelling::Text(text) => self.splice(respelling.span, text),
                Spelling::Condition | Spelling::Call | Spelling::Parenthesized | Spelling::Truncated(_) => {
                    _ = self.respellings.insert(respelling.span, respelling.spelling)
                }
            }
        }
    }

    pub(super) fn finish_respelling(&mut self, span: Span) {
        match self.respellings.remove(&span) {
            Some(Spelling::Condition) => self.splice(span, format!("({}) /= 0", self.text(span))),
            Some(Spelling::Parenthesized) => self.splice(span, format!("({})", self.text(span))),
            Some(Spelling::Truncated(kind)) => self.splice(span, format!("int({}, {kind})", self.text(span))),
            Some(Spelling::Call) => self.splice(span, format!("{}()", self.text(span))),
            Some(Spelling::Text(_) | Spelling::Literal(..) | Spelling::Converted(_)) | None => {}
        }
    }
}

fn literal(value: &Constant, ty: Type) -> String {
    let kind = ty.kind().unwrap_or(4);
    let numbers: Vec<String> =
        value.elements().iter().filter_map(Constant::integer).map(|each| integer_literal(each, kind)).collect();
    if value.extents().is_empty() { numbers.concat() } else { format!("[integer({kind}) :: {}]", numbers.join(", ")) }
}

/// The most negative integer has no literal, since its magnitude does not fit.
pub(super) fn integer_literal(value: i64, kind: u8) -> String {
    match value {
        0.. => format!("{value}_{kind}"),
        -100.. => format!("({value}_{kind})"),
        _ => format!("({}_{kind} - 1_{kind})", value + 1),
    }
}

pub(super) fn colons(rank: usize) -> String {
    if rank == 0 { String::new() } else { format!("({})", vec![":"; rank].join(",")) }
}

/// A short name for any text (FNV-1a). Module files and objects hold such names, so this function cannot change.
pub(super) fn digest(text: &str) -> String {
    let hash = text
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    format!("{:012x}", hash >> 16)
}
