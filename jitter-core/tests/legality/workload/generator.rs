//! Generates programs that terminate under every behaviour that the standard allows.
//!
//! A program is a sequence of phases. Each has tags of its own, and completes its requests. Within
//! one, either every send or every receive starts without blocking before anything else does, so no
//! send relies on buffering.

use jitter_core::backend::{ReductionKind, SendMode};
use jitter_core::calls::ProbeKind;
use jitter_trace::MILLISECOND;

use super::program::{Completion, ReceiveForm, ReceiveStep, SendForm, SendStep, Step};
use super::random::Random;
use crate::types::{ANY_SOURCE, ANY_TAG, Collective, Communicator, Envelope, accepts_message};
use crate::verdict::Rule;

/// More than the 64 bypasses of rule 7.
const FLOOD_LENGTH: usize = 72;
const MAX_STEPS_BEFORE_SPAWN: usize = 4;
const BYTE_COUNTS: [u64; 3] = [8, 8, 4096];

/// The steps of each rank.
pub type Programs = Vec<Vec<Step>>;

/// Which operations of a phase start first, and so must not block.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    SendsFirst,
    ReceivesFirst,
}

pub struct Generator {
    pub random: Random,
    /// The rule whose features are frequent. The others still occur.
    focus: Rule,
    pub rank_count: usize,
    pub has_error_handler: bool,
    last_tag: i32,
    last_communicator: Communicator,
    programs: Programs,
}

impl Generator {
    pub fn new(seed: u64, focus: Rule) -> Self {
        let mut random = Random::new(seed);
        let mut generator = Self {
            rank_count: random.choose_from(&[2, 3, 3, 3, 4]),
            random,
            focus,
            has_error_handler: false,
            last_tag: 0,
            last_communicator: Communicator::PRIVATE,
            programs: Programs::new(),
        };
        generator.has_error_handler = generator.draw_feature(&[Rule::Peek, Rule::BlockingReceive]);
        generator
    }

    /// Whether to use a feature that `rules` are about.
    pub fn draw_feature(&mut self, rules: &[Rule]) -> bool {
        self.random.draw_bool(if rules.contains(&self.focus) { 0.5 } else { 0.08 })
    }

    /// The programs of the main threads, and if `has_threads` those of the second threads.
    pub fn generate_threads(&mut self, has_threads: bool) -> Vec<Programs> {
        let mut main_programs = self.generate_programs(Communicator::WORLD);
        if !has_threads {
            return vec![main_programs];
        }
        // The threads of a rank are unordered, so each has a communicator of its own.
        let child = self.allocate_communicator();
        for steps in &mut main_programs {
            steps.insert(
                self.random.draw_below(steps.len() + 1).min(MAX_STEPS_BEFORE_SPAWN),
                Step::SpawnThread,
            );
            steps.insert(0, Step::Duplicate { parent: Communicator::WORLD, child });
            steps.extend([Step::JoinThread, Step::FreeCommunicator(child)]);
        }
        vec![main_programs, self.generate_programs(child)]
    }

    fn generate_programs(&mut self, communicator: Communicator) -> Programs {
        self.programs = vec![Vec::new(); self.rank_count];
        if self.focus == Rule::Fairness && self.rank_count == 3 && self.random.draw_bool(0.5) {
            self.add_flood(communicator);
        }
        for _ in 0..=self.random.draw_below(2) {
            if self.draw_feature(&[Rule::Payload]) {
                self.add_ring(communicator);
            }
            self.add_exchange(communicator);
            while self.draw_feature(&[Rule::CollectiveMatching, Rule::ReductionOrder]) {
                self.add_collective(communicator);
            }
        }
        std::mem::take(&mut self.programs)
    }

    fn allocate_tag(&mut self) -> i32 {
        self.last_tag += 1;
        self.last_tag
    }

    fn allocate_communicator(&mut self) -> Communicator {
        self.last_communicator.0 += 1;
        self.last_communicator
    }

    fn add_to_all(&mut self, step: Step) {
        self.programs.iter_mut().for_each(|steps| steps.push(step));
    }

    fn add_collective(&mut self, communicator: Communicator) {
        use ReductionKind::{Commutative, Exact, Noncommutative, SumOrProduct};
        let root = self.random.draw_below(self.rank_count);
        let kind = self.random.choose_from(&[
            SumOrProduct,
            Exact,
            Commutative,
            Commutative,
            Noncommutative,
        ]);
        let collective = self.random.choose_from(&[
            Collective::Barrier,
            Collective::Broadcast { root },
            Collective::Reduce { root, kind },
            Collective::Allreduce { kind },
        ]);
        self.add_to_all(Step::Collective(collective, communicator));
        if self.random.draw_bool(0.2) {
            self.programs[root].push(Step::Pcontrol(self.random.choose_from(&[0, 1])));
        }
    }

