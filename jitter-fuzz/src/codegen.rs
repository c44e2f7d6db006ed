//! Renders a program as calls to the functions in `c/`: interpreter input, or a standalone C file.

use std::fmt::Write;

use crate::datatype::{Constructor, DatatypeId};
use crate::feature::{
    CollectiveCall, CommKind, CompletionCall, Feature, Pairing, ReceiveCall, Reduction, SendMode,
};
use crate::id::Rank;
use crate::program::{Buffer, CollectiveKind, Instruction, MatchPattern, Program, Task, TaskId};

/// The name and text of each header, in include order.
pub(crate) const HEADERS: [(&str, &str); 5] = [
    ("runtime.h", include_str!("../c/runtime.h")),
    ("messages.h", include_str!("../c/messages.h")),
    ("completion.h", include_str!("../c/completion.h")),
    ("collectives.h", include_str!("../c/collectives.h")),
    ("job.h", include_str!("../c/job.h")),
];

/// A call to the function `do_NAME`, with the nonzero fields of its `Args`.
struct RuntimeCall {
    name: &'static str,
    fields: Vec<(&'static str, usize)>,
    list: Vec<i64>,
}

impl RuntimeCall {
    fn new(name: &'static str) -> Self {
        Self { name, fields: Vec::new(), list: Vec::new() }
    }

    /// A call with all the arguments of the send or receive `task`.
    fn for_task(name: &'static str, program: &Program, task: TaskId) -> Self {
        let call = Self::new(name).with_field("id", task);
        if let Task::Receive(receive) = &program.tasks[task] {
            return call.with_pattern(program, &receive.pattern).with_buffer(&receive.buffer);
        }
        let message = program.get_message(task);
        call.with_field("comm", message.comm)
            .with_field("peer", program.comms[message.comm].get_local_rank(message.destination))
            .with_field("tag", message.tag)
            .with_buffer(&message.buffer)
            .with_field(message.mode.key(), message.mode != SendMode::Standard)
    }

    fn with_field(mut self, name: &'static str, value: impl Into<usize>) -> Self {
        let value = value.into();
        if value != 0 {
            self.fields.push((name, value));
        }
        self
    }

    /// `None` is encoded as -1.
    fn with_list(mut self, values: impl IntoIterator<Item = impl Into<Option<usize>>>) -> Self {
        let values = values.into_iter().map(Into::into);
        self.list = values.map(|value| value.map_or(-1, |number| number as i64)).collect();
        self
    }

    fn with_buffer(self, buffer: &Buffer) -> Self {
        self.with_field("type", buffer.datatype)
            .with_field("count", buffer.count)
            .with_field("free_type", buffer.frees_datatype)
            .with_field("large_count", buffer.uses_large_count)
    }

    fn with_pattern(self, program: &Program, pattern: &MatchPattern) -> Self {
        let peer = pattern.source.map(|source| program.comms[pattern.comm].get_local_rank(source));
        self.with_field("comm", pattern.comm)
            .with_field("peer", peer.unwrap_or(0))
            .with_field("any_source", peer.is_none())
            .with_field("tag", pattern.tag.unwrap_or(0))
            .with_field("any_tag", pattern.tag.is_none())
    }

    fn to_c_statement(&self) -> String {
        let mut initializers: Vec<_> =
            self.fields.iter().map(|(name, value)| format!(".{name} = {value}")).collect();
        if !self.list.is_empty() {
            let values: Vec<_> = self.list.iter().map(i64::to_string).collect();
            initializers.push(format!(".list_length = {}", values.len()));
            initializers.push(format!(".list = {{{}}}", values.join(", ")));
        }
        if initializers.is_empty() {
            initializers.push(".id = 0".into());
        }
        format!("do_{}(&(Args){{{}}});", self.name, initializers.join(", "))
    }

