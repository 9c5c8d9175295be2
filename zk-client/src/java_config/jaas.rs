//! The grammar of JAAS login files.
//!
//! It is Java's, and also takes slips whose meaning is plain: `#` comments, single quotes, values
//! without quotes, continued lines, and a missing `;` next to a `}`.

use std::collections::BTreeMap;

use winnow::{
    ModalResult, Parser,
    ascii::{Caseless, till_line_ending},
    combinator::{
        alt, cut_err, delimited, eof, not, opt, peek, preceded, repeat, repeat_till, terminated,
    },
    error::{ContextError, ErrMode, StrContext},
    token::{any, none_of, one_of, take_until, take_while},
};

pub(super) struct Section {
    pub(super) name: String,
    pub(super) modules: Vec<Module>,
}

pub(super) struct Module {
    pub(super) class: String,
    pub(super) options: BTreeMap<String, String>,
}

/// It quotes nothing from the file, since any word may be a password.
pub(super) struct SyntaxError {
    pub(super) line: usize,
    pub(super) expected: &'static str,
}

pub(super) fn parse(text: &str) -> Result<Vec<Section>, SyntaxError> {
    let mut file = preceded(blanks, repeat_till(0.., section, eof)).map(|(sections, _)| sections);
    file.parse(text).map_err(|error| {
        let expected = error.inner().context().find_map(|context| match context {
            StrContext::Label(expected) => Some(*expected),
            _ => None,
        });
        let line = text[..error.offset().min(text.trim_end().len())].split('\n').count();
        SyntaxError { line, expected: expected.unwrap_or("the end of the file") }
    })
}

fn section(input: &mut &str) -> ModalResult<Section> {
    let name = expect("the name of a section, such as `Client`", word).parse_next(input)?;
    expect("`{` after the name of a section", symbol('{')).parse_next(input)?;
    let (modules, ()) = repeat_till(0.., module, symbol('}')).parse_next(input)?;
    opt(symbol(';')).parse_next(input)?;
    Ok(Section { name, modules })
}

fn module(input: &mut &str) -> ModalResult<Module> {
    let class = expect("the class of a login module, or `}`", word).parse_next(input)?;
    let flag = ["required", "requisite", "sufficient", "optional"].map(Caseless);
    expect(
        "`required` after the class of a login module (is a `;` too early?)",
        (alt(flag), blanks),
    )
    .parse_next(input)?;
    let end = alt((symbol(';'), peek('}').void()));
    let (options, ()) = repeat_till(0.., option, end).parse_next(input)?;
    Ok(Module { class, options })
}

fn option(input: &mut &str) -> ModalResult<(String, String)> {
    let name = expect("an option, or `;`", word).parse_next(input)?;
    expect("`=` after the name of an option", symbol('=')).parse_next(input)?;
    let value = expect("a value in straight quotes", word).parse_next(input)?;
    Ok((name, value))
}

fn word(input: &mut &str) -> ModalResult<String> {
    let bare = none_of(|c: char| c.is_whitespace() || "{};=,\\\"'“”„‘’".contains(c));
    let bare = repeat(1.., preceded(not(alt(("//", "/*"))), bare));
    terminated(alt((quoted('"'), quoted('\''), preceded(not('#'), bare))), blanks).parse_next(input)
}

fn quoted<'a>(quote: char) -> impl Parser<&'a str, String, ErrMode<ContextError>> {
    let character = alt((preceded('\\', escaped), none_of([quote, '\n'])));
    delimited(quote, repeat(0.., character), expect("the closing quote", quote))
}

/// What follows a backslash, as Java's `StreamTokenizer` reads it.
fn escaped(input: &mut &str) -> ModalResult<char> {
    let octal = alt((
        (one_of('0'..='3'), take_while(0..=2, '0'..='7')).take(),
        take_while(1..=2, '0'..='7'),
    ));
    let octal = octal.try_map(|digits| u8::from_str_radix(digits, 8)).map(char::from);
    let letter = any.map(|letter| match letter {
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0C',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0B',
        other => other,
    });
    alt((octal, letter)).parse_next(input)
}

fn symbol<'a>(symbol: char) -> impl Parser<&'a str, (), ErrMode<ContextError>> {
    (symbol, blanks).void()
}

/// White space and comments.
fn blanks(input: &mut &str) -> ModalResult<()> {
    let blank = alt((
        take_while(1.., |c: char| c.is_whitespace() || c == '\u{FEFF}').void(),
        "\\\n".void(),
        (alt(("//", "#")), till_line_ending).void(),
        ("/*", expect("`*/` to end this comment", take_until(0.., "*/")), "*/").void(),
    ));
    repeat(0.., blank).parse_next(input)
}

fn expect<'a, T>(
    what: &'static str,
    parser: impl Parser<&'a str, T, ErrMode<ContextError>>,
) -> impl Parser<&'a str, T, ErrMode<ContextError>> {
    cut_err(parser).context(StrContext::Label(what))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_java_reads_them() {
        for (typed, value) in [
            (r#""a b;{}=//#/*'""#, "a b;{}=//#/*'"),
            (r#""a\"b\\c\td\101\477\q""#, "a\"b\\c\tdA'7q"),
            (r#""""#, ""),
            ("true// a comment\n", "true"),
            ("plain/* a comment */", "plain"),
            ("'single'", "single"),
            ("/etc/app.keytab # a comment\n", "/etc/app.keytab"),
        ] {
            let sections = parse(&format!("Client {{ a.B required x = {typed}; }};")).ok().unwrap();
            assert_eq!(sections[0].modules[0].options["x"], value);
        }
    }

    #[test]
    fn a_mistake_is_found_on_its_line() {
        for (text, line, expected) in [
            ("Client\n a.B required;", 2, "`{`"),
            ("Client {\n a.B\n x=\"y\"; };", 3, "`required`"),
            ("Client {\n a.B required;\n x=\"y\"; };", 3, "too early"),
            ("Client {\n a.B required\n x=\"y;\n};", 3, "closing quote"),
            ("Client {\n a.B required\n x=“y”;\n};", 3, "straight quotes"),
            ("Client {\n a.B required x=\"y\",\n z=\"y\";\n};", 2, "an option, or `;`"),
            ("Client {\n a.B required;\n", 2, "`}`"),
            ("\n/* Client {\n a.B required; };", 2, "`*/`"),
        ] {
            let error = parse(text).err().unwrap();
            assert!(error.expected.contains(expected), "{text}: {}", error.expected);
            assert_eq!(error.line, line, "{text}");
        }
    }
}
