//! The transformational intrinsic functions that reduce or rearrange constant arrays.

use super::arithmetic::{binary, compare, convert};
use super::{element_count, elemental, shaped};
use crate::Constant::{self, Character, Complex, Integer, Logical, Real};
use crate::intrinsic::Intrinsic;
use crate::{BinaryOp, Type};

/// A reference whose arguments are all constant.
pub(super) struct Reference<'a> {
    pub intrinsic: &'a Intrinsic,
    pub values: &'a [Option<Constant>],
    pub result: Type,
}

/// The position in array element order of the element with these indices. All count from 0.
fn position(extents: &[i64], indices: &[i64]) -> i64 {
    extents.iter().zip(indices).rev().fold(0, |outer, (extent, index)| outer * extent + index)
}

fn indices(extents: &[i64], mut position: i64) -> Vec<i64> {
    let split = |&extent: &i64| {
        let index = position % extent;
        position /= extent;
        index
    };
    extents.iter().map(split).collect()
}

/// An element. A scalar has its one value at any indices.
fn at<'a>(array: &'a Constant, indices: &[i64]) -> Option<&'a Constant> {
    array.elements().get(usize::try_from(position(array.extents(), indices)).ok()?)
}

fn tabulate(extents: Vec<i64>, mut element: impl FnMut(&[i64]) -> Option<Constant>) -> Option<Constant> {
    let elements = super::gather((0..element_count(&extents)? as i64).map(|n| element(&indices(&extents, n))))?;
    Some(shaped(extents, elements))
}

fn with(items: &[i64], axis: usize, item: i64) -> Vec<i64> {
    [&items[..axis], &[item], &items[axis..]].concat()
}

fn without(items: &[i64], axis: usize) -> Vec<i64> {
    [&items[..axis], &items[axis + 1..]].concat()
}

