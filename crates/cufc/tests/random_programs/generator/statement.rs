//! Statements and constructs, for host and device code alike.

use super::data::{Axis, Data, Memory, Type, from_one};
use super::expression::literal;
use super::view::{Purpose, fitting_axes};
use super::{Counter, Feature, Generator, mentions};

impl Generator {
    /// What a construct holds: at least one statement.
    pub(super) fn statements(&mut self) {
        self.statement();
        while self.statements_left > 0 && self.one_in(2) {
            self.statement();
        }
    }

    pub(super) fn statement(&mut self) {
        self.statements_left = self.statements_left.saturating_sub(1);
        let part = self.number();
        self.in_part(part, |this| {
            this.any_of(&[
                (8, &Self::assignment),
                (1, &Self::output),
                (1, &Self::elemental_call),
                (1, &Self::memcpy),
                (2, &Self::special_values),
                (1, &Self::absent_owner),
                (1, &Self::masked_assignment),
                (1, &Self::branch),
                (1, &Self::serial_loop),
                (2, &Self::inner_block),
                (3, &Self::associate),
                (2, &Self::pointer),
                (6, &Self::guarded),
                (4, &Self::call),
                (5, &Self::kernel_loop),
                (2, &Self::launch),
                (2, &Self::copy_of_object),
                (1, &Self::with_laws),
                (3, &Self::select_law),
                (2, &Self::openmp),
            ])
        });
    }

    /// Leaves in sight only what may be read while this is set. gfortran overlooks an overlap through an associate name.
    fn mind_overlap(&mut self, target: &Data) {
        let is_seen = |data: &Data| data.is_target && !data.is_associate_name && !data.is_scattered;
        self.sight.data.retain(|data| {
            data.storage != target.storage || data.name == target.name || (is_seen(data) && is_seen(target))
        });
    }

    pub(super) fn assignment(&mut self) -> Option<()> {
        let target = self.some_view(Purpose::Assign, |_| true)?;
        self.assign(&target);
        if self.one_in(3) {
            self.print(&target.text);
        }
        Some(())
    }

    pub(super) fn assign(&mut self, target: &Data) {
        let ty = if target.ty.is_numeric() && self.one_in(3) { self.numeric_type() } else { target.ty };
        let shape = if self.one_in(8) { Vec::new() } else { target.shape() };
        let value = self.nested(|this| {
            this.mind_overlap(target);
            this.storable(ty, &shape)
        });
        let takes_substring = ty == Type::Text && (target.axes.is_empty() || target.text.ends_with(')'));
        let substring = if takes_substring { self.pick(&["", "(2:3)", "(3:)"]) } else { "" };
        self.line(format!("{}{substring} = {value}", target.text));
    }

    fn elemental_call(&mut self) -> Option<()> {
        self.has(Feature::Calls).then_some(())?;
        let target = self.some_view(Purpose::Alias, |data| data.is_writable && data.ty == Type::Integer)?;
        // Host code may give an elemental subroutine only what is in host memory.
        (self.sight.on_device || target.memory != Memory::Device).then_some(())?;
        let step = self.nested(|this| {
            this.sight.data.retain(|data| data.storage != target.storage);
            this.storable(Type::Integer, &target.shape())
        });
        self.line(format!("call nudge({}, ({step}))", target.text));
        Some(())
    }

    /// A section stands for its own elements, as it does for any dummy of assumed size.
    fn memcpy(&mut self) -> Option<()> {
        (self.has(Feature::Memcpy) && !self.sight.on_device).then_some(())?;
        let to = self.some_view(Purpose::Alias, |data| data.is_writable && data.ty.is_numeric())?;
        let shape = to.shape();
        let from = self.some_data(|data| {
            let is_transfer = data.memory == Memory::Device || to.memory == Memory::Device;
            is_transfer && data.ty == to.ty && data.storage != to.storage && !fitting_axes(data, &shape).is_empty()
        })?;
        (self.may_pack(&to) && self.may_pack(&from)).then_some(())?;
        let (from, count) = (self.section(&from, &shape, Purpose::Alias)?.text, shape.iter().product::<i32>());
        self.line(format!("«if (cudaMemcpy({0}, {from}, {count}) /= 0) error stop 'copy'»‹{0} = {from}›", to.text));
        self.wait_for_managed_data();
        Some(())
    }

    /// Evaluates one text twice, where one name in it means two variables.
    pub(super) fn repeat_with_hidden(&mut self, counter: &Counter, target: &Data) {
        let value = self.nested(|this| {
            this.sight.counters = vec![counter.clone()];
            this.sight.data.retain(|data| data.storage != target.storage);
            this.storable(target.ty, &[])
        });
        if mentions(&value, &counter.name) {
            let (name, target, limit) = (&counter.name, &target.text, literal(target.ty, 89));
            self.line(format!("{target} = {value}\nblock\ninteger :: {name}\n{name} = {}", counter.lower + 1));
            self.line(format!("{target} = mod(3 * {target} + {value}, {limit})\nend block"));
        }
    }

