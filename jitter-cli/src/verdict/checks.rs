//! Failures of the layer's own checks.

use std::collections::BTreeSet;

use jitter_analysis::execution::RankExecution;
use jitter_config::FindingKind;
use jitter_trace::{CheckFailure, hash_text, hash_words};

use super::signature::FailureSignature;
use crate::storage::Launch;
use crate::text::sanitize_text;

/// A parsed [`CheckFailure::name`], whose stored syntax is `CHECK[: SUBJECT[ at FILE:LINE]]`.
#[derive(Debug, PartialEq)]
pub struct CheckIdentity<'a> {
    check: &'a str,
    /// A test, a reducer or an asserted expression. The location is dropped, because an edit of the
    /// program moves it.
    subject: Option<&'a str>,
}

impl<'a> CheckIdentity<'a> {
    fn parse(name: &'a str) -> Self {
        let Some((check, subject)) = name.split_once(':') else {
            return Self { check: name, subject: None };
        };
        let subject = subject.rsplit_once(" at ").map_or(subject, |(subject, _location)| subject);
        Self { check, subject: Some(subject.trim_start()) }
    }
}

/// The signature key of `failure`, which is in `trace`.
pub fn get_check_key(trace: &RankExecution, failure: &CheckFailure) -> u64 {
    // A check with a subject is one finding, at whichever site it fails.
    let site = match (CheckIdentity::parse(&failure.name).subject, failure.sites.first()) {
        (None, Some(&site_id)) => trace.get_site(site_id),
        _ => None,
    };
    let python_frame = site.and_then(|site| site.python_frames.first());
    let python_key =
        python_frame.map_or(0, |(file, line)| hash_words([hash_text(file), (*line).into()]));
    hash_words([hash_text(&failure.name), site.map_or(0, |site| site.key), python_key])
}

/// The distinct check failures of `launch`.
pub fn list_check_failures(launch: &Launch) -> Vec<FailureSignature> {
    let mut seen_keys = BTreeSet::new();
    let mut signatures = Vec::new();
    for (rank, trace) in launch.enumerate_ranks() {
        for failure in &trace.check_failures {
            let key = get_check_key(trace, failure);
            if seen_keys.insert(key) {
                let summary = format!("rank {rank}: {}", sanitize_text(&failure.message));
                signatures.push(FailureSignature { kind: FindingKind::Check, key, summary });
            }
        }
    }
    signatures
}

/// The identity of the check failure in `launch` whose signature has `key`.
pub fn find_check_identity(launch: &Launch, key: u64) -> Option<CheckIdentity<'_>> {
    let failure = launch.enumerate_ranks().find_map(|(_, trace)| {
        trace.check_failures.iter().find(|failure| get_check_key(trace, failure) == key)
    })?;
    Some(CheckIdentity::parse(&failure.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_assertion_keeps_its_identity_when_its_line_moves() {
        let identity = CheckIdentity::parse("assertion: x == 1 at app.c:10");
        assert_eq!(identity, CheckIdentity { check: "assertion", subject: Some("x == 1") });
        assert_eq!(identity, CheckIdentity::parse("assertion: x == 1 at app.c:12"));
        assert_ne!(identity, CheckIdentity::parse("assertion: x == 2 at app.c:10"));
        assert_eq!(CheckIdentity::parse("send_buffer").subject, None);
    }
}
