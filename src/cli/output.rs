//! Writes to standard output. Unlike `println!`, these functions return an error on a closed pipe and do not panic.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

pub use crate::model::text::pluralize;
use crate::model::text::visible;

pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

pub fn json(value: &impl Serialize) -> io::Result<()> {
    line(serde_json::to_string_pretty(value)?)
}

/// Prints aligned columns, with control characters escaped.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> io::Result<()> {
    let rows: Vec<_> = [header.map(String::from)]
        .into_iter()
        .chain(rows.into_iter().map(|row| row.map(|cell| visible(&cell))))
        .collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for row in rows {
        let cells: Vec<String> =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}", width = width.min(200))).collect();
        line(cells.join("  ").trim_end())?;
    }
    Ok(())
}

pub fn or_dash(value: &Option<String>) -> String {
    value.as_deref().unwrap_or("-").into()
}
