//! The outcome classes, periods and latency buckets of activity charts.

/// A coarse class of call outcomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OutcomeClass {
    Ok,
    Mock,
    Held,
    Refused,
    Failed,
    Unknown,
}

impl OutcomeClass {
    pub const ALL: [Self; 6] = [Self::Ok, Self::Mock, Self::Held, Self::Refused, Self::Failed, Self::Unknown];

    pub fn of(outcome: &str) -> Self {
        Self::ALL.into_iter().find(|class| class.outcomes().contains(&outcome)).unwrap_or(Self::Refused)
    }

    /// Empty for `Refused`, which has every outcome that no other class has.
    pub fn outcomes(self) -> &'static [&'static str] {
        match self {
            Self::Ok => &["ok"],
            Self::Mock => &["mock"],
            Self::Held => &["approval_pending"],
            Self::Unknown => &["unknown"],
            Self::Failed => &[
                "upstream_error",
                "upstream_failed",
                "upstream_timeout",
                "too_many_redirects",
                "unavailable",
                "credential_failed",
            ],
            Self::Refused => &[],
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|ending| ending.as_str() == name)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Mock => "mock",
            Self::Held => "held",
            Self::Refused => "refused",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
        }
    }
}

/// The time range that a chart covers, ending now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Period {
    pub name: &'static str,
    /// Seconds per bar.
    pub step: i64,
    pub bars: i64,
}

impl Period {
    pub const DAY: Self = Self { name: "24h", step: 3600, bars: 24 };
    pub const ALL: [Self; 4] = [
        Self { name: "1h", step: 120, bars: 30 },
        Self::DAY,
        Self { name: "7d", step: 6 * 3600, bars: 28 },
        Self { name: "30d", step: 86_400, bars: 30 },
    ];

    /// Counted in steps since 1970.
    pub fn first_bar(self, now: jiff::Timestamp) -> i64 {
        now.as_second() / self.step - self.bars + 1
    }

    /// When a bar starts, and when the next one does.
    pub fn span(self, bar: i64) -> Option<(jiff::Timestamp, jiff::Timestamp)> {
        let start = |bar: i64| jiff::Timestamp::from_second(bar.checked_mul(self.step)?).ok();
        Some((start(bar)?, start(bar + 1)?))
    }
}

/// A logarithmic latency bucket. There are four per doubling, so a percentile is accurate to within 10%.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LatencyBucket(pub i64);

impl LatencyBucket {
    pub const UNTIMED: Self = Self(0);

    pub fn of(milliseconds: f64) -> Self {
        Self((((milliseconds * 1000.0).log2() * 4.0).round() as i64).max(1))
    }

    pub fn milliseconds(self) -> f64 {
        (self.0 as f64 / 4.0).exp2() / 1000.0
    }
}
