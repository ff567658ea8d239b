//! The interface bodies through which generated code calls the runtime and the generated routines.
//!
//! They are not BIND(C), so gfortran passes its own descriptors. Every dummy that the callee may keep or change is a
//! TARGET: without that, GCC assumes that its address does not escape, and reads stale values after a kernel.

use std::collections::{BTreeMap, HashMap};

use cufc_ir::host::{Context, Import, Passed, ResultShape, Type};

#[derive(Default)]
pub(crate) struct Interfaces {
    names: HashMap<Context, HashMap<(String, Vec<Passed>), String>>,
    /// The bodies to declare at each position.
    blocks: BTreeMap<u32, Vec<String>>,
    aliases: Vec<(String, String)>,
}

impl Interfaces {
    /// The name under which a scope can call the subroutine `symbol` with such arguments.
    pub fn subroutine(&mut self, context: Context, symbol: &str, dummies: Vec<Passed>) -> String {
        let key = (symbol.to_owned(), dummies);
        if let Some(name) = self.names.get(&context).and_then(|known| known.get(&key)) {
            return name.clone();
        }
        let stem = if symbol.len() < 40 && symbol.starts_with("cufc_") { symbol } else { "cufc_procedure" };
        let name = format!("{stem}_{}", self.aliases.len() + 1);
        self.declare(context, &name, symbol, &key.1, None);
        self.names.entry(context).or_default().insert(key, name.clone());
        name
    }

    pub fn import(&mut self, import: &Import) {
        self.declare(import.context, &import.name, &import.symbol, &import.dummies, import.result.as_ref());
    }

    fn declare(
        &mut self,
        context: Context,
        name: &str,
        symbol: &str,
        dummies: &[Passed],
        result: Option<&(Type, ResultShape)>,
    ) {
        let names: Vec<String> = (0..dummies.len()).map(dummy_name).collect();
        let kind = if result.is_some() { "function" } else { "subroutine" };
        let mut body = vec![format!("{}{kind} {name}({})", if context.pure { "pure " } else { "" }, names.join(", "))];
        let types: Vec<&Type> = dummies.iter().filter_map(type_of).chain(result.map(|(ty, _)| ty)).collect();
        body.extend(distinct(types.iter().filter_map(|ty| use_statement(ty))));
        body.extend(distinct(types.iter().filter_map(|ty| match ty {
            Type::Derived { name, module: None, .. } => Some(format!("import :: {name}")),
            _ => None,
        })));
        let changes = context.pure.then_some(if result.is_some() { "in" } else { "inout" });
        body.extend(dummies.iter().zip(&names).map(|(dummy, name)| declaration(dummy, name, changes)));
        body.extend(result.map(|(ty, shape)| result_declaration(ty, shape, name)));
        body.push(format!("end {kind}"));
        self.blocks.entry(context.declarations_end).or_default().extend(body);
        self.aliases.push((format!("{name}_"), symbol.to_owned()));
    }

    /// The interface block of a generated procedure, whose context is then free for the next.
    pub fn take_block(&mut self, context: Context) -> Vec<String> {
        self.names.remove(&context);
        self.blocks.remove(&context.declarations_end).map(enclose).unwrap_or_default()
    }

    /// The interface blocks for the source's own scopes, each with its position.
    pub fn take_blocks(&mut self) -> impl Iterator<Item = (u32, Vec<String>)> + use<> {
        std::mem::take(&mut self.blocks).into_iter().map(|(position, bodies)| (position, enclose(bodies)))
    }

    pub fn into_aliases(self) -> Vec<(String, String)> {
        self.aliases
    }
}

fn dummy_name(position: usize) -> String {
    format!("cufc_{}", position + 1)
}

pub(crate) fn distinct(statements: impl Iterator<Item = String>) -> Vec<String> {
    let mut statements: Vec<String> = statements.collect();
    statements.sort();
    statements.dedup();
    statements
}

/// A local name for a type that comes straight from its module. Fortran's names have at most 63 characters.
fn renamed(name: &str) -> String {
    format!("cufc_{name:.58}")
}

