//! Reductions of NaNs, infinities and nothing at all. Their results are only printed, since they have no bound.

use super::data::{Axis, Data, Memory, Type};
use super::view::Purpose;
use super::{Feature, Generator};

impl Generator {
    pub(super) fn special_values(&mut self) -> Option<()> {
        (self.has(Feature::SpecialValues) && !self.sight.on_device && !self.sight.is_quiet).then_some(())?;
        self.block(|this| {
            let (ty, rank) = (this.pick(&[Type::Real, Type::Double]), this.random.usize(1..=2));
            let memory = if this.sometimes(Feature::Managed, 4) { Memory::Managed } else { Memory::Device };
            let field = Data::new(&this.fresh("a"), ty, this.some_axes(rank), memory, this.numbers);
            this.declare(format!("{}{} :: {}{}", ty.spec(), memory.attribute(), field.name, field.explicit_spec()));
            this.assign(&field);
            let mut has_nan = false;
            for _ in 0..this.random.u32(1..=2) {
                let (spoilt, sign) = (this.view_of(&field, Purpose::Assign), this.pick(&[0, 0, 1, -1]));
                this.line(format!("{} = non_finite({sign})", spoilt.text));
                has_nan |= sign == 0;
            }
            for _ in 0..this.random.u32(1..=2) {
                let result = this.special_reduction(&field);
                this.print(&result);
            }
            if this.has(Feature::KernelLoops) {
                this.reduce_in_loop(&field, has_nan);
            }
        });
        Some(())
    }

    /// A scalar.
    fn special_reduction(&mut self, field: &Data) -> String {
        let mut view = self.view_of(field, Purpose::Read);
        if view.axes.is_empty() {
            view = field.clone();
        }
        let (mut x, rank) = (self.pick(&["#", "#", "abs(#)", "-#", "# - #"]).replace('#', &view.text), view.axes.len());
        let mut mask = String::new();
        match self.random.u32(..8) {
            0 => x = format!("{}({}2:{})", field.name, ":, ".repeat(field.axes.len() - 1), self.disguised(1)),
            1 => mask = format!(", mask={}", self.condition(&view.shape(), 0)),
            2 => mask = format!(", mask=({0} /= {0})", view.text),
            _ => {}
        }
        match self.pick(&["maxval", "minval", "maxval", "minval", "sum", "maxloc", "minloc", "count"]) {
            "count" if self.has(Feature::Ieee) => format!("count(ieee_is_nan({x}))"),
            "count" => format!("count({x} > 0)"),
            name @ ("maxloc" | "minloc") => format!("dot_product({name}({x}{mask}), {name}({x}{mask}))"),
            name if rank == 2 && self.one_in(3) => format!("sum({name}({x}, dim=1{mask}))"),
            name => format!("{name}({x}{mask})"),
        }
    }

    /// A loop that reduces the field, and whose iterations reduce parts of it.
    fn reduce_in_loop(&mut self, field: &Data, has_nan: bool) {
        let (total, results) = (self.scratch_scalar(field.ty).name, self.fresh("a"));
        self.declare(format!("{}«, device» :: {results}(2)", field.ty.spec()));
        self.nested(|this| {
            this.keep_what_a_loop_sees(field);
            let counter = this.counter(Axis { lower: 1, extent: 2 });
            let (result, element) = (this.special_reduction(field), this.section(field, &[], Purpose::Read));
            // What MAX and MIN make of a NaN is up to the compiler.
            let form = if has_nan { "@ + #" } else { this.pick(&["@ + #", "max(@, #)", "min(@, #)"]) };
            let step = form.replace('@', &total).replace('#', &element.map(|data| data.text).unwrap_or_default());
            let start = this.pick(&["0", "non_finite(1)", "non_finite(-1)"]);
            this.line(format!("{total} = {start}\n«!$cuf kernel do»\ndo {counter} = 1, 2"));
            this.line(format!("{results}({counter}) = {result}\n{total} = {step}\nend do"));
        });
        self.wait_for_managed_data();
        self.print(&format!("{total}, {results}"));
    }
}
