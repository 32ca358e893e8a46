//! Converts values to and from PostgreSQL's types.

use std::borrow::Cow;
use std::error::Error;

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::store::value::SqlValue;

type Converted<T> = Result<T, Box<dyn Error + Sync + Send>>;

/// Escapes NUL, which PostgreSQL's text cannot hold. A NUL in a token's claims must not stop records being written.
const ESCAPE: char = '\u{1}';

impl ToSql for SqlValue<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Converted<IsNull> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) => number.to_sql_checked(kind, out),
            Self::Text(text) if text.contains(['\0', ESCAPE]) => {
                text.replace(ESCAPE, "\u{1}1").replace('\0', "\u{1}0").to_sql_checked(kind, out)
            }
            Self::Text(text) => text.to_sql_checked(kind, out),
            Self::Blob(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for SqlValue<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Converted<Self> {
        Ok(match *kind {
            Type::INT8 => Self::Integer(i64::from_sql(kind, raw)?),
            Type::BYTEA => Self::Blob(raw.into()),
            _ => Self::Text(match str::from_utf8(raw)? {
                text if text.contains(ESCAPE) => text.replace("\u{1}0", "\0").replace("\u{1}1", "\u{1}").into(),
                text => Cow::Borrowed(text),
            }),
        })
    }

    fn from_sql_null(_: &Type) -> Converted<Self> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::BYTEA | Type::TEXT)
    }
}
