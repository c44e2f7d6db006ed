//! The installed product, and the how-to pages. `make install-check` runs the ignored tests.

mod distribution;
mod howto;
mod prefix;
mod tree;

use crate::support::Suite;

pub fn register(suite: &mut Suite) {
    howto::register(suite);
    tree::register(suite);
    distribution::register(suite);
}
