//! `-Minfo`: what became of each kernel loop and device array expression.

use cufc_ir::{Function, FunctionKind, Module};

pub fn text(device: &Module) -> String {
    device.functions.iter().filter_map(line).collect()
}

fn line(function: &Function) -> Option<String> {
    let FunctionKind::Loop(nest) = &function.kind else { return None };
    let (file, line) = function.source(function.location)?;
    let loops = if nest.depth == 1 { "1 loop".to_owned() } else { format!("{} nested loops", nest.depth) };
    let operations: Vec<_> =
        nest.reductions.iter().map(|reduction| format!("{:?}", reduction.op).to_lowercase()).collect();
    let reductions =
        if operations.is_empty() { String::new() } else { format!("; reductions: {}", operations.join(", ")) };
    Some(format!("{file}:{line}: note: made a kernel that runs {loops} in parallel{reductions}\n"))
}