    fn write_interpreter_line(&self, output: &mut impl Write) -> std::fmt::Result {
        output.write_str(self.name)?;
        for (name, value) in &self.fields {
            write!(output, " {name}={value}")?;
        }
        for value in &self.list {
            write!(output, " {value}")?;
        }
        writeln!(output)
    }
}

fn translate_datatypes(program: &Program) -> impl Iterator<Item = RuntimeCall> {
    program.datatypes.iter().enumerate().filter_map(|(id, datatype)| {
        let (name, base, parameters) = match datatype.constructor {
            Constructor::Int => return None,
            Constructor::Contiguous { base, count } => ("type_contiguous", base, vec![count]),
            Constructor::Vector { base, count, block_length, stride } => {
                ("type_vector", base, vec![count, block_length, stride])
            }
            Constructor::Indexed { base, block_length, first_displacement } => {
                ("type_indexed", base, vec![block_length, first_displacement])
            }
            Constructor::Struct { base, int_offset } => ("type_struct", base, vec![int_offset]),
            Constructor::Resized { base, extent } => ("type_resized", base, vec![extent]),
        };
        let call = RuntimeCall::new(name).with_field("id", id);
        Some(call.with_field("type", base).with_list(parameters))
    })
}

fn translate_instruction(
    program: &Program,
    rank: Rank,
    instruction: &Instruction,
) -> Vec<RuntimeCall> {
    let call = match *instruction {
        Instruction::Send { task, is_blocking } => {
            RuntimeCall::for_task(if is_blocking { "send" } else { "isend" }, program, task)
        }
        Instruction::Receive { task, call, ignores_status } => {
            use ReceiveCall::*;
            let name = match call {
                Blocking => "recv",
                Nonblocking => "irecv",
                Persistent => unreachable!("a persistent receive is InitPersistent and Start"),
                Probe | Iprobe | ProbeAny => "probe_recv",
                Mprobe | Improbe | Imrecv => "mprobe_mrecv",
                Cancel => "irecv_cancel_recv",
            };
            RuntimeCall::for_task(name, program, task)
                .with_field("ignore_status", ignores_status)
                .with_field("polled", matches!(call, Iprobe | Improbe))
                .with_field("keep_wildcards", call == ProbeAny)
                .with_field("nonblocking", call == Imrecv)
        }
        Instruction::Sendrecv { send, receive, call } => {
            let sendrecv = RuntimeCall::for_task("sendrecv", program, receive)
                .with_field("send_id", send)
                .with_field("replace", call == Pairing::Replace)
                .with_field("nonblocking", call == Pairing::Isendrecv);
            return vec![RuntimeCall::for_task("prepare_send", program, send), sendrecv];
        }
        Instruction::InitPersistent(task) => {
            let is_send = matches!(program.tasks[task], Task::Send(_));
            RuntimeCall::for_task(if is_send { "send_init" } else { "recv_init" }, program, task)
        }
        Instruction::Start { ref tasks, is_startall } => RuntimeCall::new("start")
            .with_field("startall", is_startall)
            .with_list(tasks.iter().flat_map(|&(task, request_owner)| [task.0, request_owner.0])),
        Instruction::SingleIprobe(pattern) => RuntimeCall::new("iprobe")
            .with_pattern(program, &pattern)
            .with_field("polled", true)
            .with_field("single_call", true),
        Instruction::Cancel(task) => RuntimeCall::new("cancel").with_field("id", task),
        Instruction::FreeRequest(task) => RuntimeCall::new("request_free").with_field("id", task),
        Instruction::Complete { call, ref tasks, is_single_call, ignores_status } => {
            use CompletionCall::*;
            let name = match call {
                Wait | Test => "wait",
                Waitall | Testall => "waitall",
                Waitany | Testany => "waitany",
                Waitsome | Testsome => "waitsome",
                GetStatus => "get_status",
                Free => unreachable!("a request is freed by FreeRequest"),
            };
            RuntimeCall::new(name)
                .with_field("polled", matches!(call, Test | Testall | Testany | Testsome))
                .with_field("single_call", is_single_call)
                .with_field("ignore_status", ignores_status)
                .with_list(tasks.iter().map(|task| task.map(usize::from)))
        }
        Instruction::ProcNull { task, is_send } => {
            let name = if is_send { "isend_proc_null" } else { "irecv_proc_null" };
            RuntimeCall::new(name).with_field("id", task)
        }
        Instruction::Pcontrol(level) => RuntimeCall::new("pcontrol").with_field("level", level),
        Instruction::Collective(task) => translate_collective(program, rank, task),
    };
    vec![call]
}

fn translate_collective(program: &Program, rank: Rank, task: TaskId) -> RuntimeCall {
    use CollectiveCall::{Barrier, Ibarrier};
    let collective = program.get_collective(task);
    let comm = &program.comms[collective.comm];
    let color_and_key = match comm.find_membership(rank) {
        Some(membership) => [Some(membership.group_index), Some(membership.local_rank)],
        None => [None, Some(0)],
    };
    let call = match collective.kind {
        CollectiveKind::CreateComm => match comm.kind {
            CommKind::World | CommKind::Dup => RuntimeCall::new("comm_dup"),
            CommKind::Split => RuntimeCall::new("comm_split").with_list(color_and_key),
            CommKind::Inter => RuntimeCall::new("intercomm_create")
                .with_field("peer", comm.get_peers(rank)[0])
                .with_list(color_and_key),
        },
        CollectiveKind::FreeComm => RuntimeCall::new("comm_free"),
        CollectiveKind::Call { call: call @ (Barrier | Ibarrier), .. } => {
            RuntimeCall::new(call.key())
        }
        CollectiveKind::Call { call, root, count, reduction } => RuntimeCall::new(call.key())
            .with_field("root", root)
            .with_field("count", count)
            .with_field(reduction.key(), reduction != Reduction::Sum),
    };
    call.with_field("id", task)
        .with_field("comm", collective.comm)
        .with_field("nonblocking", collective.is_nonblocking())
}

/// Renders `instruction` as it appears in the standalone C file.
pub(crate) fn render_instruction(
    program: &Program,
    rank: Rank,
    instruction: &Instruction,
) -> String {
    let calls = translate_instruction(program, rank, instruction);
    Vec::from_iter(calls.iter().map(RuntimeCall::to_c_statement)).join(" ")
}

/// Renders `rank`'s part of `programs` as input for `c/interpreter.c`.
pub(crate) fn render_interpreter_input(programs: &[&Program], rank: Rank) -> String {
    let mut input = String::new();
    for program in programs {
        let mut calls: Vec<_> = translate_datatypes(program).collect();
        for instruction in &program.instructions_by_rank[rank] {
            calls.push(RuntimeCall::new("enter"));
            calls.extend(translate_instruction(program, rank, instruction));
        }
        calls.push(RuntimeCall::new("end"));
        for call in calls {
            call.write_interpreter_line(&mut input).expect("writing to a String cannot fail");
        }
    }
    input
}

/// Renders a C file that depends only on MPI, runs `program` `repeat_count` times, and logs as the
/// interpreter does. `comment` becomes its first comment.
pub(crate) fn render_standalone_source(
    program: &Program,
    repeat_count: usize,
    comment: &str,
) -> String {
    let mut source = String::from("static void run_program(void)\n{\n");
    let mut buffers = program.tasks.iter().filter_map(Task::buffer);
    if buffers.any(|buffer| buffer.datatype != DatatypeId::INT) {
        for call in translate_datatypes(program) {
            source += &format!("    {}\n", call.to_c_statement());
        }
    }
    for (rank, instructions) in program.instructions_by_rank.iter().enumerate() {
        source += &format!("    if (world_rank == {rank}) {{\n");
        for instruction in instructions {
            let statements = render_instruction(program, rank, instruction);
            source += &format!("        log_entry(); {statements}\n");
        }
        source += "    }\n";
    }
    source += &format!(
        "    end_program();
}}

int main(int argc, char **argv)
{{
    begin_job(&argc, &argv);
    for (int iteration = 0; iteration < {repeat_count}; iteration++)
        run_program();
    return end_job();
}}
"
    );
    format!("/* {} */\n{}", comment.replace('\n', "\n * "), prepend_used_definitions(source))
}

