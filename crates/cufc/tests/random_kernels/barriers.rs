//! A batch of kernels whose threads cooperate without races, and a program that prints a checksum for each.

use fastrand::Rng;

const STATEMENTS: usize = 4;
const NESTING: u32 = 2;
const BLOCK_SHAPES: [[u32; 3]; 7] = [[1, 1, 1], [7, 1, 1], [32, 1, 1], [50, 1, 1], [16, 4, 1], [5, 3, 2], [8, 4, 3]];

const SUPPORT: &str = "module kernels
implicit none
contains
attributes(device) subroutine exchange(cells, t, from, value)
integer :: cells(*), value
integer, value :: t, from
cells(t) = value
call syncthreads()
value = cells(from)
call syncthreads()
end subroutine
";

/// `t` counts the block's `n` threads. `u` is the same for all of them, and `a`, `b`, `c` and `own` are not.
const START: &str = "integer :: r(*)
integer, value :: rounds
integer, shared :: cells(96), pool(*), total
integer :: t, n, u, a, b, c, own(0:3), j0, j1, k
n = blockDim%x * blockDim%y * blockDim%z
t = threadIdx%x + blockDim%x * (threadIdx%y - 1 + blockDim%y * (threadIdx%z - 1))
u = blockIdx%x + rounds
a = t
b = 7 * t + u
c = 0
own = [1, 2, 3, t]
cells(t) = 0
pool(t) = 0
if (t == 1) total = 0
call syncthreads()
";
const REPORT: &str = "r((blockIdx%x - 1) * n + t) = a + 3 * b + 5 * c + sum(own) + u\n";

struct Generator {
    random: Rng,
    /// Whether threads may return early, which rules out warp functions with a full mask.
    returns: bool,
    whole_warps: bool,
}

pub fn source(seed: u64, count: u64) -> String {
    let (mut kernels, mut launches) = (SUPPORT.to_owned(), String::new());
    for id in seed * 1000..seed * 1000 + count {
        let mut random = Rng::with_seed(id);
        let ([x, y, z], returns) = (BLOCK_SHAPES[random.usize(..BLOCK_SHAPES.len())], random.bool());
        let mut generator = Generator { random, returns, whole_warps: (x * y * z).is_multiple_of(32) };
        let body: String = (0..STATEMENTS).map(|_| generator.statement(NESTING)).collect();
        kernels +=
            &format!("attributes(global) subroutine kernel_{id}(r, rounds)\n{START}{body}{REPORT}end subroutine\n");
        launches += &format!(
            "r_d = 0\ncall kernel_{id}<<<3, dim3({x}, {y}, {z}), 4 * 96>>>(r_d, 2)\nr = r_d\n\
             print *, 'kernel', {id}, sum([(r(i) * int(i, 8), i = 1, size(r))])\n"
        );
    }
    let declarations = "use cudafor\nuse kernels\nimplicit none\ninteger :: r(288), i\ninteger, device :: r_d(288)\n";
    format!("{kernels}end module\nprogram checksums\n{declarations}{launches}end program\n")
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn variable(&mut self) -> &'static str {
        self.pick(&["a", "b", "c", "own(1)", "own(mod(t, 4))"])
    }

    fn value(&mut self) -> String {
        let (other, factor) = (self.pick(&["t", "u", "threadIdx%y", "a", "b"]), self.random.u8(1..9));
        format!("modulo({} * {factor} + {other}, 1009)", self.variable())
    }

    fn statement(&mut self, nesting: u32) -> String {
        let (to, value, k) = (self.variable(), self.value(), self.random.u8(2..6));
        let (cells, other) = (self.pick(&["cells", "pool"]), format!("1 + mod({}, n)", self.value()));
        let sync = "call syncthreads()\n";
        match self.random.u8(..if nesting == 0 { 11 } else { 16 }) {
            0 => format!("{to} = {value}\n"),
            1 => format!("do k = 1, mod({value}, 4)\nif (mod(k + t, {k}) == 0) cycle\n{to} = {to} + k\nend do\n"),
            2 | 3 => format!("{cells}(t) = {value}\n{sync}{to} = {cells}({other})\n{sync}"),
            4 => format!("call exchange({cells}, t, {other}, {to})\n"),
            5 => format!("u = mod(u + syncthreads_count(mod({value}, {k}) == 0), 1009)\n"),
            6 => format!("if (syncthreads_{}({value} > 500) /= 0) u = u + 1\n", self.pick(&["and", "or"])),
            7 => format!("k = atomicadd(total, {value})\n{sync}u = mod(total, 1009)\n{sync}"),
            8 if self.returns => format!("if (mod({value}, 3 * {k}) == 0) then\n{REPORT}return\nend if\n"),
            9 if self.whole_warps && !self.returns => {
                format!("{to} = __shfl{}({value}, {k})\n", self.pick(&["", "_up", "_down", "_xor"]))
            }
            8..=10 => format!("if (mod(t, {k}) == 1) {to} = {value}\n"),
            choice => self.uniform_control(choice, nesting - 1),
        }
    }

    /// A construct that all threads of a block take the same way through.
    fn uniform_control(&mut self, choice: u8, nesting: u32) -> String {
        let (first, second, j) = (self.statement(nesting), self.statement(nesting), format!("j{nesting}"));
        match choice {
            11 => format!("if (mod(u, 2) == 0) then\n{first}else\n{second}end if\n"),
            12 => format!("do {j} = 1, rounds\n{first}{second}end do\n"),
            13 => format!("do {j} = blockIdx%x, 5, 2\n{first}if (mod(u + {j}, 3) == 0) exit\n{second}end do\n"),
            14 => format!("{j} = n\ndo while ({j} > 1)\n{j} = {j} / 4\nif (t <= {j}) c = c + 1\n{first}end do\n"),
            _ => format!("select case (mod(u, 3))\ncase (0)\n{first}case (1)\n{second}end select\n"),
        }
    }
}