pub(crate) fn use_statement(ty: &Type) -> Option<String> {
    match ty {
        Type::Derived { name, module: Some(module), .. } => {
            Some(format!("use {module}, only: {} => {name}", renamed(name)))
        }
        _ => None,
    }
}

pub(crate) fn type_specification(ty: &Type) -> String {
    match ty {
        Type::Intrinsic(text) => text.clone(),
        Type::Derived { name, module, polymorphic } => {
            let name = if module.is_some() { renamed(name) } else { name.clone() };
            format!("{}({name})", if *polymorphic { "class" } else { "type" })
        }
        Type::Raw => "integer(8)".to_owned(),
    }
}

fn type_of(dummy: &Passed) -> Option<&Type> {
    match dummy {
        Passed::ByValue(ty)
        | Passed::Address { ty, .. }
        | Passed::View { ty, .. }
        | Passed::Shaped { ty, .. }
        | Passed::Object { ty, .. } => Some(ty),
        Passed::Number | Passed::Numbers | Passed::Text | Passed::Procedure => None,
    }
}

/// `changes` is the intent of a dummy that the callee sets, where the procedure is pure and so must state one.
fn declaration(dummy: &Passed, name: &str, changes: Option<&str>) -> String {
    let intent = |changed: bool| {
        if changed {
            changes.map(|own| format!(", intent({own})")).unwrap_or_default()
        } else {
            ", intent(in)".to_owned()
        }
    };
    let deferred = |rank: usize| if rank == 0 { String::new() } else { format!("({})", vec![":"; rank].join(",")) };
    let (ty, attributes, shape) = match dummy {
        Passed::Number | Passed::Address { ty: Type::Raw, .. } | Passed::View { ty: Type::Raw, .. } => {
            return format!("integer(8), value :: {name}");
        }
        Passed::Numbers => return format!("integer(8), intent(in) :: {name}(*)"),
        Passed::Text => return format!("character(*), intent(in) :: {name}"),
        Passed::Procedure => return format!("external :: {name}"),
        Passed::ByValue(ty) => (ty, ", value".to_owned(), String::new()),
        Passed::Address { ty, array, changed } => {
            (ty, format!(", target, optional{}", intent(*changed)), if *array { "(*)" } else { "" }.to_owned())
        }
        Passed::View { ty, rank: Some(rank), changed } => {
            (ty, format!(", target{}", intent(*changed)), deferred(*rank))
        }
        Passed::View { ty, rank: None, changed } => {
            (ty, format!(", target, optional{}", intent(*changed)), "(..)".to_owned())
        }
        Passed::Shaped { ty, rank, contiguous, optional, changed } => {
            let contiguous = if *contiguous { ", contiguous" } else { "" };
            let optional = if *optional { ", optional" } else { "" };
            (ty, format!(", target{contiguous}{optional}{}", intent(*changed)), deferred(*rank))
        }
        Passed::Object { ty, rank, pointer, emptied } => {
            let intent = if *emptied { ", intent(out)".to_owned() } else { intent(true) };
            (ty, format!(", {}{intent}", if *pointer { "pointer" } else { "allocatable, target" }), deferred(*rank))
        }
    };
    format!("{}{attributes} :: {name}{shape}", type_specification(ty))
}

fn result_declaration(ty: &Type, shape: &ResultShape, name: &str) -> String {
    let ty = type_specification(ty);
    match shape {
        ResultShape::Scalar => format!("{ty} :: {name}"),
        ResultShape::Allocated => format!("{ty}, allocatable :: {name}"),
        ResultShape::List(length) => format!("{ty} :: {name}({length})"),
        ResultShape::Like { dummy, dimensions } => {
            let extents: Vec<String> =
                dimensions.iter().map(|each| format!("size({}, {each}, 8)", dummy_name(*dummy))).collect();
            format!("{ty} :: {name}({})", extents.join(", "))
        }
    }
}

fn enclose(bodies: Vec<String>) -> Vec<String> {
    [vec!["interface".to_owned()], bodies, vec!["end interface".to_owned()]].concat()
}
