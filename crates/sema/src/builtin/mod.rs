//! The intrinsic modules, as Fortran that is analysed but never compiled: gfortran supplies the real ones.

const MODULES: [(&str, &str); 5] = [
    ("ieee_arithmetic", include_str!("ieee_arithmetic.f90")),
    ("ieee_exceptions", include_str!("ieee_exceptions.f90")),
    ("ieee_features", include_str!("ieee_features.f90")),
    ("iso_c_binding", include_str!("iso_c_binding.f90")),
    ("iso_fortran_env", include_str!("iso_fortran_env.f90")),
];

/// A line with one of these marks stands for one line of each kind.
const KINDS: [(&str, &[&str]); 3] =
    [("$x", &["4", "8", "10", "16"]), ("$y", &["4", "8", "10", "16"]), ("$i", &["1", "2", "4", "8", "16"])];

pub(crate) fn is_module(name: &str) -> bool {
    MODULES.iter().any(|(module, _)| *module == name)
}

pub(crate) fn module_text(name: &str) -> Option<String> {
    let (_, template) = MODULES.iter().find(|(module, _)| *module == name)?;
    Some(template.split_inclusive('\n').map(expand).collect())
}

fn expand(line: &str) -> String {
    match KINDS.iter().find(|(mark, _)| line.contains(mark)) {
        Some((mark, kinds)) => kinds.iter().map(|kind| expand(&line.replace(mark, kind))).collect(),
        None => line.to_owned(),
    }
}