impl Reference<'_> {
    fn get(&self, keyword: &str) -> Option<&Constant> {
        self.intrinsic.argument(self.values, keyword)
    }

    fn argument(&self, place: usize) -> Option<&Constant> {
        self.values.get(place)?.as_ref()
    }

    /// `dim`, counted from 0 and checked against `rank`. It is 0 if left out.
    fn axis(&self, rank: usize) -> Option<usize> {
        let dim = self.get("dim").map_or(Some(1), Constant::integer)?;
        usize::try_from(dim).ok()?.checked_sub(1).filter(|&axis| axis < rank)
    }

    /// Whether the mask, if there is one, selects an element.
    fn selects(&self, indices: &[i64]) -> bool {
        self.get("mask").is_none_or(|mask| at(mask, indices) == Some(&Logical(true)))
    }

    pub fn fold(&self) -> Option<Constant> {
        let source = self.argument(0)?;
        let extents = source.extents();
        match self.intrinsic.name {
            "reshape" => self.reshape(source),
            "transpose" if extents.len() == 2 => {
                tabulate(vec![extents[1], extents[0]], |to| at(source, &[to[1], to[0]]).cloned())
            }
            "spread" => {
                let (axis, copies) = (self.axis(extents.len() + 1)?, self.get("ncopies")?.integer()?);
                tabulate(with(extents, axis, copies.max(0)), |to| at(source, &without(to, axis)).cloned())
            }
            "cshift" | "eoshift" => self.shift(source),
            "pack" => {
                let all = (0..).zip(source.elements()).filter(|&(n, _)| self.selects(&indices(extents, n)));
                let mut packed: Vec<Constant> = all.map(|(_, element)| element.clone()).collect();
                packed.extend(self.get("vector").into_iter().flat_map(Constant::elements).skip(packed.len()).cloned());
                Some(Constant::list(packed))
            }
            "unpack" => {
                let (mut next, field) = (source.elements().iter(), self.get("field")?);
                let element = |to: &[i64]| if self.selects(to) { next.next() } else { at(field, to) }.cloned();
                tabulate(self.get("mask")?.extents().to_vec(), element)
            }
            "dot_product" | "matmul" => self.matrix_product(source, self.argument(1)?),
            _ if extents.is_empty() => None,
            _ => self.reduction(source),
        }
    }

    fn reshape(&self, source: &Constant) -> Option<Constant> {
        let integers = |list: &Constant| list.elements().iter().map(Constant::integer).collect::<Option<Vec<i64>>>();
        let extents = integers(self.get("shape")?)?;
        let order = self.get("order").map_or_else(|| Some((1..=extents.len() as i64).collect()), integers)?;
        let permuted = |items: &[i64]| -> Option<Vec<i64>> {
            order.iter().map(|&dim| items.get(usize::try_from(dim).ok()?.checked_sub(1)?).copied()).collect()
        };
        let (given, pad) = (source.elements(), self.get("pad").map_or(&[][..], Constant::elements));
        let filling_order = permuted(&extents).filter(|permuted| element_count(permuted) == element_count(&extents))?;
        tabulate(extents, |to| {
            let n = position(&filling_order, &permuted(to)?) as usize;
            given.get(n).or_else(|| pad.get((n - given.len()).checked_rem(pad.len())?)).cloned()
        })
    }

    fn shift(&self, source: &Constant) -> Option<Constant> {
        let axis = self.axis(source.extents().len())?;
        let extent = source.extents()[axis];
        tabulate(source.extents().to_vec(), |to| {
            let rest = without(to, axis);
            let moved = to[axis].checked_add(at(self.get("shift")?, &rest)?.integer()?)?;
            match (self.get("boundary"), self.result) {
                _ if self.intrinsic.name == "cshift" || (0..extent).contains(&moved) => {
                    at(source, &with(&rest, axis, moved.rem_euclid(extent))).cloned()
                }
                (Some(boundary), _) => at(boundary, &rest).cloned(),
                (None, Type::Character { .. }) => convert(&Character(String::new()), self.result),
                (None, _) => convert(&Integer(0), self.result),
            }
        })
    }

    fn matrix_product(&self, left: &Constant, right: &Constant) -> Option<Constant> {
        let ((&inner, rows), (&other, columns)) = (left.extents().split_last()?, right.extents().split_first()?);
        let logical = matches!(self.result, Type::Logical(_));
        let (add, multiply) = if logical { (BinaryOp::Or, BinaryOp::And) } else { (BinaryOp::Add, BinaryOp::Multiply) };
        element_count(&[rows, columns, &[inner]].concat()).filter(|_| inner == other)?;
        tabulate([rows, columns].concat(), |to| {
            let (row, column) = to.split_at(rows.len());
            (0..inner).try_fold(convert(&Integer(0), self.result)?, |total, k| {
                let factor = match at(left, &[row, &[k]].concat())? {
                    &Complex(re, im) if self.intrinsic.name == "dot_product" => Complex(re, -im),
                    other => other.clone(),
                };
                let term = binary(multiply, &factor, at(right, &[&[k], column].concat())?, self.result)?;
                binary(add, &total, &term, self.result)
            })
        })
    }

    fn reduction(&self, source: &Constant) -> Option<Constant> {
        let extents = source.extents();
        let locates = self.intrinsic.name.ends_with("loc");
        let item = |place: Vec<i64>| at(source, &place).filter(|_| self.selects(&place)).map(|value| (place, value));
        if self.get("dim").is_none() {
            let items: Vec<_> = (0..source.elements().len() as i64).filter_map(|n| item(indices(extents, n))).collect();
            if !locates {
                return self.combine(&items, source.elements().len());
            }
            let found = self.locate(&items)?;
            return tabulate(vec![extents.len() as i64], |to| {
                Some(Integer(found.map_or(0, |at| at[to[0] as usize] + 1)))
            });
        }
        let axis = self.axis(extents.len())?;
        tabulate(without(extents, axis), |rest| {
            let items: Vec<_> = (0..extents[axis]).filter_map(|k| item(with(rest, axis, k))).collect();
            if locates {
                return Some(Integer(self.locate(&items)?.map_or(0, |at| at[axis] + 1)));
            }
            self.combine(&items, extents[axis] as usize)
        })
    }

    /// Reduces the `items` that the mask selects out of `all`. For `all`, `any` and the like, those are the true ones.
    fn combine(&self, items: &[(Vec<i64>, &Constant)], all: usize) -> Option<Constant> {
        let (name, ty) = (self.intrinsic.name, self.result);
        let fold = |start: i64, step: &dyn Fn(&Constant, &Constant) -> Option<Constant>| {
            items.iter().try_fold(convert(&Integer(start), ty)?, |total, (_, next)| step(&total, next))
        };
        let by = |name: &'static str| move |a: &Constant, b: &Constant| elemental::apply(name, &[a, b], ty, ty);
        match name {
            "sum" => fold(0, &|a, b| binary(BinaryOp::Add, a, b, ty)),
            "product" => fold(1, &|a, b| binary(BinaryOp::Multiply, a, b, ty)),
            "iall" => fold(-1, &by("iand")),
            "iany" => fold(0, &by("ior")),
            "iparity" => fold(0, &by("ieor")),
            "norm2" => {
                let part = |(_, value): &(_, &Constant)| if let Real(x) = value { Some(*x) } else { None };
                convert(&Real(items.iter().try_fold(0f64, |norm, item| Some(norm.hypot(part(item)?)))?), ty)
            }
            "maxval" | "minval" if items.is_empty() => match (super::array::model_inquiry("huge", ty)?, name) {
                (Integer(huge), "maxval") => Some(Integer(!huge)),
                (Real(huge), "maxval") => Some(Real(-huge)),
                (huge, _) => Some(huge),
            },
            "maxval" | "minval" => {
                elemental::apply(&name[..3], &items.iter().map(|item| item.1).collect::<Vec<_>>(), ty, ty)
            }
            "all" => Some(Logical(items.len() == all)),
            "any" => Some(Logical(!items.is_empty())),
            "parity" => Some(Logical(items.len() % 2 == 1)),
            "count" => convert(&Integer(items.len() as i64), ty),
            _ => None,
        }
    }

    /// The indices of the item that `maxloc`, `minloc` or `findloc` picks, if it picks any.
    fn locate<'i>(&self, items: &'i [(Vec<i64>, &Constant)]) -> Option<Option<&'i [i64]>> {
        let back = self.get("back") == Some(&Logical(true));
        let mut best: Option<&(Vec<i64>, &Constant)> = None;
        for item in items {
            let taken = match (self.get("value"), best) {
                (Some(sought @ Logical(_)), _) => item.1 == sought && (back || best.is_none()),
                (Some(sought), _) => compare(item.1, sought)?.is_eq() && (back || best.is_none()),
                (None, None) => true,
                (None, Some(best)) => match compare(item.1, best.1)? {
                    std::cmp::Ordering::Equal => back,
                    order => order.is_gt() == (self.intrinsic.name == "maxloc"),
                },
            };
            best = if taken { Some(item) } else { best };
        }
        Some(best.map(|(indices, _)| &indices[..]))
    }
}
