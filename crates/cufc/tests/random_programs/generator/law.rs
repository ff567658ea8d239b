//! Dynamic types, for host and device code to call through.

use super::data::{Data, Memory, Type};
use super::view::Purpose;
use super::{Feature, Generator};

const LAWS: [&str; 3] = ["law", "stiff_law", "odd_law"];

impl Generator {
    /// Polymorphic objects in managed memory, or local to device code.
    pub(super) fn with_laws(&mut self) -> Option<()> {
        self.may_nest(Feature::Dispatch)?;
        self.block(|this| {
            let (name, ty, rank) = (this.fresh("l"), this.pick(&LAWS), this.random.usize(..2));
            let memory = if this.sight.on_device { Memory::Host } else { Memory::Managed };
            let law = Data::new(&name, Type::Law, this.some_axes(rank), memory, this.numbers);
            this.declare(format!("class(law), allocatable{} :: {name}{}", memory.attribute(), law.deferred_spec()));
            let (whole, k) = (format!("{name}{}", law.explicit_spec()), this.random.i32(1..9));
            if this.one_in(2) {
                this.line(format!("allocate({whole}, source={ty}(k={k}))"));
            } else {
                this.line(format!("allocate({ty} :: {whole})"));
            }
            for _ in 0..3 * rank {
                let (element, k) = (this.fixed_element(&law), this.random.i32(1..9));
                this.line(format!("{element}%k = {k}"));
            }
            this.sight.laws.push(law);
            this.any_of(&[(1, &Self::kernel_loop), (1, &Self::launch)]);
            this.statements();
        });
        Some(())
    }

    /// A scalar.
    pub(super) fn some_law(&mut self) -> Option<String> {
        let law = self.random.choice(self.sight.laws.clone())?;
        Some(self.section(&law, &[], Purpose::Alias)?.text)
    }

    pub(super) fn select_law(&mut self) -> Option<()> {
        let law = self.some_law()?;
        let target = self.some_view(Purpose::Assign, |data| data.ty.is_numeric())?;
        let (name, guard, ty) = (self.fresh("s"), self.pick(&["type is", "class is"]), self.pick(&LAWS[1..]));
        self.line(format!("select type ({name} => {law})\n{guard} ({ty})"));
        self.line(format!("{} = {name}%extra(2) + {name}%apply(3)\nclass default", target.text));
        self.line(format!("{} = {name}%twice(4)\nend select", target.text));
        Some(())
    }
}
