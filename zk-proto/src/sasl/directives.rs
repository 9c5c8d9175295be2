//! The `name=value,name="value"` lists that DIGEST-MD5 exchanges (RFC 2831, section 7).

/// A parsed list. Values are bytes, since the list itself says what their encoding is.
pub(super) struct Directives<'a>(Vec<(&'a [u8], Vec<u8>)>);

impl<'a> Directives<'a> {
    pub(super) fn parse(mut rest: &'a [u8]) -> Result<Self, &'static str> {
        let mut list = Vec::new();
        loop {
            take_while(&mut rest, |byte| byte == b',' || byte.is_ascii_whitespace());
            if rest.is_empty() {
                return Ok(Self(list));
            }
            let name = take_while(&mut rest, is_token);
            if name.is_empty() || !skip(&mut rest, b'=') {
                return Err("it is not a list of `name=value`");
            }
            let value = match skip(&mut rest, b'"') {
                true => take_quoted(&mut rest).ok_or("a quote is not closed")?,
                false => take_while(&mut rest, is_token).to_vec(),
            };
            if !skip(&mut rest, b',') && !rest.is_empty() {
                return Err("a comma is missing");
            }
            list.push((name, value));
        }
    }

    /// The values of a directive, in order.
    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        let named = self.0.iter().filter(|(given, _)| given.eq_ignore_ascii_case(name.as_bytes()));
        named.map(|(_, value)| &value[..])
    }

    /// The value of a directive that must not be repeated.
    pub(super) fn single(&self, name: &str) -> Result<Option<&[u8]>, &'static str> {
        let mut values = self.all(name);
        let first = values.next();
        values.next().map_or(Ok(first), |_| Err("a directive is repeated"))
    }
}

/// Appends `,name="value"`.
pub(super) fn append_quoted(out: &mut Vec<u8>, name: &str, value: &[u8]) {
    out.extend(format!(",{name}=\"").bytes());
    for &byte in value {
        if matches!(byte, b'"' | b'\\') {
            out.push(b'\\');
        }
        out.push(byte);
    }
    out.push(b'"');
}

fn is_token(byte: u8) -> bool {
    byte.is_ascii_graphic() && !matches!(byte, b',' | b'=' | b'"')
}

fn take_while<'a>(rest: &mut &'a [u8], wanted: impl Fn(u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|&&byte| wanted(byte)).count());
    taken
}

/// Skips white space, and then `mark` if that is next.
fn skip(rest: &mut &[u8], mark: u8) -> bool {
    *rest = rest.trim_ascii_start();
    rest.strip_prefix(&[mark]).map(|after| *rest = after).is_some()
}

/// Reads up to and including the closing quote.
fn take_quoted(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let mut value = Vec::new();
    loop {
        match *rest.split_off_first()? {
            b'"' => return Some(value),
            b'\\' => value.push(*rest.split_off_first()?),
            byte => value.push(byte),
        }
    }
}
