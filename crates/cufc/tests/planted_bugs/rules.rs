//! The ways of planting a bug. Each looks at the text of one statement, and knows nothing else about the program.

const BOUNDS: &str = "out of bounds";
const RACE: &str = "race";
const UNWRITTEN: &str = "never written";
const DIVERGENT: &str = "divergent barrier";

pub struct Rule {
    pub name: &'static str,
    /// The report must hold one of these. A bug may cause several faults, and only the first is reported.
    pub reports: &'static [&'static str],
    /// Otherwise the main program is left alone: its loops and comparisons check the results.
    pub changes_main_program: bool,
    /// Each faulty form of a statement.
    pub plant: fn(&str) -> Vec<String>,
}

pub const RULES: &[Rule] = &[
    Rule::in_kernels("barrier_dropped", &[RACE, UNWRITTEN], |text| drop_if(text, text.starts_with("call sync"))),
    Rule::in_kernels("barrier_under_condition", &[DIVERGENT, RACE, UNWRITTEN], guard_barrier),
    Rule::in_kernels("fence_dropped", &[RACE], |text| drop_if(text, text.starts_with("call threadfence"))),
    Rule::in_kernels("atomic_made_plain", &[RACE], |text| make_plain(text).into_iter().collect()),
    Rule::in_kernels("guard_off_by_one", &[BOUNDS, RACE, UNWRITTEN], widen_guards),
    Rule::in_kernels("loop_off_by_one", &[BOUNDS, RACE, UNWRITTEN], widen_loop),
    Rule::in_kernels("extent_off_by_one", &[BOUNDS], shrink_shared_array),
    Rule::anywhere("shared_bytes_off_by_one", &[BOUNDS], |text| shrink_shared_bytes(text).into_iter().collect()),
    Rule::anywhere("count_off_by_one", &[BOUNDS, "overlap"], |text| lengthen_copy(text).into_iter().collect()),
    Rule::anywhere("initialisation_removed", &[UNWRITTEN], |text| drop_if(text, is_initialisation(text))),
    Rule::anywhere("wait_dropped", &["still uses"], |text| drop_if(text, text.contains("Synchronize("))),
];

/// The one rule that needs two statements: DEALLOCATE changes places with the one before it.
pub const FREED_EARLY: Rule = Rule::anywhere("freed_early", &["use after free"], |text| {
    text.starts_with("deallocate(").then(|| text.to_owned()).into_iter().collect()
});

