//! Compares the tables of one template between two schedules, each sampled in one or more launches.
//!
//! A value that is constant under one schedule must be the same under the other. One that varies is
//! noise, unless the gap between the schedules is much wider than the variation within either.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::output::{Line, compare_values, parse_number};

/// Two ranges differ if the gap between them exceeds this multiple of the wider one.
const MIN_SEPARATION: f64 = 20.0;
/// A slowdown pauses only the first calls of a loop, so in a table with more lines than this, a
/// timing may look constant in the later lines.
const MAX_SHORT_TABLE_LINES: usize = 8;

/// One table for each distinct sample of a schedule.
pub type Tables<'a> = [&'a [Line]];
/// A line of each schedule, or of only one, that shows a difference.
pub type Witness<'a> = [Option<&'a Line>; 2];

#[derive(Clone, Copy)]
struct Interval {
    min: f64,
    max: f64,
}

impl Interval {
    fn from_line_counts(tables: &Tables) -> Self {
        let counts = tables.iter().map(|table| table.len() as f64);
        Self { min: counts.clone().fold(f64::MAX, f64::min), max: counts.fold(0.0, f64::max) }
    }

    fn get_width(self) -> f64 {
        self.max - self.min
    }

    /// The distance to `other`, or 0 if they overlap.
    fn get_gap(self, other: Self) -> f64 {
        (self.min - other.max).max(other.min - self.max).max(0.0)
    }
}

/// The values that one cell of a table has had under one schedule.
struct Cell<'a> {
    /// The line with the minimum value.
    line: &'a Line,
    /// `None` for text.
    range: Option<Interval>,
    /// The width of the range. For text it is 0 or infinite.
    width: f64,
}

impl<'a> Cell<'a> {
    fn from_constant(line: &'a Line, column: usize) -> Self {
        Self { width: 0.0, ..Self::from_sorted_lines(&[line], column) }
    }

    fn from_sorted_lines(lines: &[&'a Line], column: usize) -> Self {
        let [min, max] =
            [0, lines.len() - 1].map(|index| parse_number(lines[index].get_value(column)));
        let range = min.zip(max).map(|(min, max)| Interval { min, max });
        Self { line: lines[0], range, width: range.map_or(f64::INFINITY, Interval::get_width) }
    }

    fn count_decimals(&self, column: usize) -> Option<usize> {
        self.line.get_value(column).split_once('.').map(|(_, decimals)| decimals.len())
    }
}

fn sort_lines<'a>(lines: impl IntoIterator<Item = &'a Line>, columns: &[usize]) -> Vec<&'a Line> {
    let mut sorted: Vec<&Line> = lines.into_iter().collect();
    sorted.sort_by(|left, right| {
        columns
            .iter()
            .map(|&column| compare_values(left.get_value(column), right.get_value(column)))
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    });
    sorted
}

/// A line that is in each of `tables` and in none of `other_tables`.
fn find_exclusive_line<'a>(tables: &Tables<'a>, other_tables: &Tables) -> Option<&'a Line> {
    tables[0].iter().find(|line| {
        let has_line = |table: &&[Line]| table.binary_search(line).is_ok();
        tables.iter().all(has_line) && !other_tables.iter().any(has_line)
    })
}

/// Compares values up to a relative `tolerance`.
#[derive(Clone, Copy)]
pub struct TableComparator {
    pub tolerance: f64,
}

impl TableComparator {
    fn are_values_equal(self, left: &str, right: &str) -> bool {
        let is_close = |(left, right): (f64, f64)| {
            (left - right).abs() <= self.tolerance * left.abs().max(right.abs())
        };
        left == right
            || (self.tolerance > 0.0
                && parse_number(left).zip(parse_number(right)).is_some_and(is_close))
    }

    fn are_lines_equal(self, left: &Line, right: &Line, columns: &[usize]) -> bool {
        columns
            .iter()
            .all(|&column| self.are_values_equal(left.get_value(column), right.get_value(column)))
    }

