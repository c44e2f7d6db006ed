//! Pins what a seed generates, and the field names under which a failure's `case.json` stores it.
//! The digests were computed with rand 0.9 and must never be regenerated.

use rand::SeedableRng;
use rand_pcg::Pcg64;
use serde::Serialize;

use crate::generate::TestCase;
use crate::mpi::MpiFamily;
use crate::oracle::Model;
use crate::profile::Profile;
use crate::settings::LaunchSettings;

/// FNV-1a of the JSON text.
fn compute_digest(value: &impl Serialize) -> u64 {
    let json = serde_json::to_vec(value).unwrap();
    json.iter().fold(0xcbf2_9ce4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

#[test]
fn seed_determines_programs_feature_counts_and_matchings() {
    let digests = [Profile::default(), Profile::for_reach()].map(|profile| {
        let mut rng = Pcg64::seed_from_u64(1);
        let cases = (0..500).map(|index| {
            let case = TestCase::generate(&profile, 2 + index % 5, &mut rng).unwrap();
            let matchings = Model::new(&case.program).enumerate_matchings(6);
            (case.program, case.feature_counts, matchings)
        });
        compute_digest(&Vec::from_iter(cases))
    });
    assert_eq!(digests, [0x9124_9e4e_40ce_cefa, 0x725a_0fcc_f2c2_2fee]);
}

#[test]
fn seed_determines_launch_settings() {
    let digests = [MpiFamily::OpenMpi, MpiFamily::Mpich, MpiFamily::Other].map(|family| {
        let settings =
            (0..50).map(|seed| LaunchSettings::sample(family, &mut Pcg64::seed_from_u64(seed)));
        compute_digest(&Vec::from_iter(settings))
    });
    assert_eq!(digests, [0xed9d_6681_e470_05ea, 0x4f79_5ae6_65c1_3b6f, 0x1250_114c_7e97_e521]);
}