    /// Rank 1 sends one message to rank 0, and then rank 2 sends many.
    fn add_flood(&mut self, communicator: Communicator) {
        let to = Envelope { peer: 0, tag: self.allocate_tag(), communicator };
        let send = SendStep {
            to,
            mode: SendMode::Standard,
            form: SendForm::Blocking,
            byte_count: 8,
            frees_datatype: false,
        };
        let receive = ReceiveStep {
            from: Envelope { peer: ANY_SOURCE, ..to },
            form: ReceiveForm::Blocking,
            is_truncated: false,
            is_cancelled: false,
            frees_datatype: false,
        };
        self.programs[0].push(Step::Compute(2 * MILLISECOND));
        self.programs[0].extend([Step::Receive(receive); FLOOD_LENGTH + 1]);
        self.programs[1].push(Step::Send(send));
        self.programs[2].push(Step::Compute(MILLISECOND));
        self.programs[2].extend([Step::Send(send); FLOOD_LENGTH]);
    }

    fn add_ring(&mut self, communicator: Communicator) {
        let (tag, rank_count) = (self.allocate_tag(), self.rank_count as i32);
        let byte_count = self.random.choose_from(&BYTE_COUNTS);
        for (steps, rank) in self.programs.iter_mut().zip(0..) {
            let source =
                self.random.choose_from(&[ANY_SOURCE, (rank + rank_count - 1) % rank_count]);
            steps.push(Step::SendReceive {
                to: Envelope { peer: (rank + 1) % rank_count, tag, communicator },
                from: Envelope { peer: source, tag, communicator },
                byte_count,
                is_replace: self.random.draw_bool(0.5),
            });
        }
    }

    fn add_exchange(&mut self, parent: Communicator) {
        let mut communicator = parent;
        if self.draw_feature(&[Rule::EarlyRelease]) && self.random.draw_bool(0.5) {
            communicator = self.allocate_communicator();
            self.add_to_all(Step::Duplicate { parent, child: communicator });
        }
        let messages = self.draw_messages(communicator);
        let allows_any_tag = self.draw_feature(&[Rule::MatchOrder]);
        let order = self.random.choose_from(&[Order::SendsFirst, Order::ReceivesFirst]);
        if order == Order::SendsFirst {
            self.add_sends(&messages, order, SendMode::Standard);
            self.add_receives(&messages, order, allows_any_tag);
        } else {
            self.add_receives(&messages, order, allows_any_tag);
            let mut mode = SendMode::Standard;
            if self.draw_feature(&[Rule::EarlyRelease]) {
                self.add_to_all(Step::Collective(Collective::Barrier, communicator));
                mode = SendMode::Ready;
            }
            self.add_sends(&messages, order, mode);
        }
        if self.draw_feature(&[Rule::SeenSource, Rule::Progress, Rule::Synchronization]) {
            self.add_collective(communicator);
        }
        if self.draw_feature(&[Rule::CollectiveMatching]) {
            self.add_to_all(Step::Ibarrier(communicator));
        }
        if communicator != parent {
            self.add_to_all(Step::FreeCommunicator(communicator));
        }
        for rank in 0..self.rank_count {
            let completion = self.draw_completion();
            self.programs[rank].push(Step::Complete(completion));
        }
        if allows_any_tag && communicator == parent {
            // No message of the next phase may be sent while `MPI_ANY_TAG` could match it.
            self.add_to_all(Step::Collective(Collective::Barrier, communicator));
        }
    }

    /// The destination of each message, and its envelope there. Most go to one rank, so they race.
    fn draw_messages(&mut self, communicator: Communicator) -> Vec<(usize, Envelope)> {
        let tags = [self.allocate_tag(), self.allocate_tag()];
        let common_destination = self.random.draw_below(self.rank_count);
        let message_count = 2 + self.random.draw_below(4);
        let draw_message = |_| {
            let source = self.random.draw_below(self.rank_count);
            let is_common = source != common_destination && self.random.draw_bool(0.85);
            let destination = if is_common {
                common_destination
            } else {
                self.random.draw_below(self.rank_count)
            };
            let tag = self.random.choose_from(&[tags[0], tags[0], tags[1]]);
            (destination, Envelope { peer: source as i32, tag, communicator })
        };
        (0..message_count).map(draw_message).collect()
    }

