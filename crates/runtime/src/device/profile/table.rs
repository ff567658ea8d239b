//! The totals for each site, and their text.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::{Kind, Work};
use crate::support::fortran::Site;
use crate::support::report::amount;

/// Programs put step numbers into the names of ranges, so beyond this many names they share a row.
const MOST_RANGES: usize = 1000;
const OTHER_RANGES: &str = "(other ranges)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowId(usize);

/// What a row is about.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub kind: Kind,
    /// `file:line`, or nothing.
    pub place: String,
    pub label: String,
}

#[derive(Default)]
struct Totals {
    calls: u64,
    bytes: usize,
    device: Duration,
    host: Duration,
}

#[derive(Default)]
pub struct Table {
    rows: Vec<(Subject, Totals)>,
    /// Finds a row without decoding its site.
    by_work: BTreeMap<(Kind, usize, usize), RowId>,
    /// One line may have several sites, as when it is included twice.
    by_subject: BTreeMap<Subject, RowId>,
    ranges: usize,
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Kernel => "kernels",
            Self::Transfer => "transfers",
            Self::Library => "library calls",
            Self::Allocation => "allocations",
            Self::Wait => "waits",
            Self::Range => "ranges",
        }
    }
}

impl Table {
    pub fn row_of(&mut self, work: Work, label: impl FnOnce() -> String) -> RowId {
        let key = (work.kind, work.site.address(), work.variant);
        if let Some(&row) = self.by_work.get(&key) {
            return row;
        }
        let place = if work.site == Site::NONE { String::new() } else { work.site.to_string() };
        let row = self.row_about(Subject { kind: work.kind, place, label: label() });
        self.by_work.insert(key, row);
        row
    }

    pub fn row_of_range(&mut self, label: String) -> RowId {
        let mut subject = Subject { kind: Kind::Range, place: String::new(), label };
        if !self.by_subject.contains_key(&subject) {
            self.ranges += 1;
            if self.ranges > MOST_RANGES {
                subject.label = OTHER_RANGES.to_owned();
            }
        }
        self.row_about(subject)
    }

    fn row_about(&mut self, subject: Subject) -> RowId {
        *self.by_subject.entry(subject).or_insert_with_key(|subject| {
            self.rows.push((subject.clone(), Totals::default()));
            RowId(self.rows.len() - 1)
        })
    }

    pub fn subject(&self, row: RowId) -> &Subject {
        &self.rows[row.0].0
    }

    pub fn add_call(&mut self, row: RowId, bytes: usize, time: Duration) {
        let totals = &mut self.rows[row.0].1;
        totals.calls += 1;
        totals.bytes = totals.bytes.saturating_add(bytes);
        totals.host += time;
    }

    pub fn add_device_time(&mut self, row: RowId, time: Duration) {
        self.rows[row.0].1.device += time;
    }
}

pub fn time_text(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds if seconds >= 1.0 => format!("{seconds:.2} s"),
        seconds if seconds >= 1e-3 => format!("{:.2} ms", seconds * 1e3),
        seconds => format!("{:.2} us", seconds * 1e6),
    }
}

impl Totals {
    /// The time that the row is ranked by: the device's, if it took part.
    fn time(&self) -> Duration {
        if self.device.is_zero() { self.host } else { self.device }
    }

    fn cells(&self) -> [String; 5] {
        let or_dash = |is_there: bool, text: String| if is_there { text } else { "-".to_owned() };
        [
            or_dash(!self.device.is_zero(), time_text(self.device)),
            time_text(self.host),
            self.calls.to_string(),
            time_text(self.time().div_f64(self.calls.max(1) as f64)),
            or_dash(self.bytes != 0, amount(self.bytes)),
        ]
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|(subject, totals)| (subject.kind, Reverse(totals.time())));
        let width = rows.iter().map(|(subject, _)| subject.place.chars().count()).fold("line".len(), usize::max);
        let mut line = |[device, host, calls, each, bytes]: [&str; 5], place: &str, label: &str| {
            writeln!(formatter, "{device:>10} {host:>10} {calls:>9} {each:>10} {bytes:>13}  {place:<width$}  {label}")
        };
        for part in rows.chunk_by(|(first, _), (second, _)| first.kind == second.kind) {
            line(["\n    device", "host", "calls", "each", "bytes"], "line", part[0].0.kind.title())?;
            for (subject, totals) in part {
                let place = if subject.place.is_empty() { "-" } else { &subject.place };
                line(totals.cells().each_ref().map(String::as_str), place, &subject.label)?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_with_ever_new_names_share_a_row() {
        let mut table = Table::default();
        let rows: Vec<_> = (0..3 * MOST_RANGES).map(|step| table.row_of_range(format!("step {step}"))).collect();
        assert_eq!(table.rows.len(), MOST_RANGES + 1);
        assert_eq!(table.subject(rows[2 * MOST_RANGES]).label, OTHER_RANGES);
        assert_eq!(table.row_of_range("step 7".to_owned()), rows[7]);
    }

    #[test]
    fn the_slowest_row_of_each_part_comes_first() {
        let mut table = Table::default();
        for (variant, kind, label, device) in
            [(0, Kind::Transfer, "copy", 9), (1, Kind::Kernel, "quick", 1), (2, Kind::Kernel, "slow", 3)]
        {
            let row = table.row_of(Work { kind, site: Site::NONE, variant, bytes: 0 }, || label.to_owned());
            (0..2).for_each(|_| table.add_call(row, 50, Duration::from_micros(2)));
            table.add_device_time(row, Duration::from_millis(device));
        }
        let expected = "
    device       host     calls       each         bytes  line  kernels
   3.00 ms    4.00 us         2    1.50 ms     100 bytes  -     slow
   1.00 ms    4.00 us         2  500.00 us     100 bytes  -     quick

    device       host     calls       each         bytes  line  transfers
   9.00 ms    4.00 us         2    4.50 ms     100 bytes  -     copy
";
        assert_eq!(table.to_string(), expected);
    }
}
