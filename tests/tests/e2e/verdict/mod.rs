//! A verdict is correct: no failure is lost, nothing untested passes, no correct program gets a
//! finding, and every sweep terminates. `make verdicts` adds the ignored tests, and repeats all of
//! them with every core busy.

mod controls;
mod failures;
mod legality;
mod limits;
mod output;
mod programs;
mod reports;
mod untested;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    suite.with_timeout(600, |suite| {
        legality::register(suite);
        failures::register(suite);
        limits::register(suite);
        untested::register(suite);
        controls::register(suite);
        output::register(suite);
        reports::register(suite);
    });
}
