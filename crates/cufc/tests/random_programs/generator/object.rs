//! Objects with CUDA components: their copies, and owners that may be absent.

use super::data::{Axis, Data, Memory, Type};
use super::{Feature, Generator, Sight};

/// A way to copy the object `@o` into `@c`.
#[derive(Clone, Copy)]
struct Way {
    declarations: &'static str,
    statements: &'static str,
    /// The copy, once it is made.
    copy: &'static str,
}

const fn way(declarations: &'static str, statements: &'static str, copy: &'static str) -> Way {
    Way { declarations, statements, copy }
}

/// For an `@o` of `type(box)`.
const PLAIN: &[Way] = &[
    way("type(box) :: @c", "@c = @o", "@c"),
    way("type(box) :: @c", "@c%v = [1, 2]\n@c = @o\n@c = @c", "@c"),
    way("type(box) :: @c", "@c = same_box(@o)", "@c"),
    way("type(box) :: @c", "@c = box(@o%tag, @o%v, @o%w)", "@c"),
    way("type(box) :: @c(3)", "@c = @o", "@c(2)"),
    way("type(box) :: @c(3)", "@c(1) = @o\n@c(2:3) = @c(1:2)", "@c(2)"),
    way("type(box), allocatable :: @c", "allocate(@c, source=@o)", "@c"),
    way("type(box), allocatable :: @c, @t", "@t = @o\ncall move_alloc(@t, @c)", "@c"),
    way("type(box), allocatable :: @c(:)", "@c = [@o, @o]", "@c(2)"),
    way("type(box), allocatable :: @c(:)", "allocate(@c(2), source=@o)\n@c = [@c, @o]", "@c(1)"),
    way("type(crate) :: @c, @t", "@t%inner = @o\n@c = @t", "@c%inner"),
    way("type(crate) :: @c", "@c = crate(@o)", "@c%inner"),
    way("type(big_box) :: @c", "@c%box = @o", "@c%box"),
    way("type(box) :: @c(2)", "@c = [same_box(@o), @o]", "@c(1)"),
    way("type(crate), allocatable :: @c(:)", "allocate(@c(0:1))\n@c(1)%inner = @o\n@c = @c(1:0:-1)", "@c(0)%inner"),
];

/// For an `@o` of `type(box)` or `type(big_box)`. The copy is then selected by its type.
const POLYMORPHIC: &[Way] = &[
    way("class(box), allocatable :: @c", "@c = @o", "@c"),
    way("class(box), allocatable :: @c", "allocate(@c, source=@o)", "@c"),
    way("class(box), allocatable :: @c", "@c = any_box(@o)", "@c"),
    way("class(box), allocatable :: @c", "allocate(@c, source=any_box(@o))", "@c"),
    way("class(box), allocatable :: @c", "call copy_box(@o, @c)\ncall copy_box(@o, @c)", "@c"),
    way("class(box), allocatable :: @c, @t", "allocate(@t, source=@o)\n@c = @t\ndeallocate(@t)", "@c"),
    way("class(box), allocatable :: @c(:), @t(:)", "allocate(@t(2), source=@o)\nallocate(@c, source=@t)", "@c(2)"),
    way("class(*), allocatable :: @c", "allocate(@c, source=@o)", "@c"),
    way("class(*), allocatable :: @c, @t", "@t = @o\n@c = @t\ndeallocate(@t)", "@c"),
    way("type(bag) :: @c, @t", "allocate(@t%inner, source=@o)\n@c = @t\ndeallocate(@t%inner)", "@c%inner"),
];

/// A declaration of `@c`, what makes it own a copy of `@o`, the test for that, and the copy.
const OWNERS: &[[&str; 4]] = &[
    ["type(box), allocatable :: @c", "@c = @o", "allocated(@c)", "@c"],
    ["type(box), allocatable :: @c(:)", "allocate(@c(2))\n@c(2) = @o", "allocated(@c)", "@c(2)"],
    ["type(box), pointer :: @c\nnullify(@c)", "allocate(@c)\n@c = @o", "associated(@c)", "@c"],
    ["type(crate), allocatable :: @c", "allocate(@c)\n@c%inner = @o", "allocated(@c)", "@c%inner"],
    ["type(bag) :: @c", "allocate(@c%inner, source=@o)", "allocated(@c%inner)", "@c%inner"],
];

/// A variable of `type(box)` or `type(big_box)`, all of whose components are allocated.
#[derive(Clone)]
struct Object {
    text: String,
    is_big: bool,
    /// That of each component.
    axis: Axis,
}

impl Object {
    fn ty(&self) -> &'static str {
        if self.is_big { "big_box" } else { "box" }
    }

    fn fill(&self, text: &str, number: u32) -> String {
        text.replace("@o", &self.text).replace("@c", &format!("c{number}")).replace("@t", &format!("t{number}"))
    }
}

impl Generator {
    fn components(&mut self, owner: &Object) -> Vec<Data> {
        let all = [
            ("v", Type::Real, Memory::Device),
            ("w", Type::Integer, Memory::Managed),
            ("u", Type::Double, Memory::Device),
        ];
        let component = |(name, ty, memory)| {
            Data::new(&format!("{}%{name}", owner.text), ty, vec![owner.axis], memory, self.number())
        };
        all.into_iter().take(2 + usize::from(owner.is_big)).map(component).collect()
    }