    fn add_sends(&mut self, messages: &[(usize, Envelope)], order: Order, usual_mode: SendMode) {
        for &(destination, message) in messages {
            let mode = if self.draw_feature(&[Rule::Progress, Rule::SynchronousSend]) {
                SendMode::Synchronous
            } else if self.random.draw_bool(0.1) {
                SendMode::Buffered
            } else {
                usual_mode
            };
            let form = if order == Order::ReceivesFirst && self.random.draw_bool(0.6) {
                SendForm::Blocking
            } else if self.draw_feature(&[Rule::Peek, Rule::Status]) {
                SendForm::Persistent
            } else if self.draw_feature(&[Rule::BufferAccess]) && self.random.draw_bool(0.4) {
                SendForm::Freed
            } else {
                SendForm::Nonblocking
            };
            let step = SendStep {
                to: Envelope { peer: destination as i32, ..message },
                mode,
                form,
                byte_count: self.random.choose_from(&BYTE_COUNTS),
                frees_datatype: self.draw_feature(&[Rule::EarlyRelease]),
            };
            let steps = &mut self.programs[message.peer as usize];
            if self.random.draw_bool(0.1) {
                steps.push(Step::Compute(self.random.choose_from(&[10_000, MILLISECOND])));
            }
            steps.push(Step::Send(step));
        }
    }

    fn add_receives(&mut self, messages: &[(usize, Envelope)], order: Order, allows_any_tag: bool) {
        for rank in 0..self.rank_count {
            let incoming = messages.iter().filter(|&&(destination, _)| destination == rank);
            let incoming = incoming.map(|&(_, message)| message).collect();
            for from in self.draw_patterns(incoming, allows_any_tag) {
                let form = if order == Order::SendsFirst && self.random.draw_bool(0.55) {
                    let kind = self.random.choose_from(&[
                        ProbeKind::Plain,
                        ProbeKind::Plain,
                        ProbeKind::Matched,
                    ]);
                    match self.draw_feature(&[Rule::MatchOrder, Rule::NoRetraction]) {
                        true => self.random.choose_from(&[
                            ReceiveForm::AfterProbe(kind),
                            ReceiveForm::AfterIprobe(kind),
                        ]),
                        false => ReceiveForm::Blocking,
                    }
                } else if self.draw_feature(&[Rule::Peek, Rule::Status]) {
                    ReceiveForm::Persistent
                } else if !allows_any_tag
                    && self.draw_feature(&[Rule::EarlyRelease])
                    && self.random.draw_bool(0.3)
                {
                    ReceiveForm::Freed
                } else {
                    ReceiveForm::Nonblocking
                };
                let is_completed = form != ReceiveForm::Freed;
                let step = ReceiveStep {
                    from,
                    form,
                    is_truncated: is_completed
                        && self.has_error_handler
                        && self.random.draw_bool(0.4),
                    is_cancelled: is_completed && self.draw_feature(&[Rule::EarlyRelease]),
                    frees_datatype: self.draw_feature(&[Rule::EarlyRelease]),
                };
                self.programs[rank].push(Step::Receive(step));
            }
        }
    }

    /// One pattern for each of `messages`, such that every receive is matched in any arrival order.
    /// That holds if each accepts more messages than earlier receives compete for.
    fn draw_patterns(
        &mut self,
        mut messages: Vec<Envelope>,
        allows_any_tag: bool,
    ) -> Vec<Envelope> {
        let mut patterns: Vec<Envelope> = Vec::new();
        for index in 0..messages.len() {
            let other_index = index + self.random.draw_below(messages.len() - index);
            messages.swap(index, other_index);
            let message = messages[index];
            let is_always_matched = |pattern: &Envelope| {
                let accepted =
                    || messages.iter().filter(|&&other| accepts_message(*pattern, other));
                let competes = |earlier: &&Envelope| {
                    accepted().any(|&other| accepts_message(**earlier, other))
                };
                accepted().count() > patterns.iter().filter(competes).count()
            };
            let widest_tag = if allows_any_tag { ANY_TAG } else { message.tag };
            let candidate = Envelope {
                peer: self.random.choose_from(&[message.peer, ANY_SOURCE]),
                tag: self.random.choose_from(&[message.tag, message.tag, widest_tag]),
                ..message
            };
            let widest = Envelope { peer: ANY_SOURCE, tag: widest_tag, ..message };
            patterns.push(Some(candidate).filter(is_always_matched).unwrap_or(widest));
        }
        patterns
    }

    fn draw_completion(&mut self) -> Completion {
        use Completion::*;
        let preferred: &[_] = match self.focus {
            Rule::NoRetraction | Rule::BufferAccess => &[GetStatus, GetStatus, GetStatusAll],
            Rule::Fairness => &[Test, TestInTurn, Testall],
            Rule::Peek | Rule::Status => &[Waitany, Waitsome, Testany, Testsome],
            _ => &[Wait, Waitall],
        };
        let all = [
            Wait,
            Waitall,
            Waitany,
            Waitsome,
            Test,
            TestInTurn,
            Testall,
            Testany,
            Testsome,
            GetStatus,
            GetStatusAll,
        ];
        let is_preferred = self.random.draw_bool(0.5);
        self.random.choose_from(if is_preferred { preferred } else { &all })
    }
}
