//! Kernel loops and kernels. Each iteration sets only its own element, so the twin may run them in order.

use super::data::{Axis, Data, Memory, Type};
use super::expression::literal;
use super::procedure::{Argument, actual_list, dummy_list};
use super::view::{Purpose, plus};
use super::{Counter, Feature, Generator};

fn can_be_mapped(data: &Data) -> bool {
    data.is_writable && !data.axes.is_empty() && data.memory.is_seen_by_device()
}

impl Generator {
    /// Host code must not touch managed data while a kernel may be using it.
    pub(super) fn wait_for_managed_data(&mut self) {
        let mut all = self.sight.data.iter().chain(self.sight.guarded.iter().map(|(_, data)| data));
        if !self.sight.on_device && (all.any(|data| data.memory == Memory::Managed) || !self.sight.laws.is_empty()) {
            self.line("call wait");
        }
    }

    /// Leaves one element of `whole` to be set, and all other data to be read.
    fn restrict_to_element(&mut self, whole: &Data, subscripts: &[String]) -> Data {
        self.sight.data.retain(|data| data.storage != whole.storage);
        self.sight.guarded.retain(|(_, data)| data.storage != whole.storage);
        let guarded = self.sight.guarded.iter_mut().map(|(_, data)| data);
        self.sight.data.iter_mut().chain(guarded).for_each(|data| data.is_writable = false);
        let text = format!("{}({})", whole.text, subscripts.join(", "));
        let element = Data { text, axes: Vec::new(), is_in_module: false, is_scattered: false, ..whole.clone() };
        self.sight.data.push(element.clone());
        element
    }

    fn iteration(&mut self, element: &Data) {
        if self.statements_left > 0 && self.one_in(2) {
            self.statements();
        }
        if self.one_in(2) {
            let part = self.number();
            self.in_part(part, Self::guarded);
        }
        let target = if self.one_in(3) { element.clone() } else { self.part(element.clone()) };
        if target.ty.is_numeric() && self.one_in(2) {
            // What the statements before have left there must show.
            let (text, value) = (&target.text, self.storable(target.ty, &[]));
            self.line(format!("{text} = mod({text} + {value}, {})", literal(target.ty, 89)));
        } else {
            self.assign(&target);
        }
    }

    pub(super) fn kernel_loop(&mut self) -> Option<()> {
        (self.has(Feature::KernelLoops) && !self.sight.on_device).then_some(())?;
        let whole = self.some_data(can_be_mapped)?;
        let reduction = self.one_in(3).then(|| self.reduction_variable());
        self.nested(|this| {
            let counters: Vec<String> = whole.axes.iter().map(|&axis| this.counter(axis)).collect();
            if this.has(Feature::ImplicitNames) {
                this.line(format!("{} = 1", counters[0]));
            }
            let private = this.one_in(2).then(|| this.private_scalar());
            let subscript = this.sometimes(Feature::Shadowing, 3).then(|| {
                let name = this.counter(Axis { lower: 1, extent: 2 });
                this.line(format!("{name} = 1"));
                Counter { name, lower: 1, extent: 2 }
            });
            this.keep_what_a_loop_sees(&whole);
            let element = this.restrict_to_element(&whole, &counters);
            let depth = this.random.usize(1..=counters.len());
            let chevrons = this.pick(match depth {
                1 => &["", "", " <<<*, *>>>", " <<<2, 32>>>", " <<<1, 1>>>"][..],
                2 => &["", " <<<*, (2, 2)>>>", " <<<(1, 2), (32, 1)>>>"],
                _ => &["", " <<<*, *>>>"],
            });
            let depth = if depth == 1 { String::new() } else { format!("({depth})") };
            let clause = match &reduction {
                Some((total, operator)) if this.one_in(2) => format!(" reduce({operator}:{})", total.name),
                _ => String::new(),
            };
            this.line(format!("«!$cuf kernel do{depth}{chevrons}{clause}»"));
            for (counter, axis) in counters.iter().zip(&whole.axes).rev() {
                let limits = this.limits(*axis);
                this.line(format!("do {counter} = {limits}"));
            }
            if let Some(private) = private {
                this.set_private(private);
            }
            if let Some(subscript) = subscript.filter(|_| element.ty.is_numeric()) {
                this.repeat_with_hidden(&subscript, &element);
            }
            this.iteration(&element);
            if let Some((total, operator)) = &reduction {
                this.accumulate(total, operator);
            }
            counters.iter().for_each(|_| this.line("end do"));
        });
        self.wait_for_managed_data();
        if let Some((total, _)) = reduction {
            self.print(&total.name);
        }
        Some(())
    }

