//! OpenMP directives that meet CUDA data.
//!
//! gfortran makes each thread's copy of a variable on its own heap, and lets only plain assignments stand in a WORKSHARE
//! or an ATOMIC.

use cufc_ir::host::OpenMp;
use cufc_sema::{Construct, ScopeKind, walk_expressions};

use super::prelude::*;
use super::text::words;

/// The clauses under which gfortran copies the variables that they name.
const COPYING: [&str; 4] = ["firstprivate", "lastprivate", "copyin", "copyprivate"];

/// A parallel region.
pub(super) struct Team {
    end: u32,
    private: Vec<SymbolId>,
}

/// A directive's name and clauses, in lower case and without blanks.
struct Directive {
    name: String,
    /// Each name in parentheses, with the clause that it stands in.
    items: Vec<(String, String)>,
}

impl Directive {
    fn parse(text: &str) -> Directive {
        let text = text.to_ascii_lowercase();
        let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        let mut items = Vec::new();
        for (before, list) in text.split(')').filter_map(|piece| piece.split_once('(')) {
            let clause = before.trim_end().rsplit(|letter| !is_word(letter)).next().unwrap_or_default();
            let names = list.rsplit(':').next().unwrap_or_default().split(',');
            items.extend(names.map(|name| (clause.to_owned(), name.trim().to_owned())));
        }
        let start = text.split('(').next().unwrap_or_default().trim_start_matches("!$omp");
        Directive { name: start.replace(char::is_whitespace, ""), items }
    }

    fn is_loop(&self) -> bool {
        let rest = ["parallel", "task"].iter().fold(self.name.as_str(), |name, start| name.trim_start_matches(start));
        ["do", "loop", "simd"].iter().any(|word| rest.starts_with(word))
    }

    fn is_task(&self) -> bool {
        self.name.starts_with("task")
            && !["taskwait", "taskyield", "taskgroup"].iter().any(|other| self.name.starts_with(other))
    }

    /// Whether variables may become private without being named.
    fn privatises_all(&self) -> bool {
        self.is_task() || self.items.iter().any(|(clause, item)| clause == "default" && item.ends_with("private"))
    }
}

