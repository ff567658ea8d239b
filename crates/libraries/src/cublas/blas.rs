//! Calls a routine of the host's BLAS with the arguments of its namesake in cuBLAS.

use super::{Context, context, executed, require};
use crate::lapack::{self, Routine};
use crate::pointer_mode::HOST;
use crate::{Handle, Ptr, Status, device};

/// Room for any scalar.
type Word = [u64; 2];

#[derive(Clone, Copy)]
pub enum Operand {
    /// A constant, and the letters that BLAS has for those of its kind.
    Choice(i32, &'static [u8]),
    /// An integer, and its least value.
    AtLeast(i32, i32),
    Step(i32),
    Array(Ptr<u8>),
    /// One that is only read, and its bytes. It lies where the pointer mode says, as do those below.
    Scalar(Ptr<u8>, usize),
    Written(Ptr<u8>),
    /// Where a function's result goes, and what calls the function and stores that.
    Result(Ptr<u8>, fn(Routine, &[usize], Ptr<u8>)),
    /// A scalar that was read from the host at the call.
    Kept(Word),
}

/// The first size if a matrix is not transposed, or is on the left, and else the second.
pub fn pick(choice: i32, first: i32, second: i32) -> i32 {
    if choice == 0 { first } else { second }
}

impl Operand {
    pub fn scalar<T>(place: Ptr<T>) -> Self {
        Self::Scalar(place.cast(), size_of::<T>())
    }

    pub fn result<T>(place: Ptr<T>) -> Self {
        // SAFETY: it is the program's variable for the result, and is written within queued work.
        Self::Result(place.cast(), |routine, arguments, place| unsafe {
            place.cast::<T>().write(routine.evaluate(arguments))
        })
    }

    fn is_valid(self) -> bool {
        match self {
            Self::Choice(choice, letters) => (0..letters.len() as i32).contains(&choice),
            Self::AtLeast(value, least) => value >= least,
            Self::Step(step) => step != 0,
            Self::Scalar(place, _) | Self::Written(place) | Self::Result(place, _) => !place.is_null(),
            Self::Array(_) | Self::Kept(_) => true,
        }
    }

    /// Valid for as long as the operand stays where it is.
    fn address(&self) -> Option<usize> {
        match self {
            Self::Choice(choice, letters) => Some(Ptr::of(&letters[*choice as usize]).0),
            Self::AtLeast(value, _) | Self::Step(value) => Some(Ptr::of(value).0),
            Self::Array(place) | Self::Scalar(place, _) | Self::Written(place) => Some(place.0),
            Self::Kept(word) => Some(Ptr::of(word).0),
            Self::Result(..) => None,
        }
    }
}

/// A call whose arguments are valid, and which the program can no longer change.
#[derive(Clone)]
pub struct Call {
    routine: Routine,
    pub operands: Vec<Operand>,
}

impl Call {
    pub(super) fn new(context: Context, name: &str, operands: &[Operand]) -> Result<Self, i32> {
        require(operands.iter().all(|operand| operand.is_valid()))?;
        let keep = |&operand: &Operand| match operand {
            Operand::Scalar(place, bytes) if context.pointer_mode == HOST => {
                let mut word = Word::default();
                // SAFETY: in this mode the scalar is the host's, and a word has room for any.
                unsafe { Ptr::of_mut(&mut word).cast::<u8>().slice(bytes).copy_from_slice(place.slice(bytes)) };
                Operand::Kept(word)
            }
            other => other,
        };
        Ok(Self { operands: operands.iter().map(keep).collect(), routine: lapack::find(name) })
    }

    /// Only within queued work.
    pub fn run(&self) {
        let arguments: Vec<usize> = self.operands.iter().filter_map(Operand::address).collect();
        match self.operands.last() {
            Some(&Operand::Result(place, evaluate)) => evaluate(self.routine, &arguments, place),
            _ => self.routine.call(&arguments),
        }
    }
}

/// It waits if a result goes to the host.
pub fn call(handle: Handle, name: &str, operands: &[Operand]) -> Status {
    let context = context(handle)?;
    let call = Call::new(context, name, operands)?;
    executed(device::enqueue(context.stream, move || call.run()))?;
    let is_written = |operand: &Operand| matches!(operand, Operand::Written(_) | Operand::Result(..));
    if context.pointer_mode == HOST && operands.iter().any(is_written) {
        executed(device::wait(context.stream))
    } else {
        Ok(())
    }
}
