//! The user's own text, with what is respelt and patched in it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cufc_ir::host::{Kind, Replacement, Rewrite, Site, Written};
use cufc_sema::{Constant, Respelling, Spelling};
use cufc_syntax::Sources;

use super::prelude::*;
use super::types::intrinsic_type;

/// The changes that hold wherever a stretch of text is used. Outer ones come first.
pub(super) struct Respellings(BTreeMap<(u32, Reverse<u32>, Layer), Spelling>);

/// Of the respellings of one stretch, the earlier layers go around the later.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Layer {
    /// An implicit conversion that gfortran would refuse.
    Context,
    Parentheses,
    /// From here on a respelling gives an expression the type that analysis says it has.
    Typing,
    Words,
    Innermost,
}

impl Respellings {
    pub fn new(all: Vec<Respelling>) -> Self {
        let mut respellings = Respellings(BTreeMap::new());
        all.into_iter().for_each(|Respelling { span, spelling }| respellings.add(span, spelling));
        respellings
    }

    fn add(&mut self, span: Span, spelling: Spelling) {
        let layer = match spelling {
            Spelling::Condition | Spelling::Truncated(_) => Layer::Context,
            Spelling::Parenthesized => Layer::Parentheses,
            Spelling::Converted(_) => Layer::Typing,
            Spelling::Literal(..) | Spelling::Text(_) => Layer::Words,
        };
        self.0.insert((span.start, Reverse(span.end), layer), spelling);
    }

    pub fn reword(&mut self, span: Span, words: impl Into<String>) {
        self.add(span, Spelling::Text(words.into()));
    }

    fn within(&self, span: Span, first: Layer) -> impl Iterator<Item = (Span, Layer, &Spelling)> {
        let later = self.0.range((span.start, Reverse(span.end), first)..);
        let all = later.map(|(&(start, Reverse(end), layer), spelling)| (Span::new(start, end), layer, spelling));
        all.take_while(move |(inner, ..)| inner.start < span.end).filter(move |(inner, ..)| inner.end <= span.end)
    }
}

pub(super) fn patch(span: Span, new: Replacement) -> Patch {
    Patch { range: span.start..span.end, new }
}

pub(super) fn words(span: Span, text: impl Into<String>) -> Patch {
    patch(span, Replacement::Words(text.into()))
}

pub(super) fn site(sources: &Sources, place: Span) -> Site {
    let location = sources.locate(place);
    Site { file: location.file.to_owned(), line: location.line, names: Vec::new() }
}

impl Rewriter<'_> {
    pub(super) fn written(&self, span: Span, patches: Vec<Patch>) -> Written {
        self.respelt(span, patches, Layer::Context)
    }

    pub(super) fn text(&self, span: Span) -> Written {
        self.written(span, Vec::new())
    }

    /// Of the respellings of the whole span, those before `first` are left to the text around it.
    pub(super) fn respelt(&self, span: Span, mut patches: Vec<Patch>, first: Layer) -> Written {
        let mut covered = span.start;
        for (inner, layer, spelling) in self.respellings.within(span, first) {
            let hides = |patch: &Patch| {
                let replaced = Span::new(patch.range.start, patch.range.end);
                replaced.contains(inner) && (replaced != inner || layer == Layer::Words)
            };
            if inner.start < covered || patches.iter().any(hides) {
                continue;
            }
            covered = inner.end;
            let inside =
                patches.extract_if(.., |patch| (inner.start..inner.end).contains(&patch.range.start)).collect();
            let next = match layer {
                Layer::Context => Layer::Parentheses,
                Layer::Parentheses => Layer::Typing,
                Layer::Typing => Layer::Words,
                Layer::Words | Layer::Innermost => Layer::Innermost,
            };
            let operand = host::Expr::new(Kind::Written(self.respelt(inner, inside, next)), host::Type::Unknown, 0);
            patches.push(patch(inner, replacement(spelling, operand)));
        }
        patches.sort_by_key(|patch| (patch.range.start, patch.range.end));
        Written { start: span.start, text: self.sources.text(span).to_owned(), patches }
    }

    /// Leaves some text where it is, with these patches.
    pub(super) fn keep(&mut self, span: Span, patches: Vec<Patch>) {
        if !patches.is_empty() {
            self.add_rewrite(span, patches);
        }
    }

    fn add_rewrite(&mut self, span: Span, patches: Vec<Patch>) {
        self.changed.insert(span.start, span.end);
        let (text, site) = (self.written(span, patches), self.site(span, &[]));
        self.plan.rewrites.push(Rewrite { text, context: self.context, site });
    }

    /// Respells what nothing else in a scope has changed.
    pub(super) fn finish_respellings(&mut self, scope: Span) {
        let spans: Vec<Span> = self.respellings.within(scope, Layer::Context).map(|(span, ..)| span).collect();
        for span in spans {
            if self.changed.range(..=span.start).next_back().is_none_or(|(_, &end)| end <= span.start) {
                self.add_rewrite(span, Vec::new());
            }
        }
    }

    /// A statement's place, with the parts of it that a message would name.
    pub(super) fn site(&self, place: Span, parts: &[Span]) -> Site {
        const LONGEST_NAME: usize = 80;
        let name = |part: &Span| match self.sources.text(*part) {
            "" => "a temporary".to_owned(),
            written => written.chars().take(LONGEST_NAME).collect(),
        };
        Site { names: parts.iter().map(name).collect(), ..site(self.sources, place) }
    }

    /// The site of an expression, which names it.
    pub(super) fn site_of(&self, expr: &Expr) -> Argument {
        Argument::site(&self.site(expr.span, &[expr.span, expr.span]))
    }
}

fn replacement(spelling: &Spelling, operand: host::Expr) -> Replacement {
    Replacement::Value(match spelling {
        Spelling::Text(text) => return Replacement::Words(text.clone()),
        Spelling::Literal(value, ty) => {
            let ty = host::Type::Integer(ty.kind().unwrap_or(4));
            let numbers = value.elements().iter().filter_map(Constant::integer);
            let mut items: Vec<_> =
                numbers.map(|number| host::Expr::new(Kind::Integer(number), ty.clone(), 0)).collect();
            items.pop_if(|_| value.extents().is_empty()).unwrap_or_else(|| host::Expr::new(Kind::List(items), ty, 1))
        }
        Spelling::Converted(ty) => operand.converted(intrinsic_type(*ty)),
        Spelling::Truncated(kind) => operand.converted(host::Type::Integer(*kind)),
        Spelling::Condition => operand.converted(host::TRUTH),
        Spelling::Parenthesized => host::Expr::new(Kind::Parenthesized(Box::new(operand)), host::Type::Unknown, 0),
    })
}

/// A short name for any text (FNV-1a).
pub(super) fn digest(text: &str) -> String {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    format!("{:012x}", text.bytes().fold(0xcbf2_9ce4_8422_2325, step) >> 16)
}