impl Rewriter<'_> {
    /// `following` holds the statements after the directive.
    pub(super) fn openmp_directive(&mut self, span: Span, values: &[Expr], following: &[Stmt]) -> Result<()> {
        let text = self.sources.text(span);
        if !text.to_ascii_lowercase().starts_with("!$omp") {
            return Ok(());
        }
        let directive = Directive::parse(text);
        let (patches, frame) = self.framed(|this| this.read_all(values))?;
        if !frame.is_empty() {
            let problem = Diagnostic::unsupported(span, "a clause whose value needs a copy of CUDA data");
            return self.refuse(problem.hint("assign the value to a host variable first"));
        }
        if directive.name.starts_with("atomic") {
            return self.atomic(span, following);
        }
        let migrations = self.private_copies(&directive, span, following)?;
        if let Some(parallel) =
            ["workshare", "parallelworkshare"].iter().position(|name| directive.name.starts_with(name))
        {
            return self.workshare(span, patches, parallel == 1, migrations, following);
        }
        self.keep(span, patches);
        if migrations.is_empty() {
            return Ok(());
        }
        let starts = if directive.is_loop() {
            let is_collapsed = directive.items.iter().any(|(clause, _)| clause == "collapse");
            following.first().and_then(|nest| innermost_start(nest, is_collapsed)).into_iter().collect()
        } else if directive.name.trim_start_matches("parallel").starts_with("sections") {
            self.section_starts(span, self.region(&directive, following))
        } else {
            vec![span.end]
        };
        starts.into_iter().for_each(|start| self.insert(start, Part::Prologue, migrations.clone()));
        Ok(())
    }

    /// Data of a module or a main program that has a fixed shape gets its storage once, on behalf of all threads.
    pub(super) fn threadprivate(&mut self, span: Span) -> Result<()> {
        let items = Directive::parse(self.sources.text(span)).items;
        let names = items.iter().filter(|(clause, _)| clause == "threadprivate").map(|(_, name)| name);
        let mut fixed = names.filter(|name| {
            self.program.meanings(self.scope, name).first().is_some_and(|&symbol| self.is_converted(symbol))
        });
        match fixed.next().filter(|_| self.program[self.scope].kind != ScopeKind::Subprogram) {
            Some(name) => {
                let problem = Diagnostic::unsupported(
                    span,
                    format!("`{name}` is CUDA data of fixed shape, so it cannot be `threadprivate`"),
                );
                self.refuse(problem.hint("make it allocatable"))
            }
            None => Ok(()),
        }
    }

    fn name_of_directive(&self, statement: &Stmt) -> Option<String> {
        matches!(statement.kind, StmtKind::Directive(_))
            .then(|| Directive::parse(self.sources.text(statement.span)).name)
    }

    /// The statements that a directive governs, or some more.
    fn region<'s>(&self, directive: &Directive, following: &'s [Stmt]) -> &'s [Stmt] {
        if directive.is_loop() {
            return &following[..following.len().min(1)];
        }
        let kind = ["parallel", "task", "sections", "workshare"]
            .into_iter()
            .find(|kind| directive.name.starts_with(kind))
            .unwrap_or_default();
        let mut depth = 1;
        let end = following.iter().position(|statement| {
            let Some(inner) = self.name_of_directive(statement).map(|name| Directive { name, items: Vec::new() })
            else {
                return false;
            };
            let (name, step) = inner.name.strip_prefix("end").map_or((inner.name.as_str(), 1), |ended| (ended, -1));
            let same = Directive { name: name.to_owned(), items: Vec::new() };
            if name.starts_with(kind) && !same.is_loop() && (kind != "task" || same.is_task()) {
                depth += step;
            }
            depth == 0
        });
        &following[..end.unwrap_or(following.len())]
    }

    fn section_starts(&self, directive: Span, region: &[Stmt]) -> Vec<u32> {
        let is_section = |statement: &&Stmt| self.name_of_directive(statement).is_some_and(|name| name == "section");
        let first = region.first().filter(|first| !is_section(first)).map(|_| directive.end);
        first.into_iter().chain(region.iter().filter(is_section).map(|section| section.span.end)).collect()
    }

    /// The operations that move each thread's copies to their allocators.
    fn private_copies(&mut self, directive: &Directive, span: Span, following: &[Stmt]) -> Result<Vec<Operation>> {
        let mut private: Vec<Expr> = Vec::new();
        for (clause, name) in &directive.items {
            let Some(&symbol) = self.program.meanings(self.scope, name).first() else { continue };
            let start = self.position_of_name(span, name);
            let variable = self.program.reference(symbol, Span::new(start, start + name.len() as u32));
            let is_copied = COPYING.contains(&clause.as_str());
            if is_copied || clause == "reduction" {
                self.check_copied(&variable, clause)?;
            }
            if is_copied || clause == "private" {
                private.push(variable);
            }
        }
        if directive.privatises_all() {
            let is_shared =
                |name: &str| directive.items.iter().any(|(clause, item)| clause == "shared" && item == name);
            let mut named = Vec::new();
            walk_expressions(self.region(directive, following), &mut |expr| {
                named.extend(expr.designator().map(|named| (named.base, named.name)))
            });
            for (symbol, name) in named {
                let written = self.sources.text(name).to_ascii_lowercase();
                let is_visible = self.program.meanings(self.scope, &written).contains(&symbol);
                if is_visible && !is_shared(&written) && !private.iter().any(|known| known.symbol() == Some(symbol)) {
                    let variable = self.program.reference(symbol, name);
                    if self.is_copied_unasked(directive, symbol, span) {
                        self.check_copied(&variable, "firstprivate")?;
                    }
                    private.push(variable);
                }
            }
        }
        if directive.name.starts_with("parallel") {
            let end = self.region(directive, following).last().map_or(span.end, |last| last.span.end);
            self.teams.push(Team { end, private: private.iter().filter_map(Expr::symbol).collect() });
        }
        private.retain(|variable| self.program.memory_of(variable).is_some() || self.owns_cuda_data(variable));
        self.plan.copies_device_data |= private.iter().any(|variable| self.program.is_device_data(variable));
        let migrations = private.iter().map(|variable| self.migration(variable, span));
        Ok(migrations.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Whether a variable that no clause names is `firstprivate`. In a task it is, unless the whole team shares it.
    fn is_copied_unasked(&self, directive: &Directive, symbol: SymbolId, place: Span) -> bool {
        if let Some((_, default)) = directive.items.iter().find(|(clause, _)| clause == "default") {
            return default == "firstprivate";
        }
        let is_static = self.program.variable(symbol).is_some_and(|data| data.save);
        match self.teams.iter().rfind(|team| team.end > place.start) {
            Some(team) => team.private.contains(&symbol),
            None => !is_static,
        }
    }

    /// Where a directive has a name as a whole word.
    fn position_of_name(&self, directive: Span, name: &str) -> u32 {
        let text = self.sources.text(directive).to_ascii_lowercase();
        let is_apart = |letter: Option<char>| letter.is_some_and(|letter| "(),: ".contains(letter));
        let is_whole = |&(at, _): &(usize, &str)| {
            is_apart(text[..at].chars().next_back()) && is_apart(text[at + name.len()..].chars().next())
        };
        directive.start + text.match_indices(name).find(is_whole).map_or(0, |(at, _)| at as u32)
    }

    /// gfortran copies an allocatable array with `memcpy`, which the runtime stands in for, and all else by itself.
    fn check_copied(&mut self, variable: &Expr, clause: &str) -> Result<()> {
        let has_own_block = self.program.whole(variable).is_some_and(|data| data.allocatable)
            || variable.symbol().is_some_and(|symbol| self.is_converted(symbol));
        let is_pointer = self.program.whole(variable).is_some_and(|data| data.pointer);
        if !self.program.is_device_data(variable)
            || (clause != "reduction" && (is_pointer || (has_own_block && variable.rank > 0)))
        {
            return Ok(());
        }
        let message =
            format!("device data such as `{}` cannot be copied as `{clause}` would", self.sources.text(variable.span));
        self.refuse(
            Diagnostic::unsupported(variable.span, message)
                .hint("make it `shared`, or make it `private` and assign to it inside the region"),
        )
    }

    fn mentions(&self, statements: &[Stmt], test: impl Fn(&Expr) -> bool) -> Vec<Expr> {
        let mut found: Vec<Expr> = Vec::new();
        walk_expressions(statements, &mut |expr| {
            if test(expr) && !found.iter().any(|known| self.program.is_same_place(known, expr)) {
                found.push(expr.clone());
            }
        });
        found
    }

    /// One thread does the work of a WORKSHARE that has CUDA data, as OpenMP allows.
    fn workshare(
        &mut self,
        span: Span,
        patches: Vec<Patch>,
        is_parallel: bool,
        migrations: Vec<Operation>,
        following: &[Stmt],
    ) -> Result<()> {
        let is_end = |statement: &Stmt| {
            self.name_of_directive(statement).is_some_and(|name| name.starts_with("end") && name.contains("workshare"))
        };
        let Some(end) = following.iter().position(is_end) else { return Ok(()) };
        if self
            .mentions(&following[..end], |expr| self.program.memory_of(expr).is_some() || self.owns_cuda_data(expr))
            .is_empty()
        {
            self.keep(span, patches);
            return Ok(());
        }
        let [mut opening, mut closing] =
            [(span, patches), (following[end].span, Vec::new())].map(|(line, mut patches)| {
                let at = line.start
                    + self.sources.text(line).to_ascii_lowercase().find("workshare").unwrap_or_default() as u32;
                patches
                    .push(words(Span::new(at, at + "workshare".len() as u32), if is_parallel { "" } else { "single" }));
                vec![Operation::OpenMp(OpenMp::Written(self.written(line, patches)))]
            });
        if is_parallel {
            opening.extend(migrations.into_iter().chain([Operation::OpenMp(OpenMp::BeginSingle)]));
            closing.insert(0, Operation::OpenMp(OpenMp::EndSingle));
        }
        self.replace(span, Part::Statements, opening);
        self.replace(following[end].span, Part::Statements, closing);
        Ok(())
    }

    /// gfortran lets no allocatable be updated atomically, and cannot update device data at all.
    fn atomic(&mut self, span: Span, following: &[Stmt]) -> Result<()> {
        let is_end = |statement: &Stmt| self.name_of_directive(statement).is_some_and(|name| name == "endatomic");
        let end = following.iter().take(3).position(is_end);
        let Some(governed) = following.get(..=end.unwrap_or(0)) else { return Ok(()) };
        let last = governed[governed.len() - 1].span;
        let sets_device_data = governed
            .iter()
            .any(|inner| matches!(&inner.kind, StmtKind::Assign { target, .. } if self.program.is_device_data(target)));
        if sets_device_data {
            self.replace(span, Part::Statements, vec![Operation::OpenMp(OpenMp::BeginCritical)]);
            if end.is_some() {
                self.replace(last, Part::Statements, Vec::new());
            }
            self.insert(last.end, Part::Closing, vec![Operation::OpenMp(OpenMp::EndCritical)]);
            return Ok(());
        }
        let is_converted_scalar = |expr: &Expr| {
            expr.rank == 0
                && !self.program.is_device_data(expr)
                && expr.symbol().is_some_and(|symbol| self.is_converted(symbol))
        };
        let scalars = self.mentions(governed, is_converted_scalar);
        if !scalars.is_empty() {
            let names = scalars.iter().map(|scalar| self.place(scalar)).collect::<Result<_>>()?;
            self.insert(span.start, Part::Opening, vec![Operation::BeginAssociate(names)]);
            self.insert(last.end, Part::Closing, vec![Operation::EndAssociate]);
        }
        Ok(())
    }
}

/// Where the body of a loop starts, or of the innermost in a `collapsed` nest.
fn innermost_start(nest: &Stmt, collapsed: bool) -> Option<u32> {
    let StmtKind::Construct(_, construct) = &nest.kind else { return None };
    let Construct::Do { body, .. } = &**construct else { return None };
    let first = body.first()?;
    (collapsed && body.len() == 1).then(|| innermost_start(first, true)).flatten().or(Some(first.span.start))
}
