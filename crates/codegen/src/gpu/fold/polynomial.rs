//! Integers that are the same in all threads, in a normal form, and the terms by which the host works them out.

use std::collections::{BTreeMap, HashMap};

use cufc_abi::device::{Term, TermKind};

/// A sum of products of terms, each with a factor. All arithmetic wraps, so the usual laws hold exactly.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(BTreeMap<Vec<u64>, i64>);

impl Polynomial {
    pub fn constant(value: i64) -> Polynomial {
        Polynomial((value != 0).then_some((Vec::new(), value)).into_iter().collect())
    }

    pub fn size(&self) -> usize {
        self.0.keys().map(|product| product.len() + 1).sum()
    }

    /// The constant, and all the rest.
    pub fn split(mut self) -> (i64, Polynomial) {
        (self.0.remove(&Vec::new()).unwrap_or(0), self)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.0.iter().try_fold(0, |_, (product, &factor)| product.is_empty().then_some(factor))
    }

    pub fn add(&mut self, other: &Polynomial) {
        for (product, &factor) in &other.0 {
            self.add_product(product.clone(), factor);
        }
    }

    pub fn times(&self, other: &Polynomial) -> Polynomial {
        let mut result = Polynomial::default();
        for ((left, &first), (right, &second)) in
            self.0.iter().flat_map(|own| other.0.iter().map(move |each| (own, each)))
        {
            let mut product = [&left[..], right].concat();
            product.sort_unstable();
            result.add_product(product, first.wrapping_mul(second));
        }
        result
    }

    fn add_product(&mut self, product: Vec<u64>, factor: i64) {
        let sum = self.0.remove(&product).unwrap_or(0).wrapping_add(factor);
        self.0.extend((sum != 0).then_some((product, sum)));
    }
}

/// Each term stands once.
#[derive(Default)]
pub struct Terms {
    list: Vec<Term>,
    indices: HashMap<Term, u64>,
}

impl Terms {
    pub fn term(&mut self, kind: TermKind, left: u64, right: u64) -> u64 {
        let term = Term { kind, left, right };
        *self.indices.entry(term).or_insert_with(|| {
            self.list.push(term);
            self.list.len() as u64 - 1
        })
    }

    pub fn unknown(&mut self, kind: TermKind, left: u64, right: u64) -> Polynomial {
        Polynomial([(vec![self.term(kind, left, right)], 1)].into())
    }

    pub fn apply(&mut self, kind: TermKind, left: &Polynomial, right: &Polynomial) -> Polynomial {
        let (left, right) = (self.value_of(left), self.value_of(right));
        self.unknown(kind, left, right)
    }

    pub fn value_of(&mut self, polynomial: &Polynomial) -> u64 {
        let mut sum = None;
        for (product, &factor) in &polynomial.0 {
            let factor = (factor != 1 || product.is_empty()).then(|| self.term(TermKind::Constant, factor as u64, 0));
            let factors = product.iter().copied().chain(factor);
            let product = factors.reduce(|left, right| self.term(TermKind::Multiply, left, right));
            sum = sum.into_iter().chain(product).reduce(|left, right| self.term(TermKind::Add, left, right));
        }
        sum.unwrap_or_else(|| self.term(TermKind::Constant, 0, 0))
    }

    pub fn get(&self, index: u64) -> Term {
        self.list[index as usize]
    }

    /// Just the terms that the `wanted` ones need. Those get their new indices.
    pub fn prune(self, wanted: &mut [u64]) -> Vec<Term> {
        let mut is_needed = vec![false; self.list.len()];
        wanted.iter().for_each(|&index| is_needed[index as usize] = true);
        for (index, term) in self.list.iter().enumerate().rev() {
            if is_needed[index] && term.kind.has_operands() {
                (is_needed[term.left as usize], is_needed[term.right as usize]) = (true, true);
            }
        }
        let (mut kept, mut positions) = (Vec::new(), Vec::new());
        for (mut term, is_needed) in self.list.into_iter().zip(is_needed) {
            positions.push(kept.len() as u64);
            if term.kind.has_operands() {
                (term.left, term.right) = (positions[term.left as usize], positions[term.right as usize]);
            }
            kept.extend(is_needed.then_some(term));
        }
        wanted.iter_mut().for_each(|index| *index = positions[*index as usize]);
        kept
    }
}
