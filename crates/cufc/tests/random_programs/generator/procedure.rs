//! Calls and function references, each with a new procedure that suits its arguments.

use super::data::{Data, Memory, Type, from_one};
use super::view::Purpose;
use super::{Feature, Generator, Sight};

/// An actual argument, and the dummy for it.
pub struct Argument {
    /// `None` if it is absent.
    actual: Option<String>,
    pub dummy: Data,
    form: Form,
    is_optional: bool,
    /// What it would be if present.
    source: Data,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    AssumedShape,
    Contiguous,
    ExplicitShape,
    AssumedSize,
    AssumedRank,
    Value,
}

impl Argument {
    pub fn is_always_usable(&self) -> bool {
        !self.is_optional && self.form != Form::AssumedRank
    }

    pub fn is_interoperable(&self) -> bool {
        let has_descriptor = matches!(self.form, Form::AssumedShape | Form::Contiguous) && !self.dummy.axes.is_empty();
        self.dummy.ty.is_numeric() && !has_descriptor
    }
}

pub fn dummy_list(arguments: &[Argument]) -> String {
    arguments.iter().map(|argument| argument.dummy.name.as_str()).collect::<Vec<_>>().join(", ")
}

/// Those after an absent one have keywords.
pub fn actual_list(arguments: &[Argument]) -> String {
    let positional = arguments.iter().take_while(|argument| argument.actual.is_some()).count();
    let actuals = arguments.iter().enumerate().filter_map(|(index, Argument { actual, dummy, .. })| {
        Some(if index < positional { actual.clone()? } else { format!("{}={}", dummy.name, actual.as_ref()?) })
    });
    actuals.collect::<Vec<_>>().join(", ")
}

impl Generator {
    /// Up to three arguments that do not overlap. With `may_set` false the procedure only reads them.
    pub(super) fn arguments(
        &mut self,
        may_set: bool,
        for_device: bool,
        suits: impl Fn(&Data) -> bool,
    ) -> Vec<Argument> {
        let mut arguments: Vec<Argument> = Vec::new();
        for _ in 0..self.random.u32(1..=3) {
            let is_apart = |data: &Data| arguments.iter().all(|argument| argument.dummy.storage != data.storage);
            let Some(mut view) = self.some_view(Purpose::Alias, |data| is_apart(data) && suits(data)) else { break };
            view.is_writable &= may_set;
            arguments.push(self.argument(view, for_device));
        }
        if let Some(law) = self.random.choice(self.sight.laws.clone()) {
            let source = self.view_of(&law, Purpose::Alias);
            let memory = if for_device { Memory::Host } else { Memory::Managed };
            let dummy = Data::new(&self.fresh("l"), Type::Law, from_one(&source.shape()), memory, law.storage);
            let dummy = Data { is_writable: false, ..dummy };
            // gfortran 16 lets the dummy keep the lower bound of a whole array.
            let all = if source.text == law.text { law.deferred_spec() } else { String::new() };
            let actual = Some(format!("{}‹{all}›", source.text));
            arguments.push(Argument { actual, dummy, form: Form::AssumedShape, is_optional: false, source });
        }
        arguments
    }

    /// Whether the data may go to a dummy that needs it contiguous.
    pub(super) fn may_pack(&self, data: &Data) -> bool {
        let is_ours = self.sight.on_device || data.memory == Memory::Device;
        !data.is_associate_name || (is_ours && self.has(Feature::PackedAssociates))
    }

    fn argument(&mut self, view: Data, for_device: bool) -> Argument {
        let may_pack = self.has(Feature::Contiguous) && !view.axes.is_empty() && self.may_pack(&view);
        let form = match self.random.u32(..6) {
            0 | 1 if view.axes.is_empty() && view.ty.is_numeric() && (for_device || view.memory != Memory::Device) => {
                Form::Value
            }
            _ if view.axes.is_empty() && for_device && !self.sight.on_device && view.memory == Memory::Host => {
                Form::Value
            }
            0 if may_pack => Form::Contiguous,
            1 | 2 if may_pack => Form::ExplicitShape,
            3 if self.has(Feature::SelectRank) && view.ty.is_numeric() && !view.is_scattered && !for_device => {
                Form::AssumedRank
            }
            4 if may_pack && self.one_in(2) => Form::AssumedSize,
            _ => Form::AssumedShape,
        };
        let memory = match view.memory {
            _ if form == Form::Value || for_device => Memory::Host,
            Memory::Managed => self.pick(&[Memory::Managed, Memory::Device, Memory::Host]),
            other => other.of_alias(),
        };
        let name = self.fresh("d");
        self.declared.push(name.clone());
        let mut dummy =
            Data { memory, is_target: false, is_associate_name: false, is_scattered: false, ..view.named(&name) };
        dummy.axes = from_one(&view.shape());
        dummy.is_writable &= form != Form::Value;
        if form != Form::AssumedRank {
            dummy.axes.iter_mut().for_each(|axis| axis.lower = self.lower_bound());
        }
        let is_optional =
            !matches!(form, Form::Value | Form::AssumedRank | Form::AssumedSize) && self.sometimes(Feature::Absent, 4);
        let actual = Some(view.text.clone()).filter(|_| !is_optional || self.one_in(2));
        Argument { actual, dummy, form, is_optional, source: view }
    }