    /// Declares one, and brings its components into sight.
    fn new_object(&mut self, is_big: bool) -> Object {
        let object = Object { text: self.fresh("o"), is_big, axis: self.some_axes(1)[0] };
        self.declare(format!("type({}) :: {}", object.ty(), object.text));
        for component in self.components(&object) {
            if object.axis.lower != 1 || self.sight.on_device {
                self.line(format!("allocate({}{})", component.text, component.explicit_spec()));
            }
            let value = self.first_value(component.ty, &component.shape());
            self.line(format!("{} = {value}", component.text));
            self.sight.data.push(component);
        }
        object
    }

    /// Copies an object, uses both, and prints both: neither may have changed with the other.
    pub(super) fn copy_of_object(&mut self) -> Option<()> {
        let is_polymorphic = !self.sight.on_device && self.one_in(2);
        self.may_nest(if is_polymorphic { Feature::PolymorphicCopies } else { Feature::Copies })?;
        self.block(|this| {
            let (oldest, is_big) = (this.numbers + 1, is_polymorphic && this.one_in(2));
            let original = this.new_object(is_big);
            let may_fork = !this.sight.on_device && !this.sight.is_in_openmp;
            if may_fork && this.sometimes(Feature::OpenMp, 4) {
                this.nested(|this| this.private_copy(&original));
            } else {
                this.nested(|this| this.copy(&original, is_polymorphic));
            }
            this.print_all(oldest);
        });
        Some(())
    }

    fn private_copy(&mut self, original: &Object) {
        self.sight.is_in_openmp = true;
        self.sight.data.retain(|data| !data.is_associate_name && data.name != original.text);
        self.line(format!("!$omp parallel num_threads(2) firstprivate({})\n!$omp single", original.text));
        self.use_copy(original, false);
        self.line("!$omp end single\n!$omp end parallel");
    }

    fn copy(&mut self, original: &Object, is_polymorphic: bool) {
        let (way, number) = (self.pick(if is_polymorphic { POLYMORPHIC } else { PLAIN }), self.number());
        self.declare(original.fill(way.declarations, number));
        self.line(original.fill(way.statements, number));
        let mut copy = Object { text: original.fill(way.copy, number), ..original.clone() };
        if is_polymorphic {
            let (selected, ty) = (self.fresh("s"), copy.ty());
            self.line(format!("select type ({selected} => {})\nclass default\nerror stop\ntype is ({ty})", copy.text));
            copy.text = selected;
        }
        // A copy of the copy.
        let is_next_polymorphic =
            copy.is_big || (!self.sight.on_device && self.sometimes(Feature::PolymorphicCopies, 2));
        if self.one_in(3) && (is_next_polymorphic || self.has(Feature::Copies)) {
            self.nested(|this| this.copy(&copy, is_next_polymorphic));
        }
        self.use_copy(&copy, is_polymorphic);
        if is_polymorphic {
            self.line("end select");
        }
    }

    fn use_copy(&mut self, copy: &Object, is_associate_name: bool) {
        let oldest = self.numbers + 1;
        for component in self.components(copy) {
            let element = self.fixed_element(&component);
            self.line(format!("{element} = 50"));
            self.sight.data.push(Data { is_associate_name, ..component });
        }
        self.statements();
        self.print_all(oldest);
    }

    /// Code that names the components of an object which may not be there, under a test that it is.
    pub(super) fn absent_owner(&mut self) -> Option<()> {
        self.may_nest(Feature::Absent)?;
        (!self.sight.on_device).then_some(())?;
        self.block(|this| {
            let (original, is_there) = (this.new_object(false), this.one_in(2));
            if this.one_in(3) {
                return this.optional_owner(&original, is_there);
            }
            let number = this.number();
            let [declaration, allocation, test, owner] = this.pick(OWNERS).map(|text| original.fill(text, number));
            let (declaration, start) = declaration.split_once('\n').unwrap_or((&declaration, "continue"));
            this.declare(declaration);
            this.line(start);
            if is_there {
                this.line(allocation);
            }
            this.use_if(test, &Object { text: owner, ..original });
        });
        Some(())
    }

    fn optional_owner(&mut self, original: &Object, is_there: bool) {
        let (name, dummy, keyword) = (self.fresh("sub"), self.fresh("o"), self.pick(&["type", "class"]));
        self.procedure(format!("subroutine {name}({dummy})"), |this| {
            let Sight { is_quiet, is_in_openmp, .. } = this.sight;
            this.sight = Sight { is_quiet, is_in_openmp, ..Sight::default() };
            this.declare(format!("{keyword}(box), optional :: {dummy}"));
            this.variables(2);
            this.use_if(format!("present({dummy})"), &Object { text: dummy.clone(), ..original.clone() });
            this.print_all(0);
        });
        self.line(format!("call {name}({})", if is_there { &original.text } else { "" }));
        self.print_all(self.sight.data[self.sight.data.len() - 2].storage);
    }

    fn use_if(&mut self, mut test: String, owner: &Object) {
        if self.one_in(2) {
            let flag = self.scratch_scalar(Type::Logical).name;
            self.line(format!("{flag} = {test}"));
            test = flag;
        }
        let components = self.components(owner);
        self.sight.guarded.extend(components.into_iter().map(|component| (test.clone(), component)));
        self.kernel_loop();
        self.statements();
    }
}
