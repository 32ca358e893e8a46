//! Computes the SVG geometry of the three activity charts. A chart is 100 units high, and each bar's slot is 10 wide.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;

use super::activity_query::ActivityQuery;
use super::text::{duration, with_commas};
use crate::model::activity::{LatencyBucket, OutcomeClass, Period};
use crate::store::CallTally;

/// The stylesheet has colours for this many series. The rest share a grey.
const COLOURS: usize = 5;

pub(super) struct Charts {
    pub charts: [Chart; 3],
    /// One per connector, busiest first. Their table is the legend, and gives the charts' data as numbers.
    pub series: Vec<Series>,
}

pub(super) struct Chart {
    pub title: &'static str,
    pub headline: String,
    /// The value at the upper edge.
    pub top: String,
    pub columns: Vec<Column>,
    /// Colour and SVG path.
    pub lines: Vec<(usize, String)>,
}

pub(super) struct Column {
    pub x: usize,
    pub tooltip: String,
    /// `None` if the column is empty.
    pub calls_url: Option<String>,
    /// Colour, y and height.
    pub segments: Vec<(usize, String, String)>,
}

pub(super) struct Series {
    pub connector: String,
    pub colour: usize,
    pub total: CallStats,
    bars: Vec<CallStats>,
}

#[derive(Clone, Default)]
pub(super) struct CallStats {
    pub calls: i64,
    pub refused: i64,
    pub failed: i64,
    latency_histogram: BTreeMap<LatencyBucket, i64>,
}

impl Charts {
    pub fn new(tallies: &[CallTally], query: &ActivityQuery, period: Period, now: Timestamp) -> Self {
        let (mut all, mut by_connector) = (CallStats::default(), BTreeMap::new());
        for tally in tallies {
            let (total, bars) = by_connector
                .entry(&tally.connector)
                .or_insert_with(|| (CallStats::default(), vec![CallStats::default(); period.bars as usize]));
            [&mut all, total, &mut bars[tally.bar]].into_iter().for_each(|sum| sum.add(tally));
        }
        let mut ranked: Vec<_> = by_connector.into_iter().collect();
        ranked.sort_by_key(|(connector, (total, _))| (connector.is_empty(), Reverse(total.calls)));
        let series = ranked.into_iter().enumerate().map(|(rank, (connector, (total, bars)))| Series {
            colour: if connector.is_empty() { COLOURS } else { rank.min(COLOURS) },
            connector: connector.clone(),
            total,
            bars,
        });
        let start = |bar| {
            Timestamp::from_second(bar * period.step).unwrap_or_default().strftime("%b %d, %H:%M UTC").to_string()
        };
        let plot = Plot {
            series: series.collect(),
            first_bar: period.first_bar(now),
            starts: (period.first_bar(now)..).take(period.bars as usize).map(start).collect(),
        };
        let charts = [
            plot.stacked("Calls", query, |sum| sum.calls),
            plot.stacked("Refusals", &query.of_ending(OutcomeClass::Refused), |sum| sum.refused),
            plot.latency(query, &all),
        ];
        Self { charts, series: plot.series }
    }
}

struct Plot {
    series: Vec<Series>,
    first_bar: i64,
    starts: Vec<String>,
}

impl Plot {
    fn stacked(&self, title: &'static str, query: &ActivityQuery, count: fn(&CallStats) -> i64) -> Chart {
        let totals: Vec<i64> =
            (0..self.starts.len()).map(|bar| self.series.iter().map(|each| count(&each.bars[bar])).sum()).collect();
        let top = round_up(totals.iter().max().map_or(1.0, |max| (*max as f64).max(1.0)));
        let mut columns =
            self.columns(query, |sum| Some(count(sum)).filter(|calls| *calls > 0).map(|calls| with_commas(&calls)));
        for (bar, column) in columns.iter_mut().enumerate() {
            let mut y = 100.0;
            for each in self.series.iter().filter(|each| count(&each.bars[bar]) > 0) {
                let height = count(&each.bars[bar]) as f64 / top * 100.0;
                y -= height;
                column.segments.push((each.colour, format!("{y:.2}"), format!("{height:.2}")));
            }
        }
        Chart {
            title,
            headline: with_commas(&totals.iter().sum::<i64>()),
            top: with_commas(&top),
            columns,
            lines: vec![],
        }
    }

    fn latency(&self, query: &ActivityQuery, all: &CallStats) -> Chart {
        let slowest =
            self.series.iter().flat_map(|each| &each.bars).filter_map(|sum| sum.percentile(95)).fold(1.0, f64::max);
        let top = round_up(slowest);
        let line = |each: &Series| {
            let (mut path, mut is_drawing) = (String::new(), false);
            for (bar, value) in each.bars.iter().map(|sum| sum.percentile(95)).enumerate() {
                if let Some(value) = value {
                    // `h0` adds a zero-length segment, so that an isolated point is drawn as a dot.
                    path += &format!(
                        "{}{} {:.1}h0",
                        if is_drawing { 'L' } else { 'M' },
                        bar * 10 + 5,
                        100.0 - value / top * 100.0
                    );
                }
                is_drawing = value.is_some();
            }
            (each.colour, path)
        };
        let (columns, lines) =
            (self.columns(query, |sum| sum.percentile(95).map(duration)), self.series.iter().rev().map(line).collect());
        Chart { title: "Latency, 95th percentile", headline: all.latency(95), top: duration(top), columns, lines }
    }

    fn columns(&self, query: &ActivityQuery, figure: impl Fn(&CallStats) -> Option<String>) -> Vec<Column> {
        let column = |(bar, start): (usize, &String)| {
            let figures =
                self.series.iter().filter_map(|each| Some(format!("\n{}: {}", each.name(), figure(&each.bars[bar])?)));
            let figures: String = figures.collect();
            let calls_url = (!figures.is_empty()).then(|| query.in_bar(self.first_bar + bar as i64).calls_url());
            Column { x: bar * 10, tooltip: start.clone() + &figures, calls_url, segments: vec![] }
        };
        self.starts.iter().enumerate().map(column).collect()
    }
}

impl Series {
    pub fn name(&self) -> &str {
        if self.connector.is_empty() { "No connector" } else { &self.connector }
    }
}

impl CallStats {
    fn add(&mut self, &CallTally { ending, band, calls, .. }: &CallTally) {
        self.calls += calls;
        self.refused += if ending == OutcomeClass::Refused { calls } else { 0 };
        self.failed += if ending == OutcomeClass::Failed { calls } else { 0 };
        if band != LatencyBucket::UNTIMED {
            *self.latency_histogram.entry(band).or_default() += calls;
        }
    }

    pub fn latency(&self, percent: i64) -> String {
        self.percentile(percent).map_or("–".into(), duration)
    }

    fn percentile(&self, percent: i64) -> Option<f64> {
        let mut left = self.latency_histogram.values().sum::<i64>() * percent;
        let reached = self.latency_histogram.iter().find(|(_, calls)| {
            left -= **calls * 100;
            left <= 0
        });
        reached.map(|(band, _)| band.milliseconds())
    }
}

/// Rounds up to a number that is easy to read on an axis. `value` must be 1 or more.
fn round_up(value: f64) -> f64 {
    let power = 10_f64.powi(value.log10().floor() as i32);
    [1.0, 2.0, 3.0, 4.0, 6.0, 8.0]
        .into_iter()
        .map(|digit| digit * power)
        .find(|top| *top >= value)
        .unwrap_or(10.0 * power)
}
