//! Named HTML entities for ASCII and Latin-1 characters.

/// The entity names of U+00A0 to U+00FF, in order.
const LATIN_1: &str = "\
    nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg plusmn sup2 sup3 acute \
    micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave Aacute Acirc Atilde Auml Aring \
    AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml ETH Ntilde Ograve Oacute Ocirc Otilde Ouml \
    times Oslash Ugrave Uacute Ucirc Uuml Yacute THORN szlig agrave aacute acirc atilde auml aring aelig ccedil \
    egrave eacute ecirc euml igrave iacute icirc iuml eth ntilde ograve oacute ocirc otilde ouml divide oslash \
    ugrave uacute ucirc uuml yacute thorn yuml";

pub(super) fn named(name: &[u8]) -> Option<char> {
    let byte = match name {
        b"Tab" => b'\t',
        b"NewLine" => b'\n',
        b"excl" => b'!',
        b"QUOT" | b"quot" => b'"',
        b"num" => b'#',
        b"dollar" => b'$',
        b"percnt" => b'%',
        b"AMP" | b"amp" => b'&',
        b"apos" => b'\'',
        b"lpar" => b'(',
        b"rpar" => b')',
        b"ast" | b"midast" => b'*',
        b"plus" => b'+',
        b"comma" => b',',
        b"period" => b'.',
        b"sol" => b'/',
        b"colon" => b':',
        b"semi" => b';',
        b"LT" | b"lt" => b'<',
        b"equals" => b'=',
        b"GT" | b"gt" => b'>',
        b"quest" => b'?',
        b"commat" => b'@',
        b"lbrack" | b"lsqb" => b'[',
        b"bsol" => b'\\',
        b"rbrack" | b"rsqb" => b']',
        b"Hat" => b'^',
        b"UnderBar" | b"lowbar" => b'_',
        b"DiacriticalGrave" | b"grave" => b'`',
        b"lbrace" | b"lcub" => b'{',
        b"VerticalLine" | b"verbar" | b"vert" => b'|',
        b"rbrace" | b"rcub" => b'}',
        _ => 0xa0 + LATIN_1.split(' ').position(|known| known.as_bytes() == name)? as u8,
    };
    Some(byte.into())
}
