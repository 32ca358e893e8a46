//! Statement parameters and result rows, independent of the engine.

use std::borrow::Cow;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum SqlValue<'a> {
    Null,
    Integer(i64),
    Text(Cow<'a, str>),
    Blob(Cow<'a, [u8]>),
}

impl SqlValue<'_> {
    pub fn into_owned(self) -> SqlValue<'static> {
        match self {
            Self::Null => SqlValue::Null,
            Self::Integer(number) => SqlValue::Integer(number),
            Self::Text(text) => SqlValue::Text(text.into_owned().into()),
            Self::Blob(bytes) => SqlValue::Blob(bytes.into_owned().into()),
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Blob(bytes) => bytes.len(),
            _ => size_of::<i64>(),
        }
    }
}

/// Builds a statement's parameter list.
macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$($crate::store::value::SqlValue::from($value)),*]
    };
}
pub(super) use params;

macro_rules! values_from {
    ($($type:ty: $value:ident => $made:expr;)*) => {
        $(impl<'a> From<$type> for SqlValue<'a> {
            fn from($value: $type) -> Self {
                $made
            }
        })*
    };
}

values_from! {
    i64: number => Self::Integer(number);
    bool: flag => Self::Integer(flag.into());
    usize: count => Self::Integer(count.try_into().unwrap_or(i64::MAX));
    &'a str: text => Self::Text(text.into());
    &'a String: text => Self::Text(text.into());
    String: text => Self::Text(text.into());
    &'a [u8]: bytes => Self::Blob(bytes.into());
    &'a Vec<u8>: bytes => Self::Blob(bytes.into());
}

impl<'a, T: Into<SqlValue<'a>>> From<Option<T>> for SqlValue<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

#[derive(Clone, Copy)]
pub(super) struct SqlRow<'a>(pub &'a [SqlValue<'a>]);

impl<'a> SqlRow<'a> {
    pub fn get<T: FromValue<'a>>(self, column: usize) -> Result<T> {
        self.0
            .get(column)
            .and_then(T::from_value)
            .with_context(|| format!("column {column} holds something unexpected"))
    }
}

pub(super) trait FromValue<'a>: Sized {
    fn from_value(value: &'a SqlValue<'a>) -> Option<Self>;
}

macro_rules! read_as {
    ($($type:ty: $pattern:pat => $read:expr;)*) => {
        $(impl<'a> FromValue<'a> for $type {
            fn from_value(value: &'a SqlValue<'a>) -> Option<Self> {
                if let $pattern = value { $read } else { None }
            }
        })*
    };
}

read_as! {
    i64: SqlValue::Integer(number) => Some(*number);
    u32: SqlValue::Integer(number) => (*number).try_into().ok();
    &'a str: SqlValue::Text(text) => Some(text);
    String: SqlValue::Text(text) => Some(text.to_string());
    &'a [u8]: SqlValue::Blob(bytes) => Some(bytes);
    Vec<u8>: SqlValue::Blob(bytes) => Some(bytes.to_vec());
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: &'a SqlValue<'a>) -> Option<Self> {
        if *value == SqlValue::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}

/// Builds a `WHERE` clause from optional conditions, and collects its parameters.
#[derive(Default)]
pub(super) struct Conditions<'a> {
    /// Each condition begins with `AND`.
    pub sql: String,
    pub params: Vec<SqlValue<'a>>,
}

impl<'a> Conditions<'a> {
    /// Adds `condition`, in which `?` stands for `value`, unless that is `None`.
    pub fn and(mut self, condition: &str, value: impl Into<SqlValue<'a>>) -> Self {
        let value = value.into();
        if value != SqlValue::Null {
            let place = self.param(value);
            self.sql += &format!(" AND {}", condition.replace('?', &place));
        }
        self
    }

    /// Adds a parameter for use elsewhere in the statement, and returns its placeholder.
    pub fn param(&mut self, value: impl Into<SqlValue<'a>>) -> String {
        self.params.push(value.into());
        format!("?{}", self.params.len())
    }
}

/// Parses a row whose only column is JSON. A corrupt row is logged and skipped, so that the others stay readable.
pub(super) fn parse_json_row<T: DeserializeOwned>(row: SqlRow) -> Option<T> {
    let body = serde_json::from_str(row.get(0).unwrap_or_default()).ok();
    if body.is_none() {
        tracing::error!(kind = std::any::type_name::<T>(), "a damaged row of the store was left out");
    }
    body
}