    /// The first pair of lines that differ in `columns`, once both tables are sorted by those.
    fn find_mismatch<'a>(
        self,
        left: &'a [Line],
        right: &'a [Line],
        columns: &[usize],
    ) -> Option<Witness<'a>> {
        let [left, right] = [left, right].map(|table| sort_lines(table, columns));
        (0..left.len().max(right.len()))
            .map(|index| [left.get(index).copied(), right.get(index).copied()])
            .find(|pair| match pair {
                [Some(left), Some(right)] => !self.are_lines_equal(left, right, columns),
                _ => true,
            })
    }

    /// Splits `lines` into those that pair with a line of equal value in `other_lines`, and the
    /// rest. Both lists must be sorted by `column`.
    fn partition_lines<'a>(
        self,
        lines: &[&'a Line],
        other_lines: &[&Line],
        column: usize,
    ) -> (Vec<&'a Line>, Vec<&'a Line>) {
        let mut other_values = other_lines.iter().map(|line| line.get_value(column)).peekable();
        lines.iter().partition(|line| {
            let value = line.get_value(column);
            let is_smaller = |other: &&str| {
                !self.are_values_equal(other, value) && compare_values(other, value).is_lt()
            };
            while other_values.next_if(is_smaller).is_some() {}
            other_values.next_if(|other| self.are_values_equal(other, value)).is_some()
        })
    }

    /// The lines whose value in `column` is in each of `tables`, and each table's other lines.
    fn split_constant_lines<'a>(
        self,
        tables: impl Iterator<Item = impl IntoIterator<Item = &'a Line>>,
        column: usize,
    ) -> (Vec<&'a Line>, Vec<Vec<&'a Line>>) {
        let tables: Vec<_> = tables.map(|table| sort_lines(table, &[column])).collect();
        let mut constant = tables[0].clone();
        for table in &tables[1..] {
            (constant, _) = self.partition_lines(&constant, table, column);
        }
        let varying =
            tables.iter().map(|table| self.partition_lines(table, &constant, column).1).collect();
        (constant, varying)
    }

    /// The values of `column` that some of `tables` have and others do not.
    pub fn list_varying_values<'a>(self, tables: &Tables<'a>, column: usize) -> BTreeSet<&'a str> {
        let (_, varying) = self.split_constant_lines(tables.iter().copied(), column);
        varying.into_iter().flatten().map(|line| line.get_value(column)).collect()
    }

    /// Pairs the cells of `column` in one group of lines between the schedules, without the values
    /// that both always have.
    fn pair_cells<'a>(
        self,
        groups: [Vec<&[&'a Line]>; 2],
        column: usize,
    ) -> Vec<(Cell<'a>, Cell<'a>)> {
        let splits = groups.map(|tables| {
            self.split_constant_lines(tables.into_iter().map(|table| table.iter().copied()), column)
        });
        let [left, right] =
            [(&splits[0], &splits[1]), (&splits[1], &splits[0])].map(|(own, other)| {
                let ((constant, varying), (other_constant, _)) = (own, other);
                let make_cell = |index: usize| {
                    let lines = varying.iter().filter_map(|table| table.get(index).copied());
                    Cell::from_sorted_lines(&sort_lines(lines, &[column]), column)
                };
                let mut cells: Vec<Cell> = (0..varying[0].len()).map(make_cell).collect();
                let (_, unpaired) = self.partition_lines(constant, other_constant, column);
                cells.extend(unpaired.into_iter().map(|line| Cell::from_constant(line, column)));
                cells.sort_by(|left, right| {
                    compare_values(left.line.get_value(column), right.line.get_value(column))
                });
                cells
            });
        left.into_iter().zip(right).collect()
    }

    /// `table_noise` is the widest variation of any cell in the column of a long table, else 0.
    fn are_cells_different(
        self,
        left: &Cell,
        right: &Cell,
        column: usize,
        table_noise: f64,
    ) -> bool {
        let width = left.width.max(right.width);
        let decimal_count = left.count_decimals(column);
        let is_same_format =
            decimal_count.is_some() && decimal_count == right.count_decimals(column);
        match left.range.zip(right.range).map(|(left, right)| left.get_gap(right)) {
            Some(gap) if is_same_format && gap <= table_noise && table_noise > 0.0 => false,
            _ if width == 0.0 => !self.are_lines_equal(left.line, right.line, &[column]),
            gap => width.is_finite() && gap.is_none_or(|gap| gap > MIN_SEPARATION * width),
        }
    }

    /// Compares a `column` that varies within a schedule, grouped by the `key_columns` that do not.
    fn compare_noisy_column<'a>(
        self,
        schedules: [&Tables<'a>; 2],
        key_columns: &[usize],
        column: usize,
    ) -> Option<Witness<'a>> {
        let sorted: [Vec<_>; 2] = schedules
            .map(|tables| tables.iter().map(|table| sort_lines(*table, key_columns)).collect());
        let mut pairs = Vec::new();
        let mut line_count = 0;
        for group in
            sorted[0][0].chunk_by(|left, right| self.are_lines_equal(left, right, key_columns))
        {
            let range = line_count..line_count + group.len();
            line_count = range.end;
            let groups = sorted
                .each_ref()
                .map(|tables| tables.iter().map(|table| &table[range.clone()]).collect());
            pairs.extend(self.pair_cells(groups, column));
        }
        let table_noise = (pairs.iter().map(|(left, right)| left.width.max(right.width)))
            .filter(|width| width.is_finite() && line_count > MAX_SHORT_TABLE_LINES)
            .fold(0.0, f64::max);
        let (left, right) = pairs
            .iter()
            .find(|(left, right)| self.are_cells_different(left, right, column, table_noise))?;
        Some([Some(left.line), Some(right.line)])
    }

    /// Lines that show that the two `schedules` differ in `columns` or in their number of lines.
    pub fn compare_tables<'a>(
        self,
        schedules: [&Tables<'a>; 2],
        columns: &[usize],
    ) -> Option<Witness<'a>> {
        let [left, right] = schedules;
        if left.len() == 1 && left == right {
            return None;
        }
        let [left_counts, right_counts] = schedules.map(Interval::from_line_counts);
        let count_variation = left_counts.get_width().max(right_counts.get_width());
        if left_counts.get_gap(right_counts) > MIN_SEPARATION * count_variation {
            return self.find_mismatch(left[0], right[0], columns);
        }
        if count_variation > 0.0 {
            return Some([
                Some(find_exclusive_line(left, right)?),
                Some(find_exclusive_line(right, left)?),
            ]);
        }
        // A column may vary only relative to the others, as when ranks swap their host names.
        let mut key_columns = Vec::new();
        let mut noisy_columns = Vec::new();
        for &column in columns {
            key_columns.push(column);
            let is_varying = |tables: &Tables| {
                tables[1..]
                    .iter()
                    .any(|table| self.find_mismatch(tables[0], table, &key_columns).is_some())
            };
            if is_varying(left) || is_varying(right) {
                noisy_columns.extend(key_columns.pop());
            }
        }
        self.find_mismatch(left[0], right[0], &key_columns).or_else(|| {
            (noisy_columns.into_iter())
                .find_map(|column| self.compare_noisy_column(schedules, &key_columns, column))
        })
    }
}