    /// Declares the dummies, and leaves in sight only them and the module's other data.
    pub(super) fn enter(&mut self, arguments: &[Argument], on_device: bool) {
        let mut data = std::mem::take(&mut self.sight.data);
        data.retain(|data| {
            let is_passed = arguments.iter().any(|argument| argument.dummy.storage == data.storage);
            data.is_in_module && !is_passed && (!on_device || data.memory.is_seen_by_device())
        });
        self.sight = Sight {
            data,
            on_device,
            is_quiet: self.sight.is_quiet,
            is_in_openmp: self.sight.is_in_openmp,
            ..Sight::default()
        };
        for Argument { dummy, form, is_optional, source, .. } in arguments {
            let assumed = dummy.spec(|axis| format!("{}:", axis.lower));
            let (attribute, mut spec) = match form {
                // gfortran mistakes the bounds of a polymorphic dummy that states them.
                Form::AssumedShape if dummy.ty == Type::Law => ("", dummy.deferred_spec()),
                Form::AssumedShape => ("", assumed.clone()),
                Form::Contiguous if source.is_associate_name => ("«, contiguous»", assumed.clone()),
                Form::Contiguous => (", contiguous", assumed.clone()),
                Form::ExplicitShape => ("", dummy.explicit_spec()),
                Form::AssumedSize => {
                    let explicit = dummy.explicit_spec();
                    ("", explicit.rsplit_once(':').map(|(start, _)| format!("{start}:*)")).unwrap_or_default())
                }
                Form::AssumedRank => ("", "(..)".into()),
                Form::Value => (", value", String::new()),
            };
            if source.is_associate_name && matches!(form, Form::ExplicitShape | Form::AssumedSize) {
                spec = format!("«{spec}»‹{assumed}›");
            }
            let intent = if dummy.is_writable { self.pick(&["", ", intent(inout)"]) } else { ", intent(in)" };
            let optional = if *is_optional { ", optional" } else { "" };
            self.declare(format!(
                "{}{}{attribute}{intent}{optional} :: {}{spec}",
                dummy.ty.spec(),
                dummy.memory.attribute(),
                dummy.name
            ));
            if *is_optional {
                self.sight.guarded.push((format!("present({})", dummy.name), dummy.clone()));
            } else if dummy.ty == Type::Law {
                self.sight.laws.push(dummy.clone());
            } else if *form == Form::AssumedSize {
                self.sight.data.push(Data { is_assumed_size: true, ..dummy.clone() });
            } else if *form != Form::AssumedRank {
                self.note_size(dummy);
                self.sight.data.push(dummy.clone());
            }
        }
    }

    pub(super) fn note_size(&mut self, dummy: &Data) {
        if let Some(axis) = dummy.axes.first() {
            self.sight.sizes.push((format!("size({}, 1)", dummy.name), axis.extent));
        }
    }

    /// Writes `body` inside a SELECT RANK for each dummy that needs one.
    fn with_ranks(&mut self, arguments: &[Argument], body: impl FnOnce(&mut Self)) {
        let selected: Vec<&Data> = arguments
            .iter()
            .filter(|argument| argument.form == Form::AssumedRank)
            .map(|argument| &argument.dummy)
            .collect();
        for dummy in &selected {
            self.line(format!("select rank ({})\nrank (4)\nerror stop\nrank ({})", dummy.name, dummy.axes.len()));
            self.sight.data.push(Data { is_associate_name: true, is_rank_selected: true, ..(*dummy).clone() });
        }
        body(self);
        selected.iter().for_each(|_| self.line("end select"));
    }

    fn prefix(&self) -> &'static str {
        if self.sight.on_device { "«attributes(device) »" } else { "" }
    }

    pub(super) fn call(&mut self) -> Option<()> {
        self.may_nest(Feature::Calls)?;
        let (name, on_device) = (self.fresh("sub"), self.sight.on_device);
        let arguments = self.arguments(true, on_device, |_| true);
        self.procedure(format!("{}subroutine {name}({})", self.prefix(), dummy_list(&arguments)), |this| {
            this.enter(&arguments, on_device);
            let (oldest, count) = (this.numbers + 1, this.random.u32(..2));
            this.variables(count);
            this.with_ranks(&arguments, Self::statements);
            this.print_all(oldest);
        });
        self.line(format!("call {name}({})", actual_list(&arguments)));
        self.wait_for_managed_data();
        Some(())
    }

    /// A reference to a new function without side effects.
    pub(super) fn function_reference(&mut self, ty: Type, shape: &[i32]) -> Option<String> {
        self.may_nest(Feature::Functions)?;
        self.statements_left -= 1;
        let (name, on_device) = (self.fresh("fun"), self.sight.on_device);
        let arguments = self.arguments(false, on_device, |_| true);
        let is_on_device = !on_device && !shape.is_empty() && self.sometimes(Feature::DeviceResults, 2);
        let result = Data::new(
            "r",
            ty,
            from_one(shape),
            if is_on_device { Memory::Device } else { Memory::Host },
            self.number(),
        );
        let heading = format!("{}function {name}({}) result(r)", self.prefix(), dummy_list(&arguments));
        self.procedure(heading, |this| {
            this.sight.data.clear();
            this.sight.is_quiet = true;
            this.enter(&arguments, on_device);
            let start = format!("{}{}", ty.spec(), result.memory.attribute());
            let count = this.random.u32(..2);
            this.variables(count);
            if shape.is_empty() || on_device || this.one_in(3) {
                this.declare(format!("{start} :: r{}", result.explicit_spec()));
            } else {
                let attribute = if is_on_device && this.one_in(3) { "pointer" } else { "allocatable" };
                this.declare(format!("{start}, {attribute} :: r{}", result.deferred_spec()));
                this.line(format!("allocate(r{})", result.explicit_spec()));
            }
            this.with_ranks(&arguments, |this| {
                if count > 0 {
                    this.statement();
                }
                this.assign(&result);
            });
            if !on_device && arguments.iter().any(|argument| argument.source.memory == Memory::Managed) {
                this.line("call wait");
            }
        });
        Some(format!("{name}({})", actual_list(&arguments)))
    }
}
