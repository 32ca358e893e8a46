//! A limit of `where` with bounds or exceptions, as in `{min: 1, max: 5000}` or `{not: "internal-*"}`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::notation::Scalar;

/// Past this, upstreams round a number or let it overflow.
const MAX_MAGNITUDE: i128 = (1 << 53) - 1;
const MAX_DECIMALS: usize = 18;
const UNIT: i128 = 10_i128.pow(MAX_DECIMALS as u32);

/// A value must pass every part that is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ValueRule {
    /// The values that are allowed. Default: any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Patterns")]
    pub is: Option<Patterns>,
    /// Values that are refused, in any letter case.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Patterns")]
    pub not: Option<Patterns>,
    /// The least number that is allowed. Default, beside a `max` that is not negative: 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Number")]
    pub min: Option<Number>,
    /// The greatest number that is allowed. Fractions are allowed only if a bound has a decimal point.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Number")]
    pub max: Option<Number>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Patterns {
    One(Scalar),
    Any(Vec<Scalar>),
}

impl Patterns {
    /// `None` if there are none.
    pub fn of(patterns: Vec<Scalar>) -> Option<Self> {
        match <[Scalar; 1]>::try_from(patterns) {
            Ok([only]) => Some(Self::One(only)),
            Err(several) => (!several.is_empty()).then_some(Self::Any(several)),
        }
    }

    pub fn as_slice(&self) -> &[Scalar] {
        match self {
            Self::One(pattern) => std::slice::from_ref(pattern),
            Self::Any(patterns) => patterns,
        }
    }
}

impl ValueRule {
    pub fn has_bounds(&self) -> bool {
        self.min.is_some() || self.max.is_some()
    }

    /// Whether `text` is a plain decimal number within the bounds.
    pub fn is_within_bounds(&self, text: &str) -> bool {
        let is_within = self.range().zip(decimal(text)).is_some_and(|((min, max), value)| (min..=max).contains(&value));
        is_within && (self.takes_fractions() || !text.contains('.'))
    }

    /// Whether its bounds allow every number that those of `other` do.
    pub fn bounds_cover(&self, other: &Self) -> bool {
        let covers = self.range().zip(other.range()).is_some_and(|(own, other)| own.0 <= other.0 && other.1 <= own.1);
        !self.has_bounds() || other.has_bounds() && covers && (self.takes_fractions() || !other.takes_fractions())
    }

    /// Why it can allow no value, and a hint.
    pub fn error(&self) -> Option<(&'static str, &'static str)> {
        if *self == Self::default() {
            Some(("this limit is empty", "Give it values (`is`), bounds (`min`, `max`) or exceptions (`not`)."))
        } else if [&self.is, &self.not].into_iter().flatten().any(|patterns| patterns.as_slice().is_empty()) {
            Some(("this limit has an empty list", "List the values, or remove the key."))
        } else {
            match self.range() {
                None => Some(("a bound has an exponent, or too many digits", "Write a number such as 5000 or 49.99.")),
                Some((min, max)) => {
                    (min > max).then_some(("the lower bound is greater than the upper", "Correct one of the two."))
                }
            }
        }
    }

    /// Takes each part that it lacks from `other`.
    pub fn or(self, other: Self) -> Self {
        Self {
            is: self.is.or(other.is),
            not: self.not.or(other.not),
            min: self.min.or(other.min),
            max: self.max.or(other.max),
        }
    }

    /// `None` if a bound is not a plain decimal number.
    fn range(&self) -> Option<(i128, i128)> {
        let bound = |bound: &Option<Number>, default| bound.as_ref().map_or(Some(default), |own| decimal(own.as_str()));
        let max = bound(&self.max, MAX_MAGNITUDE * UNIT)?;
        // To many APIs a negative number means "no limit", or moves money the other way.
        Some((bound(&self.min, if max < 0 { -MAX_MAGNITUDE * UNIT } else { 0 })?, max))
    }

    fn takes_fractions(&self) -> bool {
        [&self.min, &self.max].into_iter().flatten().any(|bound| bound.as_str().contains('.'))
    }
}

impl fmt::Display for ValueRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = if self.takes_fractions() { "a number" } else { "a whole number" };
        let bounds = match (&self.min, &self.max) {
            (Some(min), Some(max)) => Some(format!("{number} from {min} to {max}")),
            (Some(min), None) => Some(format!("{number} of at least {min}")),
            (None, Some(max)) if max.as_str().starts_with('-') => Some(format!("{number} of at most {max}")),
            (None, Some(max)) => Some(format!("{number} from 0 to {max}")),
            (None, None) => None,
        };
        let allowed = Vec::from_iter(bounds.into_iter().chain(self.is.iter().map(|is| join(is.as_slice()))));
        f.write_str(&if allowed.is_empty() { "any value".into() } else { allowed.join(" that is ") })?;
        self.not.iter().try_for_each(|not| write!(f, " except {}", join(not.as_slice())))
    }
}

pub(super) fn join(patterns: &[Scalar]) -> String {
    Vec::from_iter(patterns.iter().map(|pattern| pattern.0.as_str())).join(" | ")
}

/// The exact value of `text`, times `UNIT`. `None` for a spelling that upstreams could read in different ways.
pub fn decimal(text: &str) -> Option<i128> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, "0"));
    let is_digits = |part: &str| (1..=MAX_DECIMALS).contains(&part.len()) && part.bytes().all(|c| c.is_ascii_digit());
    if !is_digits(whole) || !is_digits(fraction) || whole.len() > 1 && whole.starts_with('0') {
        return None;
    }
    let size =
        format!("{whole}{fraction:0<MAX_DECIMALS$}").parse().ok().filter(|size| *size <= MAX_MAGNITUDE * UNIT)?;
    if digits == text { Some(size) } else { (size != 0).then_some(-size) }
}
