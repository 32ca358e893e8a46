//! Writes an amount that an API counts in a currency's smallest unit as people do: `5000` and `usd` as `50.00 USD`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::phrase::Phrase;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Money {
    /// The placeholders that stand for amounts in the smallest unit.
    pub amounts: Vec<String>,
    /// The argument or pointer that gives their currency.
    pub currency: String,
    /// For each currency as the API spells it, the digits after its decimal point. APIs differ in these.
    pub decimals: IndexMap<String, u8>,
}

impl Money {
    /// An amount in a currency that is not known stays as it is, since a guess could be out by a hundred times.
    pub fn in_words(&self, amount: &str, currency: Option<&str>) -> Phrase {
        let known = currency.and_then(|currency| {
            let decimals = usize::from(*self.decimals.get(currency)?);
            let digits = format!("{:0width$}", amount.parse::<u64>().ok()?, width = decimals + 1);
            let (whole, fraction) = digits.split_at(digits.len() - decimals);
            let number = format!("{whole}.{fraction}");
            Some(Phrase::default().value(number.trim_end_matches('.')).words(" ").value(&currency.to_uppercase()))
        });
        known.unwrap_or_else(|| {
            let name = currency.map_or_else(|| Phrase::new("its currency"), |name| Phrase::default().value(name));
            Phrase::default().value(amount).words(" (in the smallest unit of ").then(name).words(")")
        })
    }
}