    fn output(&mut self) -> Option<()> {
        (!self.sight.is_quiet && !self.sight.on_device).then_some(())?;
        let (shape, ty) = (self.some_view(Purpose::Read, |_| true)?.shape(), self.numeric_type());
        let items = self.nested(|this| {
            if this.one_in(2) {
                return this.numbers(ty, &shape, 2).text;
            }
            let counter = this.counter(Axis { lower: 1, extent: 2 });
            format!("({}, {counter} = 1, 2)", this.numbers(ty, &shape, 1).text)
        });
        self.print(&items);
        Some(())
    }

    fn masked_assignment(&mut self) -> Option<()> {
        self.has(Feature::Where).then_some(())?;
        let target = self.some_view(Purpose::Alias, |data| data.is_writable && data.ty != Type::Text)?;
        (!target.axes.is_empty() && target.ty.is_numeric()).then_some(())?;
        self.nested(|this| {
            // The subscripts of the target must stay as they are.
            this.sight.data.retain(|data| data.storage != target.storage || data.name == target.name);
            let (mask, value) = (this.condition(&target.shape(), 1), this.storable(target.ty, &target.shape()));
            if this.one_in(2) {
                return this.line(format!("where ({mask}) {} = {value}", target.text));
            }
            let other = this.storable(target.ty, &target.shape());
            this.line(format!("where ({mask})\n{0} = {value}\nelsewhere\n{0} = {other}\nend where", target.text));
        });
        Some(())
    }

    fn branch(&mut self) -> Option<()> {
        self.has_room().then_some(())?;
        let [start, middle, end] = match self.one_in(3) {
            true => {
                let selector = self.numbers(Type::Integer, &[], 1).text;
                [format!("select case ({selector})\ncase (3:)"), "case (:-1)".into(), "end select".into()]
            }
            false => {
                let second =
                    if self.one_in(3) { format!(" if ({}) then", self.condition(&[], 1)) } else { String::new() };
                [format!("if ({}) then", self.condition(&[], 2)), format!("else{second}"), "end if".into()]
            }
        };
        self.line(start);
        self.statements();
        if self.one_in(2) {
            self.line(middle);
            self.statement();
        }
        self.line(end);
        Some(())
    }

    /// Brings a new DO variable into sight.
    pub(super) fn counter(&mut self, axis: Axis) -> String {
        let name = self.scratch_scalar(Type::Integer).name;
        self.sight.counters.push(Counter { name: name.clone(), lower: axis.lower, extent: axis.extent });
        name
    }

    fn serial_loop(&mut self) -> Option<()> {
        self.has_room().then_some(())?;
        self.nested(|this| {
            let axis = Axis { lower: this.lower_bound(), extent: this.random.i32(1..=3) };
            let mut limit = axis.upper().to_string();
            if this.one_in(3) {
                limit = format!("min({limit}, {})", this.numbers(Type::Integer, &[], 1).text);
            }
            let (counter, lower) = (this.counter(axis), axis.lower);
            if this.one_in(4) {
                this.line(format!(
                    "{counter} = {}\ndo while ({counter} < {limit})\n{counter} = {counter} + 1",
                    lower - 1
                ));
            } else {
                this.line(format!("do {counter} = {lower}, {limit}"));
            }
            this.statements();
            this.line("end do");
        });
        Some(())
    }

    fn inner_block(&mut self) -> Option<()> {
        self.has_room().then_some(())?;
        self.block(|this| {
            let oldest = this.numbers + 1;
            let count = this.random.u32(1..=2);
            this.variables(count);
            if !this.sight.on_device && this.one_in(2) {
                this.allocated_by_assignment();
            }
            this.statements();
            this.print_all(oldest);
        });
        Some(())
    }

    /// A variable that gets its shape from an expression, or that may stay without storage.
    fn allocated_by_assignment(&mut self) {
        let (name, ty, shape) = (self.fresh("a"), self.numeric_type(), [self.random.i32(2..=4)]);
        let data = Data::new(&name, ty, from_one(&shape), Memory::Device, self.numbers);
        self.declare(format!("{}, allocatable«, device» :: {name}(:)", ty.spec()));
        let is_guarded = self.sometimes(Feature::Absent, 2);
        if !is_guarded || self.one_in(2) {
            let value = self.storable(ty, &shape);
            self.line(format!("{name} = [1]\n{name} = ({value})"));
        }
        if is_guarded {
            self.sight.guarded.push((format!("allocated({name})"), data))
        } else {
            self.sight.data.push(data)
        }
    }

