//! A certificate's validity period.

use jiff::Timestamp;

#[derive(Clone, Copy)]
pub struct Validity {
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Validity {
    pub fn from_der(certificate: &[u8]) -> Option<Self> {
        let (_, parsed) = x509_parser::parse_x509_certificate(certificate).ok()?;
        // "No expiry" is written as the last second of the year 9999, which is past the last `Timestamp`.
        let [from, until] = [parsed.validity().not_before, parsed.validity().not_after]
            .map(|time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX));
        Some(Self { from, until })
    }

    /// Whether renewal is overdue: less than 30 days are left, and less than a sixth of the validity period.
    pub fn expires_soon(self, now: Timestamp) -> bool {
        let [from, until, now] = [self.from, self.until, now].map(Timestamp::as_second);
        until - now < (30 * 86_400).min((until - from) / 6)
    }

    pub fn error_at(self, now: Timestamp) -> Option<String> {
        if now < self.from {
            return Some(format!("the certificate is not valid before {}", self.from));
        }
        (now > self.until).then(|| format!("the certificate expired at {}", self.until))
    }
}
