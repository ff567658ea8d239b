//! Why device code stopped, and the words for that.

use cufc_abi::device::{MessageKind, Report};

use crate::device::image::{self, Image};
use crate::support::error::{Code, Error};
use crate::support::report;

#[derive(Clone, Debug)]
pub struct Stop {
    pub report: Report,
    /// What the message's `{}` stand for. There may be more than it needs.
    pub details: Vec<i64>,
}

/// The position, counted from 0 with the first size varying fastest, that an index stands for.
pub fn coordinates(mut index: u64, sizes: impl IntoIterator<Item = u64>) -> impl Iterator<Item = u64> {
    sizes.into_iter().map(move |size| {
        let coordinate = index % size.max(1);
        index /= size.max(1);
        coordinate
    })
}

/// A position as Fortran counts it.
pub fn tuple(coordinates: impl IntoIterator<Item = u64>) -> String {
    format!("({})", coordinates.into_iter().map(|each| (each + 1).to_string()).collect::<Vec<_>>().join(","))
}

impl Stop {
    pub fn kind(&self, image: &Image) -> Option<MessageKind> {
        image.message(self.report.message as usize).map(|message| message.kind)
    }

    /// The message's text, with its details.
    pub fn text(&self, image: &Image) -> String {
        let Some(message) = image.message(self.report.message as usize) else { return String::new() };
        let text = image::text(&message.text);
        match message.kind {
            MessageKind::Stop | MessageKind::ErrorStop if message.has_code == 0 => text.trim().to_owned(),
            MessageKind::Stop | MessageKind::ErrorStop => format!("{text} {}", self.report.code).trim().to_owned(),
            MessageKind::Fault | MessageKind::Check => {
                self.details.iter().fold(text.to_owned(), |text, detail| text.replacen("{}", &detail.to_string(), 1))
            }
        }
    }

    /// Shows why device code stopped, and gives the fault that the host is to see. A failed check ends the program.
    pub fn announce(&self, image: &Image) -> Error {
        let (place, text) = (image.place(self.report.message as usize), self.text(image));
        let kind = match self.kind(image) {
            None => return Code::LAUNCH_FAILURE.into(),
            Some(MessageKind::Stop) => "STOP",
            Some(MessageKind::ErrorStop) => "ERROR STOP",
            Some(MessageKind::Fault) => "error",
            Some(MessageKind::Check) => {
                let [thread, block] = [self.report.thread, self.report.block].map(|place| tuple(place.map(u64::from)));
                report::fatal_at(place, format_args!("{text}\n  in thread {thread} of block {block}"))
            }
        };
        let separator = if text.is_empty() { "" } else { ": " };
        report::note(format_args!("{place}: {kind} in device code{separator}{text}"));
        Code::LAUNCH_FAILURE.because(format!("a kernel stopped at {place}"))
    }
}
