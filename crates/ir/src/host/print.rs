//! The text of `--emit=ir` for host code.

use std::fmt::{self, Display, Formatter};

use super::{Depth, Lifetime, Object, Operation, Parameter, Plan, Procedure, Site, Start, Status, Unit};

impl Display for Unit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.host, self.device)
    }
}

impl Display for Plan {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut edits: Vec<_> = self.edits.iter().collect();
        edits.sort_by_key(|edit| (edit.range.start, edit.part));
        writeln!(f, "host {{")?;
        edits.iter().try_for_each(|edit| print(f, &edit.operations))?;
        writeln!(f, "}}\n")?;
        for routine in &self.routines {
            writeln!(f, "host {}({}) {{", routine.name, routine.dummies.join(", "))?;
            print(f, &routine.body)?;
            writeln!(f, "}}\n")?;
        }
        Ok(())
    }
}

/// Prints the CUF operations, and leaves out the plain Fortran around them.
fn print(f: &mut Formatter<'_>, operations: &[Operation]) -> fmt::Result {
    for operation in operations {
        match operation {
            Operation::If { then, otherwise, .. } => print(f, then).and(print(f, otherwise))?,
            Operation::Block { body, .. } | Operation::Subroutine { body, .. } => print(f, body)?,
            Operation::Fortran(_) | Operation::Label(_) => {}
            _ => match describe(operation) {
                (text, Some(site)) => writeln!(f, "  {text}  ; {}:{}", site.file, site.line)?,
                (text, None) => writeln!(f, "  {text}")?,
            },
        }
    }
    Ok(())
}

fn describe(operation: &Operation) -> (String, Option<&Site>) {
    match operation {
        Operation::Alloc { object, bounds, lifetime, site } => {
            let lifetime = match lifetime {
                Lifetime::Automatic => "automatic",
                Lifetime::Saved { .. } => "saved",
                Lifetime::PerDevice => "per_device",
            };
            (format!("cuf.alloc {} {lifetime}", placed(object, bounds)), Some(site))
        }
        Operation::Free { object } => (format!("cuf.free {}", placed(object, &[])), None),
        Operation::Allocate { object, bounds, status, pinned, stream, site } => {
            let options = [stat(status.as_ref()), option("pinned", pinned.as_ref()), option("stream", stream.as_ref())];
            (format!("cuf.allocate {}{}", placed(object, bounds), options.concat()), Some(site))
        }
        Operation::Deallocate { object, status, site } => {
            (format!("cuf.deallocate {}{}", placed(object, &[]), stat(status.as_ref())), Some(site))
        }
        Operation::Rehome { object, status, site } => {
            (format!("cuf.rehome {}{}", placed(object, &[]), stat(status.as_ref())), Some(site))
        }
        Operation::Borrow { object, address, .. } => {
            (format!("cuf.borrow {} from {}", object.value.text, address.text), None)
        }
        Operation::Transfer { destination, source, depth, site } => {
            let depth = if matches!(depth, Depth::Bytes) { "" } else { " deep" };
            (format!("cuf.transfer {} to {}{depth}", source.text, destination.text), Some(site))
        }
        Operation::Assign { object, source, site, .. } => {
            (format!("cuf.transfer {} to {} reallocating", source.text, placed(object, &[])), Some(site))
        }
        Operation::Launch { configuration, call, site } => {
            let options =
                option("bytes", configuration.shared_bytes.as_ref()) + &option("stream", configuration.stream.as_ref());
            (
                format!(
                    "cuf.launch grid={} block={}{options} {}",
                    configuration.grid.text,
                    configuration.block.text,
                    describe(call).0
                ),
                Some(site),
            )
        }
        Operation::Pass(parameter) => {
            let (how, data) = match parameter {
                Parameter::Value { data, .. } => ("value", data),
                Parameter::Address { data, .. } => ("address", data),
                Parameter::Array { data, .. } => ("array", data),
                Parameter::Reduction(data) => ("reduction", data),
                Parameter::Operand { data, .. } => ("operand", data),
                Parameter::Result { address, .. } => ("result", address),
            };
            (format!("cuf.pass {how} {}", data.text), None)
        }
        Operation::Start { how: Start::Loop(trips), .. } => (format!("cuf.start trips=({})", trips.join(", ")), None),
        Operation::Start { .. } => ("cuf.start".to_owned(), None),
        Operation::RegisterKernel { stub: Procedure::Named(stub) | Procedure::Symbol(stub), device_name, site } => {
            (format!("cuf.register_kernel address={stub} name={device_name}"), Some(site))
        }
        Operation::RegisterVariable { object, site } => {
            (format!("cuf.register_variable {}", placed(object, &[])), Some(site))
        }
        Operation::RegisterLayout { layout, .. } => (format!("cuf.register_layout {layout:?}"), None),
        Operation::Call { symbol, arguments } => {
            let arguments: Vec<&str> = arguments.iter().map(|(_, text)| text.as_str()).collect();
            (format!("call {symbol}({})", arguments.join(", ")), None)
        }
        Operation::Fortran(text) => (text.clone(), None),
        Operation::Label(_) | Operation::If { .. } | Operation::Block { .. } | Operation::Subroutine { .. } => {
            (String::new(), None)
        }
    }
}

fn placed(object: &Object, bounds: &[String]) -> String {
    let ranges: Vec<String> = bounds.chunks(2).map(|pair| pair.join(":")).collect();
    let shape = if ranges.is_empty() { String::new() } else { format!("({})", ranges.join(", ")) };
    format!("{}{shape} {}", object.value.text, object.allocator.name())
}

fn option(keyword: &str, value: Option<&String>) -> String {
    value.map(|value| format!(" {keyword}={value}")).unwrap_or_default()
}

fn stat(status: Option<&Status>) -> String {
    option("stat", status.map(|own| &own.stat)) + &option("errmsg", status.and_then(|own| own.errmsg.as_ref()))
}
