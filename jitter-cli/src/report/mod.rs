//! A finding or a trace as one self-contained HTML page.
//!
//! - `render`: fills in the template in `page/`, from the `input`.
//! - `sections`, `coverage`: the explanation and the plot, which need no script. `html`: escaping.
//! - `diagram`: the data that the scripts in `page/` draw. `timeline` assigns logical times, `rows`
//!   encodes the calls, `window` selects those that fit, `race` marks the races, and `calls` holds
//!   the stacks.

mod calls;
mod coverage;
mod diagram;
mod html;
mod input;
mod race;
mod render;
mod rows;
mod sections;
mod timeline;
mod window;

pub use input::ReportInput;
pub use render::render_page;
