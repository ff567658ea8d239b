//! Merges generated statements with the lines of the source.

use std::fmt::Write;
use std::ops::Range;

use cufc_ir::host::Part;
use cufc_syntax::ast::{Line, LineKind};
use cufc_syntax::{Sources, Span};

/// Generated statements, and the source that they replace or precede.
pub(crate) struct Change {
    pub range: Range<u32>,
    pub part: Part,
    pub statements: Vec<String>,
}

impl Change {
    pub fn insertion(position: u32, part: Part, statements: Vec<String>) -> Change {
        Change { range: position..position, part, statements }
    }

    fn takes_label(&self) -> bool {
        self.part == Part::Opening || (self.part == Part::Statements && !self.range.is_empty())
    }
}

/// New text for a part of a line.
pub(crate) struct Splice {
    pub range: Range<u32>,
    pub text: String,
}

pub(crate) struct Writer<'a> {
    sources: &'a Sources,
    splices: Vec<Splice>,
    text: String,
    follows_directive: bool,
}

impl<'a> Writer<'a> {
    pub fn new(sources: &'a Sources, mut splices: Vec<Splice>) -> Self {
        splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
        Writer { sources, splices, text: String::new(), follows_directive: false }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn source(&mut self, lines: &[Line], mut changes: Vec<Change>) {
        changes.sort_by_key(|change| (change.range.start, change.part, !change.range.is_empty()));
        let mut changes = changes.iter().peekable();
        let mut replaced_until = 0;
        for line in lines {
            let mut label = line.label;
            while let Some(change) = changes.next_if(|change| change.range.start <= line.span.start) {
                if change.range.start < replaced_until {
                    continue;
                }
                if let Some(taken) = label.take_if(|_| change.takes_label()) {
                    self.statement(line.span, Some(taken), "continue");
                }
                self.generated(line.span, &change.statements);
                replaced_until = replaced_until.max(change.range.end);
            }
            match line.kind {
                _ if line.span.start < replaced_until => {}
                LineKind::Code => self.statement(line.span, label, &self.spliced(line.span)),
                LineKind::HostDirective => self.directive(line.span, &self.spliced(line.span)),
                LineKind::OwnDirective => {}
            }
        }
    }

    pub fn generated(&mut self, place: Span, statements: &[String]) {
        for statement in statements {
            // OpenMP takes a BLOCK just after a directive for the whole of its region.
            if self.follows_directive && statement == "block" {
                self.statement(place, None, "continue");
            }
            if statement.starts_with('!') {
                self.directive(place, statement)
            } else {
                self.statement(place, None, statement)
            }
        }
    }

    fn spliced(&self, span: Span) -> String {
        let first = self.splices.partition_point(|splice| splice.range.start < span.start);
        let (mut text, mut copied) = (String::new(), span.start);
        for splice in self.splices[first..].iter().take_while(|splice| splice.range.end <= span.end) {
            if splice.range.start >= copied {
                text.extend([self.sources.text(Span::new(copied, splice.range.start)), &splice.text]);
                copied = splice.range.end;
            }
        }
        text + self.sources.text(Span::new(copied, span.end))
    }

    /// A label fills the first five columns and the statement starts in the seventh, which suits both forms.
    fn statement(&mut self, place: Span, label: Option<u32>, statement: &str) {
        let digits = statement.bytes().take_while(u8::is_ascii_digit).count();
        let (label, statement) = label.map_or_else(
            || (statement[..digits].to_owned(), &statement[digits..]),
            |label| (label.to_string(), statement),
        );
        self.line(place, &format!("{label:<6}{statement}"));
        self.follows_directive = false;
    }

    fn directive(&mut self, place: Span, text: &str) {
        self.line(place, text);
        self.follows_directive = true;
    }

    fn line(&mut self, place: Span, line: &str) {
        let location = self.sources.locate(place);
        let _ = write!(self.text, "# {} \"", location.line);
        // gfortran reads no escapes in a line marker.
        let is_safe = |byte: u8| !byte.is_ascii_control() && !matches!(byte, b'"' | b'\\');
        self.text.extend(location.file.bytes().map(|byte| if is_safe(byte) { char::from(byte) } else { '_' }));
        self.text.extend(["\"\n", line, "\n"]);
    }
}
