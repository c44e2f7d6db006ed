//! Parses the log that each rank writes through `c/runtime.h`.
//!
//! The C file of a stored failure contains its own copy of the writer, so the format is fixed.

use anyhow::{Context, Result, bail};

use crate::program::TaskId;

/// One rank's log of one launch.
#[derive(Default)]
pub(crate) struct RankLog {
    /// Empty if the rank did not start.
    pub host: String,
    /// The path of the library that provides the rank's `MPI_Recv`.
    pub provider: String,
    /// The last entry is an unfinished program, and is empty after a complete run.
    pub programs: Vec<ProgramLog>,
}

/// One rank's log of one program.
#[derive(Clone, Debug, Default)]
pub(crate) struct ProgramLog {
    /// One entry for each instruction entered, and one for the barrier that ends the program.
    pub calls: Vec<CallLog>,
    pub has_timed_out: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct CallLog {
    /// Nanoseconds, read before the call.
    pub entry_time: u64,
    pub events: Vec<Event>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum EventKind {
    Completed,
    /// `MPI_Request_get_status` reported completion, which leaves the request active.
    StatusAvailable,
    Probed,
    /// An "any" or "some" call returned `MPI_UNDEFINED`.
    NoActiveRequest,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Event {
    pub kind: EventKind,
    /// Nanoseconds, read after the call.
    pub time: u64,
    pub task: Option<TaskId>,
    pub is_request_null: bool,
    /// The message whose payload is in the task's buffer.
    pub message: Option<TaskId>,
    pub checksum: u32,
    pub status: Option<Status>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Status {
    pub source: i64,
    pub tag: i64,
    /// The result of `MPI_Get_elements`.
    pub elements: i64,
    /// The result of `MPI_Get_count`.
    pub count: i64,
    pub cancelled: bool,
}

impl Status {
    /// How the log encodes `MPI_ANY_SOURCE`, `MPI_ANY_TAG` and `MPI_UNDEFINED`.
    pub const UNDEFINED: i64 = -1;
}

impl RankLog {
    /// Ignores a truncated last line.
    pub fn parse(text: &str) -> Result<Self> {
        let mut log = Self::default();
        let mut program = ProgramLog::default();
        for line in text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')) {
            match line.split_once(' ').unwrap_or((line, "")) {
                ("host", name) => log.host = name.into(),
                ("provider", path) => log.provider = path.into(),
                ("stuck", _) => program.has_timed_out = true,
                ("end", _) => log.programs.push(std::mem::take(&mut program)),
                (keyword, fields) => program
                    .parse_record(keyword, fields)
                    .with_context(|| format!("invalid log line `{line}`"))?,
            }
        }
        log.programs.push(program);
        Ok(log)
    }

    pub fn has_started(&self) -> bool {
        !self.host.is_empty()
    }
}

impl ProgramLog {
    fn parse_record(&mut self, keyword: &str, fields: &str) -> Result<()> {
        let fields = fields.split(' ').map(str::parse).collect::<Result<Vec<i64>, _>>()?;
        let kind = match (keyword, &fields[..]) {
            ("enter", &[time]) => {
                self.calls.push(CallLog { entry_time: time.try_into()?, events: Vec::new() });
                return Ok(());
            }
            ("done", _) => EventKind::Completed,
            ("peeked", _) => EventKind::StatusAvailable,
            ("probed", _) => EventKind::Probed,
            ("idle", _) => EventKind::NoActiveRequest,
            _ => bail!("unknown event `{keyword}`"),
        };
        let [time, task, is_request_null, message, checksum, ref status @ ..] = fields[..] else {
            bail!("an event needs at least 5 fields, not {}", fields.len())
        };
        let status = match *status {
            [] => None,
            [source, tag, elements, count, cancelled] => {
                Some(Status { source, tag, elements, count, cancelled: cancelled != 0 })
            }
            _ => bail!("a status needs 5 fields, not {}", status.len()),
        };
        self.calls.last_mut().context("the event precedes the first call")?.events.push(Event {
            kind,
            time: time.try_into()?,
            task: task.try_into().ok().map(TaskId),
            is_request_null: is_request_null != 0,
            message: message.try_into().ok().map(TaskId),
            checksum: checksum.try_into()?,
            status,
        });
        Ok(())
    }
}