    fn limits(&mut self, axis: Axis) -> String {
        let upper = axis.upper();
        match self.random.u32(..6) {
            0 => format!("{upper}, {}, -1", axis.lower),
            1 => format!("{}, {upper}, 2", axis.lower),
            2 => format!("{}, {}", axis.lower, self.disguised(upper)),
            _ => format!("{}, {upper}", axis.lower),
        }
    }

    /// Of host data, a loop gets scalars, small arrays, and elements whose subscripts it does not change.
    pub(super) fn keep_what_a_loop_sees(&mut self, set: &Data) {
        self.sight.on_device = true;
        self.sight.guarded.retain(|(_, data)| data.memory.is_seen_by_device());
        for mut data in std::mem::take(&mut self.sight.data).into_iter().filter(|data| data.storage != set.storage) {
            if !(data.memory.is_seen_by_device() || (data.is_small && self.has(Feature::HostArrays))) {
                data = Data { text: self.fixed_element(&data), axes: Vec::new(), is_in_module: false, ..data };
            }
            self.sight.data.push(data);
        }
    }

    fn reduction_variable(&mut self) -> (Data, &'static str) {
        let ty = self.numeric_type();
        let (total, start) = (self.scratch_scalar(ty), self.random.i32(0..9));
        self.line(format!("{} = {start}", total.name));
        (total, self.pick(&["+", "+", "max", "min"]))
    }

    fn accumulate(&mut self, total: &Data, operator: &str) {
        let (value, mut name) = (self.storable(total.ty, &[]), total.name.clone());
        let is_renamed = self.has(Feature::Associate) && self.sometimes(Feature::PartlySet, 4);
        if is_renamed {
            name = self.fresh("s");
            self.line(format!("associate ({name} => {})", total.name));
        }
        let condition = if self.one_in(4) { format!("if ({}) ", self.condition(&[], 0)) } else { String::new() };
        let is_call = total.ty == Type::Real && self.sometimes(Feature::PartlySet, 3);
        self.line(match operator {
            "+" if is_call => format!("{condition}call add_to({name}, ({value}))"),
            "+" => format!("{condition}{name} = {name} + {value}"),
            _ => format!("{condition}{name} = {operator}({name}, {value})"),
        });
        if is_renamed {
            self.line("end associate");
        }
    }

    /// A host scalar for a loop to set, with a value from before it. The loop leaves it undefined.
    fn private_scalar(&mut self) -> Private {
        let ty = match self.sometimes(Feature::PartlySet, 2) {
            true => self.pick(&[Type::Point, Type::Complex, Type::Text]),
            false => self.numeric_type(),
        };
        let scalar = self.scratch_scalar(ty);
        let value = self.first_value(ty, &[]);
        self.line(format!("{} = {value}", scalar.name));
        let zero =
            (ty.is_numeric() && self.sometimes(Feature::PartlySet, 2)).then(|| self.scratch_scalar(Type::Integer).name);
        zero.iter().for_each(|zero| self.line(format!("{zero} = 0")));
        Private { scalar, zero }
    }

    /// Every iteration sets the same part of it, or none.
    fn set_private(&mut self, Private { mut scalar, zero }: Private) {
        let name = &scalar.name;
        match (zero, scalar.ty) {
            (Some(zero), ty) => {
                let (set, label) = (format!("{name} = {}", literal(ty, 77)), self.number());
                let text = match self.random.u32(..5) {
                    0 => format!("if ({zero} > 0) {set}"),
                    1 => format!("select case ({zero})\ncase (1)\n{set}\nend select"),
                    2 => format!("do {} = 1, {zero}\n{set}\nend do", self.scratch_scalar(Type::Integer).name),
                    3 => format!("if ({zero} == 0) goto {label}\n{set}\n{label} continue"),
                    _ => format!("b{label}: block\nif ({zero} == 0) exit b{label}\n{set}\nend block b{label}"),
                };
                self.line(text);
                scalar.is_writable = false;
            }
            (None, Type::Text) => {
                self.line(format!("{name}(2:2) = 'b'"));
                scalar.is_writable = false;
            }
            (None, _) => {
                let part = self.part(scalar.clone());
                if self.has(Feature::Associate) && self.sometimes(Feature::PartlySet, 3) {
                    let alias = part.named(&self.fresh("s"));
                    self.line(format!("associate ({} => {})", alias.name, part.text));
                    self.assign(&alias);
                    self.line("end associate");
                } else {
                    self.assign(&part);
                }
                scalar.is_writable = scalar.ty.is_numeric();
            }
        }
        self.sight.data.push(scalar);
    }

