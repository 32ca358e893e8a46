//! What RFC 5280 requires of a CA's certificate. Strict clients, such as Python 3.13, refuse a chain that lacks it.

use x509_parser::extensions::ParsedExtension;

/// Names the first requirement that the certificate does not meet.
pub(super) fn defect(certificate: &[u8]) -> Option<&'static str> {
    let Ok((_, parsed)) = x509_parser::parse_x509_certificate(certificate) else { return Some("valid encoding") };
    let has =
        |wanted: fn(&ParsedExtension<'_>) -> bool| parsed.extensions().iter().any(|e| wanted(e.parsed_extension()));
    let is_ca = matches!(parsed.basic_constraints(), Ok(Some(found)) if found.critical && found.value.ca);
    let signs = matches!(parsed.key_usage(), Ok(Some(found)) if found.value.key_cert_sign());
    let is_root = parsed.subject() == parsed.issuer();
    let requirements = [
        (is_ca, "critical `basicConstraints` with `CA:TRUE`"),
        (signs, "`keyUsage` with `keyCertSign`"),
        (has(|found| matches!(found, ParsedExtension::SubjectKeyIdentifier(_))), "`subjectKeyIdentifier`"),
        (
            is_root || has(|found| matches!(found, ParsedExtension::AuthorityKeyIdentifier(_))),
            "`authorityKeyIdentifier`",
        ),
        (parsed.subject().iter().next().is_some(), "subject"),
    ];
    requirements.into_iter().find(|(is_met, _)| !is_met).map(|(_, name)| name)
}
