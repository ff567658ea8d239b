//! The time line, which is written at exit in the JSON format of Chrome's tracing, for Perfetto to open.

use std::collections::BTreeMap;
use std::fmt::{self, Write as _};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::table::{RowId, Table};
use crate::device::backend::Stream;
use crate::support::system;

/// This many take 32 MB here and some 150 MB as text, which a browser can still open.
const MOST_SLICES: usize = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Track {
    /// A thread of the host, by its number in the system.
    Host(u32),
    /// The ranges that belong to no thread, and may overlap in any way.
    Ranges,
    Stream {
        device: usize,
        stream: Stream,
    },
}

impl Track {
    pub fn of_this_thread() -> Self {
        thread_local! {
            // SAFETY: has no preconditions.
            static THREAD: u32 = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
        }
        Self::Host(THREAD.with(|&thread| thread))
    }

    fn name(self) -> String {
        match self {
            Self::Host(thread) if thread == std::process::id() => "host".to_owned(),
            Self::Host(thread) => format!("host, thread {thread}"),
            Self::Ranges => "ranges".to_owned(),
            Self::Stream { device, stream: Stream::DEFAULT } => format!("device {device}, default stream"),
            Self::Stream { device, stream } => format!("device {device}, stream {:#x}", stream.0),
        }
    }
}

/// Times are in nanoseconds since the profile began.
pub struct Slice {
    pub row: RowId,
    pub bytes: usize,
    pub start: u64,
    pub end: u64,
}

pub struct Trace {
    path: PathBuf,
    tracks: BTreeMap<Track, Vec<Slice>>,
    /// Counts those beyond the limit too.
    slices: usize,
}

impl Trace {
    /// The path is settled now, since the program may change its directory.
    pub fn new(path: &Path) -> Self {
        let path = system::mpi_rank().map_or_else(|| path.to_owned(), |rank| path_of_rank(path, rank));
        Self { path: std::path::absolute(&path).unwrap_or(path), tracks: BTreeMap::new(), slices: 0 }
    }

    pub fn add(&mut self, track: Track, mut slice: Slice) {
        self.slices += 1;
        if self.slices > MOST_SLICES {
            return;
        }
        let slices = self.tracks.entry(track).or_default();
        // Rounding can make a stream's slices overlap, and Perfetto drops such slices.
        if let (Track::Stream { .. }, Some(last)) = (track, slices.last()) {
            let delay = last.end.saturating_sub(slice.start);
            (slice.start, slice.end) = (slice.start + delay, slice.end.max(slice.start + delay));
        }
        slices.push(slice);
    }

    /// Writes the file, and says what became of it.
    pub fn save(&self, table: &Table) -> String {
        let (path, slices) = (self.path.display(), self.slices);
        match write_whole(&self.path, |output| self.write(table, output)) {
            Err(error) => format!("warning: cannot write the trace to {path}: {error}"),
            Ok(()) if slices > MOST_SLICES => format!("{path} holds the first {MOST_SLICES} of {slices} events"),
            Ok(()) => format!("the trace is in {path}; ui.perfetto.dev opens it"),
        }
    }

    fn write(&self, table: &Table, output: &mut dyn Write) -> io::Result<()> {
        let process = std::process::id();
        let name = system::mpi_rank().map_or_else(|| "program".to_owned(), |rank| format!("rank {rank}"));
        writeln!(output, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
        write!(output, r#"{{"ph":"M","pid":{process},"name":"process_name","args":{{"name":"{name}"}}}}"#)?;
        for ((&track, slices), thread) in self.tracks.iter().zip(1..) {
            let (owner, name) = (format!(r#""pid":{process},"tid":{thread}"#), track.name());
            write!(output, ",\n{{\"ph\":\"M\",{owner},\"name\":\"thread_name\",\"args\":{{\"name\":\"{name}\"}}}}")?;
            for (index, slice) in slices.iter().enumerate() {
                let (subject, bytes) = (table.subject(slice.row), slice.bytes);
                let common = format!(r#"{owner},"cat":"{}","name":{}"#, subject.kind.title(), Text(&subject.label));
                let [start, end, length] = [slice.start, slice.end, slice.end - slice.start].map(Microseconds);
                if track == Track::Ranges {
                    write!(output, ",\n{{\"ph\":\"b\",{common},\"id\":{index},\"ts\":{start}}}")?;
                    write!(output, ",\n{{\"ph\":\"e\",{common},\"id\":{index},\"ts\":{end}}}")?;
                } else {
                    write!(output, ",\n{{\"ph\":\"X\",{common},\"ts\":{start},\"dur\":{length},")?;
                    write!(output, r#""args":{{"line":{},"bytes":{bytes}}}}}"#, Text(&subject.place))?;
                }
            }
        }
        writeln!(output, "\n]}}")
    }
}

/// `run.json` becomes `run.3.json`.
fn path_of_rank(path: &Path, rank: usize) -> PathBuf {
    let mut extension = std::ffi::OsString::from(rank.to_string());
    path.extension().into_iter().for_each(|own| extension.extend([".".as_ref(), own]));
    path.with_extension(extension)
}

/// Replaces a file only by a complete one. A pipe or a device is written as it is.
fn write_whole(path: &Path, write: impl Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let fill = |file: File| {
        let mut output = BufWriter::new(file);
        write(&mut output).and_then(|()| output.flush())
    };
    if fs::metadata(path).is_ok_and(|target| !target.is_file()) {
        return fill(File::options().write(true).open(path)?);
    }
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut partial = path.clone().into_os_string();
    partial.push(format!(".{}.part", std::process::id()));
    let file = File::create_new(&partial)?;
    // At the limit on file size the write is to fail, and not to kill the process, which is ending anyway.
    // SAFETY: ignoring a signal has no preconditions.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    fill(file).and_then(|()| fs::rename(&partial, &path)).inspect_err(|_| _ = fs::remove_file(&partial))
}

struct Microseconds(u64);

impl fmt::Display for Microseconds {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

/// A JSON string.
struct Text<'a>(&'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_char('"')?;
        for letter in self.0.chars() {
            match letter {
                '"' | '\\' => write!(formatter, "\\{letter}")?,
                ..' ' => write!(formatter, "\\u{:04x}", u32::from(letter))?,
                _ => formatter.write_char(letter)?,
            }
        }
        // Perfetto 52 misses the end of a string that ends in a backslash, and then refuses the whole file.
        formatter.write_str(if self.0.ends_with('\\') { " \"" } else { "\"" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rank_has_its_own_file() {
        for (given, own) in [("out/run.json", "out/run.3.json"), ("a.b/run", "a.b/run.3"), ("r.1.json", "r.1.3.json")] {
            assert_eq!(path_of_rank(Path::new(given), 3), Path::new(own));
        }
    }

    #[test]
    fn a_long_run_keeps_only_its_start_and_streams_never_overlap() {
        let (mut trace, row) = (Trace::new(Path::new("unused")), Table::default().row_of_range(String::new()));
        let track = Track::Stream { device: 0, stream: Stream::DEFAULT };
        for start in 0..MOST_SLICES as u64 + 10 {
            trace.add(track, Slice { row, bytes: 0, start: 10 * start, end: 10 * start + 11 });
        }
        assert_eq!(trace.tracks[&track].len(), MOST_SLICES);
        assert!(trace.tracks[&track].windows(2).all(|pair| pair[0].end <= pair[1].start));
    }
}