/// Prepends the paragraphs of the headers, except for functions and macros that are not used.
fn prepend_used_definitions(mut source: String) -> String {
    let paragraphs: Vec<_> =
        HEADERS.iter().flat_map(|(_, text)| text.trim_end().split("\n\n")).collect();
    // A definition precedes its uses, so one backward pass finds the transitive closure.
    for paragraph in paragraphs.into_iter().rev() {
        let is_used = find_defined_name(paragraph)
            .is_none_or(|name| split_identifiers(&source).any(|identifier| identifier == name));
        if is_used {
            source = format!("{paragraph}\n\n{source}");
        }
    }
    source
}

fn split_identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|character: char| !character.is_ascii_alphanumeric() && character != '_')
        .filter(|identifier| !identifier.is_empty())
}

/// Returns the name of the function or function-like macro that `paragraph` begins with.
fn find_defined_name(paragraph: &str) -> Option<&str> {
    let code = match paragraph.split_once("*/\n") {
        Some((_, after_comment)) if paragraph.starts_with("/*") => after_comment,
        _ => paragraph,
    };
    let (declarator, arguments) = code.lines().next()?.split_once('(')?;
    match declarator {
        "DEFINE_COLLECTIVE" | "DEFINE_DATATYPE" => split_identifiers(arguments).next(),
        _ => split_identifiers(declarator).last(),
    }
}
