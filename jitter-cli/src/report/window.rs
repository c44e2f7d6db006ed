//! Selects the intervals of logical time whose rows fit on the page.

use super::timeline::LogicalTime;

/// The first and the last time of an interval.
pub type TimeWindow = (LogicalTime, LogicalTime);

/// For each time, the number of rows that start before it.
pub struct RowHistogram(Vec<u32>);

impl RowHistogram {
    /// Counts `start_times`, none of which may exceed `length`.
    pub fn new(length: LogicalTime, start_times: impl Iterator<Item = LogicalTime>) -> Self {
        let mut prefix_sums = vec![0; length as usize + 2];
        start_times.for_each(|time| prefix_sums[time as usize + 1] += 1);
        for time in 1..prefix_sums.len() {
            prefix_sums[time] += prefix_sums[time - 1];
        }
        Self(prefix_sums)
    }

    fn get_length(&self) -> LogicalTime {
        self.0.len() as u32 - 2
    }

    fn count_rows(&self, (first, last): TimeWindow) -> u32 {
        self.0[last as usize + 1] - self.0[first as usize]
    }

    pub fn count_all_rows(&self) -> u32 {
        self.count_rows((0, self.get_length()))
    }

    /// The number of rows in each of at most `max_bins` equal intervals.
    pub fn compute_bins(&self, max_bins: u32) -> Vec<u32> {
        let bin_count = max_bins.min(self.get_length().div_ceil(2)).max(1);
        let get_start = |bin: u32| {
            (u64::from(bin) * u64::from(self.get_length() + 1) / u64::from(bin_count)) as u32
        };
        (0..bin_count)
            .map(|bin| self.count_rows((get_start(bin), get_start(bin + 1) - 1)))
            .collect()
    }

    /// The widest windows around `anchors` that hold at most `max_rows` rows, in ascending order.
    /// Each holds at least its anchor.
    pub fn select_windows(&self, mut anchors: Vec<LogicalTime>, max_rows: u32) -> Vec<TimeWindow> {
        anchors.sort_unstable();
        // A binary search for the radius, one bit at a time.
        let mut radius = 0;
        for bit in (0..u32::BITS).rev() {
            let windows = self.build_windows(&anchors, radius | 1 << bit);
            if windows.into_iter().map(|window| self.count_rows(window)).sum::<u32>() <= max_rows {
                radius |= 1 << bit;
            }
        }
        self.build_windows(&anchors, radius)
    }

    /// The windows within `radius` of the sorted `anchors`, merged where they touch.
    fn build_windows(&self, anchors: &[LogicalTime], radius: LogicalTime) -> Vec<TimeWindow> {
        let mut windows: Vec<TimeWindow> = Vec::new();
        for anchor in anchors {
            let last = anchor.saturating_add(radius).min(self.get_length());
            let first = anchor.saturating_sub(radius).min(last);
            match windows.last_mut() {
                Some((_, previous_last)) if first <= *previous_last + 1 => *previous_last = last,
                _ => windows.push((first, last)),
            }
        }
        windows
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_within_the_row_limit_is_one_window() {
        assert_eq!(RowHistogram::new(100, 1..=100).select_windows(vec![100, 0], 100), [(0, 100)]);
    }

    #[test]
    fn a_long_run_keeps_the_rows_nearest_to_each_anchor() {
        let windows = RowHistogram::new(1000, 1..=1000).select_windows(vec![0, 1000, 500, 505], 47);
        assert_eq!(windows, [(0, 10), (490, 515), (990, 1000)]);
    }

    #[test]
    fn bins_count_every_row_once() {
        for length in [1, 2, 7, 1000] {
            let bins = RowHistogram::new(length, 1..=length).compute_bins(16);
            assert_eq!(bins.iter().sum::<u32>(), length);
        }
    }
}
