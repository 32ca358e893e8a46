//! Values with a short text syntax, such as `15m`, `16MiB` and `60/min`.

use std::borrow::Cow;
use std::fmt;
use std::net::SocketAddr;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::text::quote;

pub trait Notation: Sized {
    /// The `format` that names it in the published JSON Schemas.
    const FORMAT: &'static str;
    const HINT: &'static str;

    fn parse(text: &str) -> Result<Self, String>;
}

/// Implements serde and `JsonSchema` for a [`Notation`].
macro_rules! impl_text_serde {
    ($name:ident) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": ["string", "integer"], "format": Self::FORMAT, "description": Self::HINT})
            }
        }
    };
}
pub(super) use impl_text_serde;

/// A length of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span(pub Duration);

impl Span {
    /// Longer than anything useful, and short enough that adding it to a clock cannot overflow.
    const MAX: Duration = Duration::from_secs(10 * 366 * 86_400);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl Notation for Span {
    const FORMAT: &'static str = "time-span";
    const HINT: &'static str = "Write a number and a unit, such as `500ms`, `60s`, `15m` or `24h`.";

    fn parse(text: &str) -> Result<Self, String> {
        // `humantime` reads `15M` as months, which nobody who types it here means.
        match humantime::parse_duration(&text.to_lowercase()) {
            Ok(span) if span <= Self::MAX => Ok(Self(span)),
            Ok(_) => Err(format!("{} is longer than ten years", quote(text))),
            Err(_) => Err(format!("{} is not a length of time", quote(text))),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A point in time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment(pub Timestamp);

impl Notation for Moment {
    const FORMAT: &'static str = "moment";
    const HINT: &'static str =
        "Write a time such as `2026-12-25T09:00:00Z`, a local date or time, or an age such as `2h`.";

    fn parse(text: &str) -> Result<Self, String> {
        Self::parse_in(text, TimeZone::system())
    }
}

impl Moment {
    /// Reads a date or time with no offset as one in `zone`.
    pub fn parse_in(text: &str, zone: TimeZone) -> Result<Self, String> {
        let local = || Some(text.parse::<DateTime>().ok()?.to_zoned_datetime(zone).ok()?.timestamp());
        let age = if text.eq_ignore_ascii_case("yesterday") { "24h" } else { text };
        let ago = || Timestamp::now().checked_sub(Span::parse(age).ok()?.0).ok();
        text.parse().ok().or_else(local).or_else(ago).map(Self).ok_or_else(|| format!("{} is not a time", quote(text)))
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A number of bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size(pub usize);

impl Notation for Size {
    const FORMAT: &'static str = "byte-size";
    const HINT: &'static str = "Write bytes, or a number and a unit, such as `512KiB` or `16MiB`.";

    fn parse(text: &str) -> Result<Self, String> {
        let bytes = text.parse::<bytesize::ByteSize>().ok().and_then(|size| usize::try_from(size.0).ok());
        bytes.map(Self).ok_or_else(|| format!("{} is not a size", quote(text)))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// At most `calls` in any sliding `window`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub calls: u32,
    pub window: Duration,
}

const RATE_UNITS: [(&[&str], u64); 4] = [
    (&["s", "sec", "second"], 1),
    (&["min", "m", "minute"], 60),
    (&["hour", "h", "hr"], 3600),
    (&["day", "d"], 86_400),
];

impl Notation for Rate {
    const FORMAT: &'static str = "rate";
    const HINT: &'static str = "Write 1 to 1000000 calls per `s`, `min`, `hour` or `day`, such as `60/min`.";

    fn parse(text: &str) -> Result<Self, String> {
        let lower = text.to_lowercase();
        let parsed = lower.split_once('/').and_then(|(calls, unit)| {
            let calls = calls.trim().parse().ok().filter(|calls| (1..=1_000_000).contains(calls))?;
            let (_, seconds) = RATE_UNITS.iter().find(|(names, _)| names.contains(&unit.trim()))?;
            Some(Self { calls, window: Duration::from_secs(*seconds) })
        });
        parsed.ok_or_else(|| format!("{} is not a rate", quote(text)))
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = RATE_UNITS.iter().find(|(_, seconds)| *seconds == self.window.as_secs());
        write!(f, "{}/{}", self.calls, unit.map_or("s", |(names, _)| names[0]))
    }
}

/// An IP address and a port.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address(pub SocketAddr);

impl Notation for Address {
    const FORMAT: &'static str = "socket-address";
    const HINT: &'static str = "Write an IP address and a port, such as `127.0.0.1:3001` or `\"[::1]:3001\"`.";

    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| format!("{} is not an IP address and a port", quote(text)))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An HTTP method, in any letter case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Method(pub http::Method);

impl Notation for Method {
    const FORMAT: &'static str = "http-method";
    const HINT: &'static str = "Use GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS.";

    fn parse(text: &str) -> Result<Self, String> {
        use http::Method as M;
        let known = [M::GET, M::HEAD, M::POST, M::PUT, M::PATCH, M::DELETE, M::OPTIONS];
        let found = known.into_iter().find(|method| method.as_str().eq_ignore_ascii_case(text.trim()));
        found.map(Self).ok_or_else(|| format!("{} is not a method", quote(text)))
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl_text_serde!(Span);
impl_text_serde!(Moment);
impl_text_serde!(Size);
impl_text_serde!(Rate);
impl_text_serde!(Address);
impl_text_serde!(Method);

/// Text that may be written without quotes even where it looks like a number or `true`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Scalar(pub String);

impl JsonSchema for Scalar {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean"]})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notations_read_as_people_type_them() {
        assert_eq!(Span::parse("15M"), Ok(Span::seconds(900)));
        assert_eq!(Span::parse("0"), Ok(Span::seconds(0)));
        assert!(Span::parse("60").is_err());
        assert_eq!(Size::parse("16MiB"), Ok(Size(16 << 20)));
        assert_eq!(Rate::parse("60 / Minute").unwrap().to_string(), "60/min");
        assert!(Rate::parse("0/min").is_err());
        assert_eq!(Method::parse("patch"), Ok(Method(http::Method::PATCH)));
        assert!(Method::parse("TRACE").is_err());
    }
}
