//! What goes into a statement and comes out of it, whichever the engine.

use std::borrow::Cow;

use anyhow::{Context, Result};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value<'a> {
    Null,
    Integer(i64),
    Text(Cow<'a, str>),
    Blob(Cow<'a, [u8]>),
}

impl Value<'_> {
    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Integer(number) => Value::Integer(number),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Blob(bytes) => Value::Blob(bytes.into_owned().into()),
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

/// A statement's parameters.
macro_rules! params {
    ($($value:expr),* $(,)?) => {
        &[$($crate::store::value::Value::from($value)),*]
    };
}
pub(super) use params;

macro_rules! values_from {
    ($($type:ty: $value:ident => $made:expr;)*) => {
        $(impl<'a> From<$type> for Value<'a> {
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

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a>(pub &'a [Value<'a>]);

impl<'a> Row<'a> {
    pub fn get<T: FromValue<'a>>(self, column: usize) -> Result<T> {
        self.0
            .get(column)
            .and_then(T::from_value)
            .with_context(|| format!("column {column} holds something unexpected"))
    }
}

pub(super) trait FromValue<'a>: Sized {
    fn from_value(value: &'a Value<'a>) -> Option<Self>;
}

macro_rules! read_as {
    ($($type:ty: $pattern:pat => $read:expr;)*) => {
        $(impl<'a> FromValue<'a> for $type {
            fn from_value(value: &'a Value<'a>) -> Option<Self> {
                if let $pattern = value { $read } else { None }
            }
        })*
    };
}

read_as! {
    i64: Value::Integer(number) => Some(*number);
    u32: Value::Integer(number) => (*number).try_into().ok();
    &'a str: Value::Text(text) => Some(text);
    String: Value::Text(text) => Some(text.to_string());
    &'a [u8]: Value::Blob(bytes) => Some(bytes);
    Vec<u8>: Value::Blob(bytes) => Some(bytes.to_vec());
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: &'a Value<'a>) -> Option<Self> {
        if *value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}

/// A statement's conditions, of which some may be left out, and its parameters.
#[derive(Default)]
pub(super) struct Conditions<'a> {
    /// Each begins with `AND`.
    pub sql: String,
    pub params: Vec<Value<'a>>,
}

impl<'a> Conditions<'a> {
    /// Adds `condition`, in which `?` stands for `value`, unless that is `None`.
    pub fn and(mut self, condition: &str, value: impl Into<Value<'a>>) -> Self {
        let value = value.into();
        if value != Value::Null {
            let place = self.param(value);
            self.sql += &format!(" AND {}", condition.replace('?', &place));
        }
        self
    }

    /// Adds a parameter for elsewhere in the statement, and gives what stands for it.
    pub fn param(&mut self, value: impl Into<Value<'a>>) -> String {
        self.params.push(value.into());
        format!("?{}", self.params.len())
    }
}
