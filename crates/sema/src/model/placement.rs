//! Where data lives.

use super::{DataAttribute, Designator, Expr, ExprKind, Program, SymbolId, Type, TypeId, Variable};

pub fn attribute_name(attribute: DataAttribute) -> &'static str {
    match attribute {
        DataAttribute::Constant => "constant",
        DataAttribute::Device => "device",
        DataAttribute::Managed => "managed",
        DataAttribute::Pinned => "pinned",
        DataAttribute::Shared => "shared",
        DataAttribute::Texture => "texture",
        DataAttribute::Unified => "unified",
    }
}

impl Program {
    /// Whether an expression names data that only the device can touch.
    pub fn is_device_data(&self, expr: &Expr) -> bool {
        let deciding = expr.designator().and_then(|own| self.parts(own).filter(|part| part.memory.is_some()).last());
        deciding.is_some_and(Variable::on_device) || self.returns_device_data(expr)
    }

    /// Whether an expression is a reference to a host function whose result is on the device.
    pub fn returns_device_data(&self, expr: &Expr) -> bool {
        let ExprKind::Call(call) = &expr.kind else { return false };
        let result = self.signature(call.procedure).filter(|own| own.target.on_host()).and_then(|own| own.result);
        result.and_then(|id| self.variable(id)).is_some_and(Variable::on_device)
    }

    /// Whether a C address is given for a library's device array of any type, which then receives its value.
    pub fn stands_for_array(&self, actual: &Expr, dummy: &Variable) -> bool {
        let is_address = |id: TypeId| ["c_devptr", "c_ptr"].contains(&self[id].name.as_str());
        let is_untyped = dummy.ty == Type::Integer(1) && dummy.ignore.contains('t') && dummy.on_device();
        is_untyped && actual.rank == 0 && actual.ty.derived().is_some_and(is_address) && !self.is_device_data(actual)
    }

    /// Whether data has a CUDA attribute, or may be managed without one.
    pub fn may_be_cuda_data(&self, designator: &Designator) -> bool {
        self.memory(designator).is_some() || self.may_be_managed(designator)
    }

    /// Whether data without an attribute may be managed at run time, as a dummy may under `-gpu=mem:managed`.
    pub fn may_be_managed(&self, designator: &Designator) -> bool {
        let indirect = |part: &Variable| (part.dummy && !part.value) || part.pointer || part.associate;
        self.options.managed_allocatables && self.parts(designator).any(indirect)
    }

    /// Whether a specific is taken out of its generics in host code, since only cufc can tell when it applies.
    pub fn is_hidden_from_gfortran(&self, procedure: SymbolId) -> bool {
        let placed = |data: &Variable| {
            (data.memory.is_some_and(|own| own != DataAttribute::Pinned) && !data.memory_implied)
                || data.ignore.contains(['t', 'k', 'r'])
        };
        self.signature(procedure).is_some_and(|own| {
            let mut dummies = own.dummies.iter().filter_map(|&id| self.variable(id));
            !own.target.on_host() || self[self[procedure].scope].bundled || dummies.any(placed)
        })
    }
}
