//! A batch of kernels whose threads work alone, the same code for the host, and a program that compares the two.

use crate::kernel;
use crate::variables::{SHAPES, TYPES, Type, bounds_text};

pub struct Sources {
    /// For gfortran.
    pub reference: String,
    pub kernels: String,
}

/// The procedures that kernels call. `@` marks where device code has its attribute.
const SUPPORT: &str = include_str!("support.f90.in");
/// The main program. `@` marks where the lists go that depend on the state and on the batch.
const DRIVER: &str = include_str!("driver.cuf.in");

pub fn sources(seed: u64, count: u64) -> Sources {
    let support =
        |name, prefix| format!("module {name}\nimplicit none\n{}contains\n{}", state(), SUPPORT.replace('@', prefix));
    let mut reference = support("reference_support", "") + "end module\n";
    let (mut kernels, mut checks) = (support("kernels", "attributes(device) "), String::new());
    for id in seed * 1000..seed * 1000 + count {
        let body = kernel::body(id);
        // gfortran 12 loses the shape of some constants that it folds, so it gets variables.
        let unfolded = body.replace(", parameter ::", ", save ::");
        reference +=
            &format!("subroutine reference_{id}(s, n, zero)\nuse reference_support\nimplicit none\n{unfolded}end\n");
        kernels += &format!(
            "attributes(device) subroutine body_{id}(s, n, zero)\n{body}end subroutine\n\
             attributes(global) subroutine kernel_{id}(s, zero)\ntype(state), target :: s(*)\ninteger, value :: zero\n\
             call body_{id}(s(threadIdx%x), mod(threadIdx%x, 5), zero)\nend subroutine\n"
        );
        checks += &format!(
            "call prepare()\ncall kernel_{id}<<<1, threads>>>(found_d, 0)\n\
             do t = 1, threads\ncall reference_{id}(wanted(t), mod(t, 5), 0)\nend do\ncall compare({id})\n"
        );
    }
    let driver = DRIVER.replace("@checks", &checks).replace("@fill", &for_components(fill));
    Sources { reference, kernels: kernels + "end module\n" + &driver.replace("@compare", &for_components(compare)) }
}

fn for_components(line: fn(Type, &str, &[(i64, i64)]) -> String) -> String {
    TYPES.iter().flat_map(|&ty| SHAPES.map(|(suffix, bounds)| line(ty, &(ty.prefix() + suffix), bounds))).collect()
}

fn state() -> String {
    let components =
        for_components(|ty, name, bounds| format!("{} :: {name}{}\n", ty.spelling(), bounds_text(bounds, "")));
    format!(
        "type :: state\n{components}integer :: last = 0\nreal(4) :: rounded4(4) = 0\nreal(8) :: rounded8(4) = 0\nend type\n"
    )
}

fn fill(ty: Type, name: &str, bounds: &[(i64, i64)]) -> String {
    let numbers = if bounds.is_empty() { "sum(draw(1))".into() } else { format!("reshape(draw(16), shape(s%{name}))") };
    match ty {
        Type::Logical(_) => format!("s%{name} = {numbers} > 0\n"),
        Type::Complex(_) => format!("s%{name} = {numbers}\ns%{name} = s%{name} + cmplx(0, {numbers})\n"),
        Type::Integer(_) | Type::Real(_) => format!("s%{name} = {numbers}\n"),
    }
}

fn compare(ty: Type, name: &str, _: &[(i64, i64)]) -> String {
    let differs = if let Type::Logical(_) = ty { ".neqv." } else { "/=" };
    format!("if (any([a%{name} {differs} b%{name}])) call report('{name}')\n")
}
