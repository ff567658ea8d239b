//! The host's side of kernels and device procedures.
//!
//! Each keeps its name and a matching interface, so that USE, generics and bindings work as written. A kernel's
//! stub passes its dummies to the runtime and starts the kernel; its address is the kernel's host address. A device
//! procedure's stub is empty.

use cufc_ir::host::{self, Operation, Parameter, Part, Procedure, Site, Start, Value};
use cufc_sema::{Intent, Origin, Passing, ScopeKind, ScopeText, Shape, Signature, SymbolId, Type, Variable};
use cufc_syntax::ast::{PrefixKind, SpecKind};
use cufc_syntax::{Diagnostic, Span};

use super::operand::intrinsic_type;
use super::text::colons;
use super::{Lowerer, Result};

impl Lowerer<'_> {
    pub(super) fn blank_cuda_prefixes(&mut self, text: &ScopeText) {
        for prefix in text.signature.iter().flat_map(|own| &own.prefixes) {
            if matches!(
                prefix.kind,
                PrefixKind::Attributes(_) | PrefixKind::LaunchBounds(_) | PrefixKind::ClusterDims(_)
            ) {
                self.splice(prefix.span, "");
            }
        }
    }

    pub(super) fn stub(&mut self, text: &ScopeText, signature: &Signature) -> Result<()> {
        let kernel = signature.target.is_kernel();
        self.stub_heading(text, kernel);
        let mut kept_until = text.header.map_or(text.span.start, |header| header.end);
        for spec in &text.specification {
            match &spec.kind {
                SpecKind::Use(statement) => {
                    self.use_statement(statement).into_iter().for_each(|new| self.replace_declaration(spec.span, new))
                }
                SpecKind::Import { .. } => {}
                _ => break,
            }
            kept_until = spec.span.end;
        }
        // `module procedure name` takes its dummies from the interface.
        let declared = signature.dummies.iter().chain(&signature.result).filter(|_| text.signature.is_some());
        let declarations = declared.map(|&symbol| Operation::Fortran(self.stub_declaration(symbol, kernel))).collect();
        self.insert(kept_until, Part::Declarations, declarations);
        self.context.declarations_end = kept_until;
        let launches = kernel && self.program[self.scope].kind == ScopeKind::Subprogram;
        let body = if launches { self.launch_from_stub(signature)? } else { Vec::new() };
        self.replace(Span::new(kept_until, text.end.start), Part::Prologue, body);
        Ok(())
    }

    /// A kernel's stub names itself, which makes it recursive, and it cannot be pure.
    fn stub_heading(&mut self, text: &ScopeText, kernel: bool) {
        self.blank_cuda_prefixes(text);
        let mut recursive = kernel;
        for prefix in text.signature.iter().flat_map(|own| &own.prefixes) {
            match prefix.kind {
                PrefixKind::Attributes(_) if std::mem::take(&mut recursive) => self.splice(prefix.span, "recursive "),
                PrefixKind::Type(_) => self.splice(prefix.span, ""),
                PrefixKind::Pure | PrefixKind::Recursive | PrefixKind::NonRecursive if kernel => {
                    self.splice(prefix.span, "")
                }
                _ => {}
            }
        }
    }

    /// Bounds and INTENT(OUT) are left out of a kernel's dummies, since gfortran would evaluate them on the host.
    fn stub_declaration(&self, symbol: SymbolId, kernel: bool) -> String {
        let name = &self.program[symbol].name;
        let Some(own) = self.program.variable(symbol) else { return format!("external :: {name}") };
        let ty = match (own.ty, &own.type_name) {
            (Type::Derived(_), Some(written)) => format!("type({written})"),
            (Type::Class(_), Some(written)) => format!("class({written})"),
            (Type::Character { kind, length: None }, _) if own.result => format!("character(1,{kind})"),
            (ty, _) => self.program.type_name(ty),
        };
        let intent = own.intent.map(|intent| match intent {
            Intent::In => ", intent(in)",
            Intent::Out => ", intent(out)",
            Intent::InOut => ", intent(inout)",
        });
        let by_value = own.value && own.rank() == 0;
        let flags = [
            (by_value, ", value"),
            (own.optional, ", optional"),
            (own.allocatable, ", allocatable"),
            (own.pointer, ", pointer"),
            ((own.target || kernel) && !own.pointer && !by_value, ", target"),
        ];
        let attributes: String =
            flags.iter().filter(|flag| flag.0).map(|flag| flag.1).chain(intent.filter(|_| !kernel)).collect();
        let shape = match &own.shape {
            Shape::Explicit(bounds) => {
                format!("({}{})", "1,".repeat(bounds.len() - 1), if own.result { "1" } else { "*" })
            }
            Shape::AssumedRank => "(..)".to_owned(),
            other => colons(other.rank()),
        };
        format!("{ty}{attributes} :: {name}{shape}")
    }

    fn launch_from_stub(&mut self, signature: &Signature) -> Result<Vec<Operation>> {
        let symbol = self.program[self.scope].symbol.ok_or(super::Refused)?;
        let dummies = || signature.dummies.iter().filter_map(|&dummy| self.program.variable(dummy));
        if dummies().any(|own| own.optional && own.value)
            && dummies().any(|own| matches!(own.ty, Type::Character { .. }))
        {
            // gfortran 12 mixes up the hidden arguments of such a stub.
            let message = "a kernel cannot have both a character dummy and an optional one with `value`";
            return self.refuse(Diagnostic::unsupported(self.program[symbol].span, message));
        }
        let mut body = Vec::new();
        for &dummy in &signature.dummies {
            body.extend(
                self.kernel_parameters(dummy, signature.binding_name.is_some())?.into_iter().map(Operation::Pass),
            );
        }
        let (name, device_name) = (self.program[symbol].name.clone(), self.program.device_name(symbol));
        let site = Site { names: vec![name.clone()], ..self.site(self.program[symbol].span, &[]) };
        body.push(Operation::Start { stub: Procedure::Named(name.clone()), how: Start::Kernel });
        if self.program.procedure(symbol).is_some_and(|own| own.origin == Origin::External) {
            let stub = Procedure::Symbol(self.linker_symbol(symbol).ok_or(super::Refused)?);
            self.file_startup.push(Operation::RegisterKernel { stub, device_name, site });
        } else {
            self.module_startup.push(Operation::RegisterKernel { stub: Procedure::Named(name), device_name, site });
        }
        Ok(body)
    }

    fn kernel_parameters(&mut self, dummy: SymbolId, binding: bool) -> Result<Vec<Parameter>> {
        let (name, span) = (self.program[dummy].name.clone(), self.program[dummy].span);
        let Some(own) = self.program.variable(dummy).cloned() else {
            return self.refuse(Diagnostic::unsupported(span, "a kernel cannot take a procedure as an argument"));
        };
        let ty = own.ty.derived().map_or(own.ty, Type::Derived);
        let data = Value { text: name.clone(), ty: self.dummy_type(ty, span)?, rank: own.rank() };
        let site = Site { names: vec![name.clone()], ..self.site(span, &[]) };
        let scalar =
            |text: String, ty: host::Type, bytes: u64| Parameter::Value { data: Value { text, ty, rank: 0 }, bytes };
        let mut parameters = match own.passing(binding) {
            Passing::Value => vec![Parameter::Value { data, bytes: self.stored_bytes(&own, span)? }],
            Passing::OptionalValue => {
                let present = scalar(format!("present({name})"), intrinsic_type("logical"), 4);
                vec![Parameter::Value { data, bytes: self.stored_bytes(&own, span)? }, present]
            }
            Passing::Address => vec![Parameter::Address { data, site }],
            Passing::Array => vec![Parameter::Array { data, lower: None, site }],
            Passing::BoundedArray => {
                let lower =
                    Value { text: format!("lbound({name}, kind=8)"), ty: intrinsic_type("integer(8)"), rank: 1 };
                vec![Parameter::Array { data, lower: Some(lower), site }]
            }
        };
        if matches!(own.ty, Type::Character { length: None, .. }) && own.length.is_none() {
            parameters.push(scalar(format!("{name}%len + 0_8"), intrinsic_type("integer(8)"), 8));
        }
        Ok(parameters)
    }

    pub(super) fn stored_bytes(&mut self, variable: &Variable, span: Span) -> Result<u64> {
        match self.program.storage_layout(variable) {
            Some((bytes, _)) => Ok(bytes),
            None => self.refuse(Diagnostic::unsupported(
                span,
                "a value for a kernel needs a size that is known while compiling",
            )),
        }
    }
}
