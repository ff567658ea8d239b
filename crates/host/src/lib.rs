//! Writes the Fortran that gfortran compiles: untouched statements as they were, CUF operations as runtime calls.
//!
//! The text keeps the source's form, with one statement on each line and a line marker before it, so that gfortran's
//! messages and debug information name the user's lines. Each call into the runtime goes through an interface made
//! for its argument types, under a name of its own. The assembler then makes that name an alias of the real symbol.

mod convert;
mod interface;

use std::fmt::Write;
use std::ops::Range;

use convert::Converter;
use cufc_abi::entry;
use cufc_ir::host::{Edit, Part, Plan};
use cufc_syntax::ast::{Line, LineKind};
use cufc_syntax::{Sources, Span};
use interface::Interfaces;

pub struct Output {
    pub fortran: Vec<u8>,
    /// Symbols that the Fortran refers to, each with the symbol that it stands for.
    pub aliases: Vec<(String, String)>,
    /// The symbols of procedures that must run when the program starts.
    pub constructors: Vec<String>,
}

/// Where gfortran's own code would free or copy device memory, it calls these instead.
const REDIRECTIONS: [(&str, entry::EntryPoint); 4] = [
    ("free", entry::FREE),
    ("realloc", entry::REALLOC),
    ("_gfortran_internal_pack", entry::INTERNAL_PACK),
    ("_gfortran_internal_unpack", entry::INTERNAL_UNPACK),
];

/// Generated statements, and the source that they replace or precede.
struct Change {
    range: Range<u32>,
    order: (Part, bool),
    statements: Vec<String>,
}

/// `uses_cuda` says whether the file can meet data that the runtime allocated.
pub fn write(sources: &Sources, lines: &[Line], plan: &Plan, uses_cuda: bool) -> Output {
    let mut interfaces = Interfaces::default();
    plan.imports.iter().for_each(|import| interfaces.import(import));
    let mut changes: Vec<Change> = Vec::new();
    for Edit { range, part, operations, context } in &plan.edits {
        let statements = Converter::new(&mut interfaces, *context).statements(operations);
        changes.push(Change { range: range.clone(), order: (*part, !range.is_empty()), statements });
    }
    for (position, statements) in interfaces.take_blocks() {
        changes.push(Change { range: position..position, order: (Part::Declarations, false), statements });
    }
    changes.sort_by_key(|change| (change.range.start, change.order));

    let mut writer = Writer { sources, plan, text: String::new() };
    writer.source(lines, &changes);
    for routine in &plan.routines {
        let place = lines.last().map(|line| line.span).unwrap_or_default();
        convert::routine(routine, &mut interfaces)
            .iter()
            .for_each(|statement| writer.statement(place, None, statement));
    }
    let mut aliases = interfaces.into_aliases();
    aliases.extend(plan.routines.iter().map(|routine| (routine.name.clone(), format!("{}_", routine.name))));
    if uses_cuda {
        aliases.extend(REDIRECTIONS.map(|(name, entry)| (name.to_owned(), entry.name.to_owned())));
    }
    Output { fortran: cufc_syntax::to_latin1(&writer.text), aliases, constructors: plan.constructors.clone() }
}

struct Writer<'a> {
    sources: &'a Sources,
    plan: &'a Plan,
    text: String,
}

impl Writer<'_> {
    fn source(&mut self, lines: &[Line], changes: &[Change]) {
        let mut changes = changes.iter().peekable();
        let mut replaced_until = 0;
        for line in lines {
            while let Some(change) = changes.next_if(|change| change.range.start <= line.span.start) {
                if change.range.start < replaced_until {
                    continue;
                }
                let replaces = !change.range.is_empty();
                if let Some(label) = line.label.filter(|_| replaces && change.order.0 == Part::Statements) {
                    self.statement(line.span, Some(label), "continue");
                }
                change.statements.iter().for_each(|statement| self.statement(line.span, None, statement));
                replaced_until = replaced_until.max(change.range.end);
            }
            match line.kind {
                _ if line.span.start < replaced_until => {}
                LineKind::Code => self.statement(line.span, line.label, &self.spliced(line.span)),
                LineKind::HostDirective => self.line(line.span, self.sources.text(line.span)),
                LineKind::OwnDirective => {}
            }
        }
    }

    fn spliced(&self, span: Span) -> String {
        let first = self.plan.splices.partition_point(|(range, _)| range.start < span.start);
        let (mut text, mut copied) = (String::new(), span.start);
        for (range, new) in self.plan.splices[first..].iter().take_while(|(range, _)| range.end <= span.end) {
            text.extend([self.sources.text(Span::new(copied, range.start)), new]);
            copied = range.end;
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
