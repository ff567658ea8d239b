//! Elements, sections and parts of the data in sight.

use super::data::{Axis, Data, Type, from_one};
use super::{Feature, Generator};

/// What a view is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Assign,
    /// It gets another name, or is an argument. It has no vector subscript.
    Alias,
}

pub fn plus(text: &str, offset: i32) -> String {
    match offset {
        0 => text.to_owned(),
        ..0 => format!("{text} - {}", -offset),
        _ => format!("{text} + {offset}"),
    }
}

impl Generator {
    pub(super) fn some_data(&mut self, suits: impl Fn(&Data) -> bool) -> Option<Data> {
        // Later data belongs to the constructs that are open, which are there to be tried.
        let suitable: Vec<Data> = self.sight.data.iter().filter(|data| suits(data)).cloned().collect();
        let index = (!suitable.is_empty())
            .then(|| self.random.usize(..suitable.len()).max(self.random.usize(..suitable.len())))?;
        Some(suitable[index].clone())
    }

    /// Part of some data, of any shape.
    pub(super) fn some_view(&mut self, purpose: Purpose, suits: impl Fn(&Data) -> bool) -> Option<Data> {
        let data = self.some_data(|data| suits(data) && (data.is_writable || purpose != Purpose::Assign))?;
        Some(self.view_of(&data, purpose))
    }

    pub(super) fn view_of(&mut self, data: &Data, purpose: Purpose) -> Data {
        let mut shape = data.shape();
        match self.random.u32(..6) {
            0 | 1 => {}
            2 if purpose != Purpose::Alias || self.one_in(3) => shape.clear(),
            choice => {
                if choice == 3 && shape.len() >= 2 {
                    shape.remove(self.random.usize(..shape.len()));
                }
                shape.iter_mut().for_each(|extent| *extent = self.random.i32((*extent).min(2)..=(*extent).min(4)));
            }
        }
        let view = self.section(data, &shape, purpose).expect("the shape is taken from the data");
        if self.one_in(3) { view } else { self.part(view) }
    }

    /// Numbers of this shape, from any data that has so many.
    pub(super) fn numeric_view(&mut self, shape: &[i32]) -> Option<Data> {
        let data = self.some_data(|data| data.ty.holds_numbers() && !fitting_axes(data, shape).is_empty())?;
        let view = self.section(&data, shape, Purpose::Read)?;
        Some(self.part(view))
    }

    /// A number from each element of a complex or derived type.
    pub(super) fn part(&mut self, whole: Data) -> Data {
        let (ty, suffix) = match whole.ty {
            Type::Complex => (Type::Real, self.pick(&["%re", "%im"])),
            Type::Point if whole.axes.is_empty() && self.one_in(2) => (Type::Real, self.pick(&["%v(1)", "%v(3)"])),
            Type::Point => self.pick(&[(Type::Integer, "%n"), (Type::Real, "%x"), (Type::Real, "%v(2)")]),
            _ => return whole,
        };
        let is_scattered = !whole.axes.is_empty();
        Data { text: whole.text.clone() + suffix, ty, axes: from_one(&whole.shape()), is_scattered, ..whole }
    }

    pub(super) fn section(&mut self, data: &Data, shape: &[i32], purpose: Purpose) -> Option<Data> {
        if data.shape() == shape && (shape.is_empty() || !(data.is_assumed_size || self.one_in(4))) {
            return Some(data.clone());
        }
        let choices = fitting_axes(data, shape);
        let ranged = (!choices.is_empty()).then(|| self.pick(&choices))?;
        let subscript = |(position, &axis): (usize, &Axis)| match ranged.iter().position(|&ranged| ranged == position) {
            Some(index) => match self.range(axis, shape[index], purpose) {
                all if all == ":" && data.is_assumed_size => format!(":{}", axis.upper()),
                range => range,
            },
            None => self.index(axis),
        };
        let subscripts: Vec<String> = data.axes.iter().enumerate().map(subscript).collect();
        let text = format!("{}({})", data.text, subscripts.join(", "));
        Some(Data { text, axes: from_one(shape), is_scattered: data.is_scattered && !shape.is_empty(), ..data.clone() })
    }