impl Rule {
    const fn anywhere(name: &'static str, reports: &'static [&'static str], plant: fn(&str) -> Vec<String>) -> Self {
        Self { name, reports, changes_main_program: true, plant }
    }

    const fn in_kernels(name: &'static str, reports: &'static [&'static str], plant: fn(&str) -> Vec<String>) -> Self {
        Self { name, reports, changes_main_program: false, plant }
    }
}

fn drop_if(text: &str, is_dropped: bool) -> Vec<String> {
    is_dropped.then(|| format!("{}continue", split_guard(text).0)).into_iter().collect()
}

fn guard_barrier(text: &str) -> Vec<String> {
    (text == "call syncthreads()").then(|| format!("if (mod(threadIdx%x, 2) == 0) {text}")).into_iter().collect()
}

/// An assignment of a literal constant, or any assignment to a whole device variable, whose name ends in `_d`.
fn is_initialisation(text: &str) -> bool {
    let Some((target, value)) = split_guard(text).1.split_once(" = ") else { return false };
    let is_literal = value.parse::<f64>().is_ok() || [".true.", ".false."].contains(&value);
    !target.contains("::") && (is_literal || target.ends_with("_d"))
}

/// `old = atomicAdd(x, v)` becomes `old = x; x = old + v`, and likewise for the others.
fn make_plain(text: &str) -> Option<String> {
    let (guard, action) = split_guard(text);
    let (old, call) = action.split_once(" = atomic")?;
    let (operation, arguments) = call.strip_suffix(')')?.split_once('(')?;
    let update = match (operation, split_list(arguments).as_slice()) {
        ("Add", [x, value]) => format!("{x} = {old} + {value}"),
        ("Sub", [x, value]) => format!("{x} = {old} - {value}"),
        ("Max" | "Min", [x, value]) => format!("{x} = {operation}({old}, {value})"),
        ("Or", [x, value]) => format!("{x} = ior({old}, {value})"),
        ("Inc", [x, limit]) => format!("{x} = merge(0, {old} + 1, {old} >= {limit})"),
        ("Exch", [x, value]) => format!("{x} = {value}"),
        ("CAS", [x, expected, value]) => format!("if ({old} == {expected}) {x} = {value}"),
        _ => return None,
    };
    let plain = format!("{old} = {}; {update}", split_list(arguments).first()?);
    Some(if guard.is_empty() { plain } else { format!("{guard}then; {plain}; end if") })
}

/// Lets one more value through each comparison of a condition, one comparison at a time.
fn widen_guards(text: &str) -> Vec<String> {
    let (guard, action) = split_guard(text);
    let greater = if action == "return" { " > 1 + " } else { " >= " };
    let changes = [(" <= ", " <= 1 + "), (" >= ", " >= -1 + "), (" > ", greater)];
    let widen = |(from, to)| {
        guard.match_indices(from).map(move |(at, found)| format!("{}{to}{}", &text[..at], &text[at + found.len()..]))
    };
    changes.into_iter().flat_map(widen).collect()
}

/// Starts a counted loop one earlier, or ends it one later.
fn widen_loop(text: &str) -> Vec<String> {
    let Some((head, limits)) = text.split_once(" = ").filter(|_| text.starts_with("do ")) else { return Vec::new() };
    [(0, " - 1"), (1, " + 1")].map(|(which, change)| format!("{head} = {}", change_item(limits, which, change))).into()
}

/// Shortens each dimension of the last array in a declaration of shared memory, one at a time.
fn shrink_shared_array(text: &str) -> Vec<String> {
    let parts = text.strip_suffix(')').and_then(|text| text.rsplit_once('('));
    let Some((head, extents)) = parts.filter(|(head, extents)| head.contains("shared ::") && *extents != "*") else {
        return Vec::new();
    };
    (0..split_list(extents).len()).map(|which| format!("{head}({})", change_item(extents, which, " - 1"))).collect()
}

fn shrink_shared_bytes(text: &str) -> Option<String> {
    let (head, rest) = text.split_once("<<<")?;
    let (shape, tail) = rest.split_once(">>>")?;
    split_list(shape).get(2).filter(|bytes| **bytes != "0")?;
    Some(format!("{head}<<<{}>>>{tail}", change_item(shape, 2, " - 1")))
}

fn lengthen_copy(text: &str) -> Option<String> {
    let (head, arguments) = text.strip_suffix(')')?.split_once('(').filter(|(head, _)| head.contains("cudaMemcpy"))?;
    Some(format!("{head}({})", change_item(arguments, 2, " + 1")))
}

fn change_item(list: &str, which: usize, change: &str) -> String {
    let items = split_list(list).into_iter().enumerate();
    items.map(|(at, item)| format!("{item}{}", if at == which { change } else { "" })).collect::<Vec<_>>().join(", ")
}

/// Splits `if (condition) action` before the action. Any other statement has an empty guard.
fn split_guard(text: &str) -> (&str, &str) {
    let end = outside_brackets(text).find(|&(_, c)| c == ')').filter(|_| text.starts_with("if ("));
    text.split_at(end.map_or(0, |(at, _)| at + ") ".len()))
}

fn split_list(list: &str) -> Vec<&str> {
    let ends = outside_brackets(list).filter(|&(_, c)| c == ',').map(|(at, _)| at).chain([list.len()]);
    let mut start = 0;
    ends.map(|end| list[std::mem::replace(&mut start, end + 1)..end].trim()).collect()
}

/// The characters after which no bracket is open.
fn outside_brackets(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0;
    text.char_indices().filter(move |&(_, c)| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    })
}
