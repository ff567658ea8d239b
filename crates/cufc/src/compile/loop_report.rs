//! `-Minfo`: what became of each kernel loop and device array expression.

use std::collections::HashSet;

use cufc_ir::host::Site;
use cufc_ir::{Function, FunctionKind, Module};

pub fn text(device: &Module, host_copies: &[Site]) -> String {
    let copy = |Site { file, line, names }: &Site| {
        format!("{file}:{line}: note: runs on the host, with a copy of the device array `{}`\n", names.concat())
    };
    let mut said = HashSet::new();
    let copies = host_copies.iter().filter(|site| said.insert(*site)).map(copy);
    device.functions.iter().filter_map(line).chain(copies).collect()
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