    fn range(&mut self, axis: Axis, count: i32, purpose: Purpose) -> String {
        if purpose != Purpose::Alias && self.sometimes(Feature::VectorSubscripts, 5) {
            return self.vector_subscript(axis, count, purpose);
        }
        if count == axis.extent && !self.one_in(3) {
            return ":".into();
        }
        let strides: Vec<i32> = [1, 1, 2, 2, 3, -1, -2]
            .into_iter()
            .filter(|stride: &i32| (count - 1) * stride.abs() < axis.extent)
            .collect();
        let stride = self.pick(&strides);
        let span = (count - 1) * stride.abs();
        let starts = Axis { lower: axis.lower, extent: axis.extent - span };
        let (low, high) = if starts.extent > 1 && self.one_in(4) {
            let low = self.index(starts);
            (low.clone(), plus(&low, span))
        } else {
            let low = starts.lower + self.random.i32(0..starts.extent);
            (low.to_string(), (low + span).to_string())
        };
        let step = if self.one_in(5) { self.disguised(stride) } else { stride.to_string() };
        match stride {
            _ if step == "1" => format!("{low}:{high}"),
            ..=0 => format!("{high}:{low}:{step}"),
            _ => format!("{low}:{high}:{step}"),
        }
    }

    fn vector_subscript(&mut self, axis: Axis, count: i32, purpose: Purpose) -> String {
        if purpose == Purpose::Read
            && let Some(indices) =
                self.some_data(|data| data.ty == Type::Integer && !fitting_axes(data, &[count]).is_empty())
            && let Some(indices) = self.section(&indices, &[count], Purpose::Alias)
        {
            return plus(&format!("modulo({}, {})", indices.text, axis.extent), axis.lower);
        }
        let mut indices: Vec<i32> = (axis.lower..axis.lower + axis.extent).collect();
        self.random.shuffle(&mut indices);
        format!("{:?}", &indices[..count as usize])
    }

    pub(super) fn index(&mut self, axis: Axis) -> String {
        let counter = self.random.choice(self.sight.counters.clone()).filter(|_| !self.one_in(5));
        match counter {
            Some(counter) if counter.extent <= axis.extent => {
                plus(&counter.name, axis.lower - counter.lower + self.random.i32(0..=axis.extent - counter.extent))
            }
            Some(counter) => plus(&format!("modulo({}, {})", counter.name, axis.extent), axis.lower),
            None => match self.some_data(|data| data.ty == Type::Integer).filter(|_| self.one_in(4)) {
                Some(data) => plus(&format!("modulo({}, {})", self.fixed_element(&data), axis.extent), axis.lower),
                None => self.fixed_index(axis),
            },
        }
    }

    /// An element whose subscripts depend on no variable.
    pub(super) fn fixed_element(&mut self, data: &Data) -> String {
        let subscripts: Vec<String> = data.axes.iter().map(|&axis| self.fixed_index(axis)).collect();
        if subscripts.is_empty() { data.text.clone() } else { format!("{}({})", data.text, subscripts.join(", ")) }
    }

    fn fixed_index(&mut self, axis: Axis) -> String {
        match self.one_in(8) {
            true => plus(&format!("mod(iachar('{}'), {})", self.pick(&['A', 'a']), axis.extent), axis.lower),
            false => (axis.lower + self.random.i32(0..axis.extent)).to_string(),
        }
    }
}

/// The ways to choose axes of the data that have room for a shape.
pub fn fitting_axes(data: &Data, shape: &[i32]) -> Vec<Vec<usize>> {
    let rank = data.axes.len();
    let mut choices: Vec<Vec<usize>> = match shape.len() {
        0 => vec![Vec::new()],
        1 => (0..rank).map(|axis| vec![axis]).collect(),
        2 if rank == 3 => vec![vec![0, 1], vec![0, 2], vec![1, 2]],
        _ if rank == shape.len() => vec![(0..rank).collect()],
        _ => Vec::new(),
    };
    choices.retain(|axes| axes.iter().zip(shape).all(|(&axis, &extent)| extent <= data.axes[axis].extent));
    choices
}
