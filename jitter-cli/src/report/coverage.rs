//! The plot of order coverage against launches, as SVG.

use crate::finding::{CoveragePoint, Finding};

const MAX_POINTS: usize = 200;
const MAX_TICK_INTERVALS: u64 = 5;
/// The plot area within the image.
const LEFT: f64 = 64.0;
const TOP: f64 = 14.0;
const WIDTH: f64 = 500.0;
const HEIGHT: f64 = 150.0;
/// The positions of the axis labels.
const Y_TICK_X: f64 = LEFT - 8.0;
const X_TICK_Y: f64 = TOP + HEIGHT + 18.0;
const X_TITLE_Y: f64 = X_TICK_Y + 16.0;

struct Series {
    class: &'static str,
    name: &'static str,
    get_value: fn(&CoveragePoint) -> u64,
}

const SERIES: [Series; 3] = [
    Series { class: "seen", name: "alternatives seen", get_value: |point| point.alternatives_seen },
    Series {
        class: "tried",
        name: "alternatives tried",
        get_value: |point| point.alternatives_tried,
    },
    Series { class: "schedules", name: "distinct schedules", get_value: |point| point.schedules },
];

fn list_values(point: &CoveragePoint) -> [u64; SERIES.len()] {
    SERIES.map(|series| (series.get_value)(point))
}

/// Multiples of 1, 2 or 5 times a power of ten, from 0 to `max`.
fn list_ticks(max: u64) -> impl Iterator<Item = u64> {
    let mut steps =
        (0..u64::MAX.ilog10()).flat_map(|power| [1, 2, 5].map(|digit| digit * 10_u64.pow(power)));
    let step = steps.find(|step| max / step <= MAX_TICK_INTERVALS).unwrap_or(max);
    (0..=max / step).map(move |index| index * step)
}

fn render_plot(points: &[&CoveragePoint], max_launch: u64, finding_launch: u64) -> String {
    let max_value = points.iter().copied().flat_map(list_values).max().unwrap_or(0).max(1);
    let to_x = |launch: u64| LEFT + WIDTH * launch as f64 / max_launch.max(1) as f64;
    let to_y = |value: u64| TOP + HEIGHT * (1.0 - value as f64 / max_value as f64);
    let mut svg = String::new();
    for tick in list_ticks(max_value) {
        let y = to_y(tick);
        svg += &format!("<path class=grid d='M{LEFT} {y:.1}H{}'/>", LEFT + WIDTH);
        svg += &format!("<text x={Y_TICK_X} y={y:.1} dy=4 text-anchor=end>{tick}</text>");
    }
    for tick in list_ticks(max_launch) {
        svg += &format!("<text x={:.1} y={X_TICK_Y} text-anchor=middle>{tick}</text>", to_x(tick));
    }
    svg +=
        &format!("<text x={} y={X_TITLE_Y} text-anchor=middle>launches</text>", LEFT + WIDTH / 2.0);
    svg += &format!("<path class=found d='M{:.1} {TOP}v{HEIGHT}'/>", to_x(finding_launch));
    svg += &format!("<text x={:.1} y={TOP} dx=8 dy=4>found</text>", to_x(finding_launch));
    for Series { class, get_value, .. } in SERIES {
        let segments: String = points
            .iter()
            .map(|point| format!("L{:.1} {:.1}", to_x(point.launch_number), to_y(get_value(point))))
            .collect();
        svg += &format!("<path class='series {class}' d='M{LEFT} {}{segments}'/>", to_y(0));
    }
    svg
}

pub fn render_coverage(finding: &Finding) -> String {
    let Some(last_point) = finding.coverage.last() else { return String::new() };
    let stride = finding.coverage.len().div_ceil(MAX_POINTS);
    // Sampled from the end, so that the finding's own launch is included.
    let points: Vec<&CoveragePoint> = finding.coverage.iter().rev().step_by(stride).rev().collect();
    let svg = render_plot(&points, last_point.launch_number, finding.launch_number);
    let legend = SERIES
        .map(|Series { class, name, get_value }| {
            format!("<li><i class={class}></i>{name}: {}</li>", get_value(last_point))
        })
        .concat();
    let header = SERIES.map(|series| format!("<th>{}", series.name)).concat();
    let render_row = |point: &&CoveragePoint| {
        format!(
            "<tr><td>{}{}",
            point.launch_number,
            list_values(point).map(|value| format!("<td>{value}")).concat()
        )
    };
    let rows: String = points.iter().map(render_row).collect();
    let sampling_note =
        if stride > 1 { format!(" One launch in {stride} is plotted.") } else { String::new() };
    format!(
        "<section><h2>Order coverage up to the finding</h2><ul class=legend>{legend}</ul>\
         <svg class=plot viewBox='0 0 620 206' role=img aria-label='Order coverage against launches'>\
         {svg}</svg><p class=note>An alternative is another message or request that a call might \
         have taken.{sampling_note}</p><details><summary>As a table</summary>\
         <table class=numbers><tr><th>launch{header}{rows}</table></details></section>"
    )
}