    /// A kernel whose threads share the elements of its first argument. Its twin has one thread.
    pub(super) fn launch(&mut self) -> Option<()> {
        (self.has(Feature::Kernels) && !self.sight.on_device).then_some(())?;
        let mut view = self.some_view(Purpose::Alias, can_be_mapped).filter(|view| !view.axes.is_empty())?;
        let is_input = |data: &Data| {
            data.storage != view.storage
                && (data.memory.is_seen_by_device() || (data.axes.is_empty() && data.ty.is_numeric()))
        };
        let mut inputs = self.arguments(false, true, is_input);
        inputs.retain(|input| input.is_always_usable() || self.has(Feature::Absent));
        let (name, output) = (self.fresh("kernel"), self.fresh("d"));
        view.axes.iter_mut().for_each(|axis| axis.lower = self.lower_bound());
        let whole = Data { memory: Memory::Host, is_target: false, is_associate_name: false, ..view.named(&output) };
        let separator = if inputs.is_empty() { "" } else { ", " };
        let is_explicit = self.may_pack(&view) && self.sometimes(Feature::Contiguous, 2);
        // A BIND(C) kernel gets only the address of each array.
        let is_addressable = is_explicit || (whole.axes.len() == 1 && self.may_pack(&view));
        let is_interoperable = is_addressable && whole.ty.is_numeric() && inputs.iter().all(Argument::is_interoperable);
        let binding = if is_interoperable && self.one_in(2) { "« bind(c, name='')»" } else { "" };
        self.procedure(
            format!("«attributes(global) »subroutine {name}({output}{separator}{}){binding}", dummy_list(&inputs)),
            |this| {
                this.enter(&inputs, true);
                let mut spec = whole.spec(|axis| format!("{}:", axis.lower));
                if is_explicit && view.is_associate_name {
                    spec = format!("«{}»‹{spec}›", whole.explicit_spec());
                } else if is_explicit {
                    spec = whole.explicit_spec();
                }
                this.declare(format!("{} :: {output}{spec}", whole.ty.spec()));
                if binding.is_empty() {
                    this.note_size(&whole);
                }
                this.sight.data.retain(|data| data.storage != whole.storage);
                let count = this.random.u32(..2);
                this.variables(count);
                let counters: Vec<String> = whole.axes.iter().map(|&axis| this.counter(axis)).collect();
                let element = this.restrict_to_element(&whole, &counters);
                for (index, (counter, axis)) in counters.iter().zip(&whole.axes).enumerate() {
                    let upper = axis.upper();
                    this.line(match index {
                        0 => format!(
                            "do {counter} = «{} + »0{}, {upper}«, blockDim%x * gridDim%x»",
                            "(blockIdx%x - 1) * blockDim%x + threadIdx%x - 1",
                            plus("", axis.lower)
                        ),
                        _ => format!("do {counter} = {}, {upper}", axis.lower),
                    });
                }
                this.iteration(&element);
                counters.iter().for_each(|_| this.line("end do"));
            },
        );
        let (chevrons, actuals) = (self.pick(&["1, 1", "2, 2", "1, 32"]), actual_list(&inputs));
        let separator = if actuals.is_empty() { "" } else { ", " };
        self.line(format!("call {name}«<<<{chevrons}>>>»({}{separator}{actuals})", view.text));
        self.wait_for_managed_data();
        Some(())
    }
}

struct Private {
    scalar: Data,
    /// A host variable that holds 0, if that is to keep the loop from setting the scalar.
    zero: Option<String>,
}