    fn associate(&mut self) -> Option<()> {
        self.may_nest(Feature::Associate)?;
        // gfortran takes the associate name for a section of those to be contiguous.
        let view = self.some_view(Purpose::Alias, |data| !data.is_rank_selected)?;
        self.nested(|this| {
            let hides = this.has(Feature::Shadowing) && this.one_in(3);
            let name = if hides {
                this.some_data(|_| true).map_or(view.name.clone(), |data| data.name)
            } else {
                this.fresh("s")
            };
            this.hide(&name);
            this.line(format!("associate ({name} => {})", view.text));
            // gfortran does not take the associate name of a pointer for a target.
            let is_target = view.is_target && !view.is_pointer;
            this.sight.data.push(Data { is_associate_name: true, is_target, ..view.named(&name) });
            this.statements();
            this.line("end associate");
        });
        Some(())
    }

    fn pointer(&mut self) -> Option<()> {
        self.may_nest(Feature::Pointers)?;
        let view = self.some_view(Purpose::Alias, |data| data.is_target && data.is_writable)?;
        // A pointer of the scope around a kernel loop would be the host's.
        if self.sight.on_device {
            self.block(|this| this.point_at(&Data { memory: Memory::Host, ..view }));
        } else {
            self.point_at(&view);
        }
        Some(())
    }

    fn point_at(&mut self, view: &Data) {
        let name = self.fresh("p");
        let mut pointer = Data { memory: view.memory.of_alias(), is_pointer: true, ..view.named(&name) };
        self.declare(format!(
            "{}, pointer{} :: {name}{}",
            view.ty.spec(),
            pointer.memory.attribute(),
            view.deferred_spec()
        ));
        let mut bounds = String::new();
        if self.one_in(2) {
            pointer.axes.iter_mut().for_each(|axis| axis.lower = self.lower_bound());
            bounds = pointer.spec(|axis| format!("{}:", axis.lower));
        }
        self.line(format!("{name}{bounds} => {}", view.text));
        self.nested(|this| {
            this.sight.data.push(pointer);
            this.statements();
        });
    }

    /// Uses data that may be absent, where it is present.
    pub(super) fn guarded(&mut self) -> Option<()> {
        (self.parts.len() <= super::DEEPEST + 1).then_some(())?;
        let index = self.random.choice(0..self.sight.guarded.len())?;
        self.nested(|this| {
            let guard = this.sight.guarded[index].0.clone();
            this.line(format!("if ({guard}) then"));
            let usable = this.sight.guarded.extract_if(.., |(other, _)| *other == guard);
            this.sight.data.extend(usable.map(|(_, data)| data));
            this.statements();
            this.line("end if");
        });
        Some(())
    }

    fn openmp(&mut self) -> Option<()> {
        self.may_nest(Feature::OpenMp)?;
        (!self.sight.on_device && !self.sight.is_in_openmp).then_some(())?;
        self.nested(|this| {
            this.sight.is_in_openmp = true;
            // OpenMP does not let a region see the associate names outside it.
            this.sight.data.retain(|data| !data.is_associate_name);
            this.any_of(&[(2, &Self::one_thread), (1, &Self::parallel_loop), (1, &Self::workshare)])
        })
    }

    fn one_thread(&mut self) -> Option<()> {
        let (start, end) = self.pick(&[
            ("parallel num_threads(1)", "end parallel"),
            ("parallel num_threads(2)\n!$omp single", "end single\n!$omp end parallel"),
            ("parallel num_threads(2)\n!$omp master", "end master\n!$omp end parallel"),
        ]);
        self.line(format!("!$omp {start}"));
        let first = self.frame().body.len();
        self.statements();
        // A BLOCK right after the directive would be the whole region.
        if self.frame().body.get(first).is_some_and(|line| line.text == "block") {
            self.frame().body[first - 1].text += "\ncontinue";
        }
        self.line(format!("!$omp {end}"));
        Some(())
    }

    /// Each iteration sets its own element or column.
    fn parallel_loop(&mut self) -> Option<()> {
        let whole = self.some_data(|data| data.is_writable && !data.axes.is_empty())?;
        let (&last, rest) = whole.axes.split_last()?;
        let counter = self.counter(last);
        let text = format!("{}({}{counter})", whole.text, ":, ".repeat(rest.len()));
        self.sight.data.retain(|data| data.storage != whole.storage);
        self.line(format!("!$omp parallel do num_threads(2)\ndo {counter} = {}, {}", last.lower, last.upper()));
        self.assign(&Data { text, axes: from_one(&whole.shape()[..rest.len()]), ..whole.clone() });
        self.line("end do");
        Some(())
    }

    fn workshare(&mut self) -> Option<()> {
        let target = self.some_data(|data| {
            data.is_writable && data.ty.is_numeric() && !data.axes.is_empty() && !data.is_assumed_size
        })?;
        self.sight.data.retain(|data| data.storage != target.storage);
        // Only elemental functions may be called there.
        let source = self.numeric_view(&target.shape()).filter(|source| !mentions(&source.text, "opaque"))?;
        self.line(format!(
            "!$omp parallel workshare num_threads(2)\n{} = -{}\n!$omp end parallel workshare",
            target.text, source.text
        ));
        Some(())
    }
}
