//! ACLs as `scheme:id:perms`.

use zk_proto::{Acl, ErrorKind, Perms};

const BOB: &str = "bob:fyVmFCwVbTJYrznoSu1koqYEYF0=";

#[test]
fn every_scheme_parses_and_prints_back() {
    let read_write = Perms::READ | Perms::WRITE;
    let (texts, list): (Vec<_>, Vec<_>) = [
        ("world:anyone:cdrwa", Acl::anyone(Perms::ALL)),
        (
            "x509:CN=app,OU=a:r,O=Shop\\, Inc.:rw",
            Acl::x509(read_write, "CN=app,OU=a:r,O=Shop\\, Inc."),
        ),
        (&format!("digest:{BOB}:c"), Acl::new(Perms::CREATE, "digest", BOB)),
        ("auth::da", Acl::creator(Perms::DELETE | Perms::ADMIN)),
        ("ip:2001:db8::/32:r", Acl::ip(Perms::READ, "2001:db8::/32")),
        ("sasl:zk/host@EXAMPLE.COM:", Acl::sasl(Perms::NONE, "zk/host@EXAMPLE.COM")),
    ]
    .map(|(text, entry)| {
        assert_eq!(text.parse(), Ok(entry.clone()));
        assert_eq!(entry.to_string(), text);
        (text.to_owned(), entry)
    })
    .into_iter()
    .unzip();
    assert_eq!(Acl::format_list(&list), texts.join(","));
    assert_eq!(Acl::parse_list(&texts.join(",")), Ok(list));
}

#[test]
fn every_set_of_permissions_parses_back() {
    for perms in (0..32).map(Perms::from_bits) {
        assert_eq!(perms.to_string().parse(), Ok(perms));
    }
}

#[test]
fn a_list_means_the_same_however_it_is_typed() {
    let list = [Acl::x509(Perms::ALL, "CN=app,O=Shop"), Acl::anyone(Perms::READ)];
    for text in [
        " x509:CN=app, O=Shop:crwda , world:anyone:R ,",
        "x509:CN=app,O=Shop:cdrwa\r\nworld:anyone:rr\r\n\r\n",
        "\u{feff}x509:CN=app,O=Shop:cdrwa,world : anyone : r",
        // Two files with byte order marks, one after the other.
        "\u{feff}x509:CN=app,O=Shop:cdrwa\n\u{feff}world:anyone:r",
        "X509:CN=app,O=Shop:CDRWA,World:anyone:r",
    ] {
        assert_eq!(Acl::parse_list(text).unwrap(), list, "{text:?}");
    }
}

#[test]
fn a_password_in_an_auth_entry_is_dropped() {
    assert_eq!("auth:bob:hunter2:cdrwa".parse(), Ok(Acl::creator(Perms::ALL)));
}

#[test]
fn a_mistake_is_named_and_not_quoted() {
    for (text, words) in [
        (" , ", "the list is empty"),
        ("hunter2", "entry 0: the form is `scheme:id:perms`"),
        ("world:anyone:r,sasl:hunter2,sasl:amy:r", "entry 1: the form is"),
        ("x509:CN=hunter2,sasl:amy:r", "entry 0: the form is"),
        ("digest:bob:hunter2", "letters out of `cdrwa`"),
        ("digest:bob:hunter2:r", "not a plain password"),
        ("digest:bob:x:r", "the server's mask"),
        ("world:hunter2:r", "the only id of `world`"),
        ("ip:hunter2:r", "an `ip` id"),
        ("x509:CN=app:\nO=hunter2:b:r", "entry 1: the scheme is not one word"),
        ("x509,O=hunter2:b:r", "entry 0: the scheme is not one word"),
        ("sasl:amy:r\n\u{200b}sasl:hunter2:r", "entry 1: the scheme is not one word"),
        ("sasl::r", "the id is empty"),
        ("sasl:hunter2:r sasl:amy:r", "separated by commas"),
        ("sasl:hunter2:r;world:anyone:r", "separated by commas"),
    ] {
        let error = Acl::parse_list(text).unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), ErrorKind::InvalidAcl);
        assert!(message.contains(words) && !message.contains("hunter2"), "{text}: {message}");
    }
}

#[test]
fn a_list_is_not_taken_for_its_first_entry() {
    assert!("sasl:bob:r,sasl:amy:r".parse::<Acl>().unwrap_err().to_string().contains("a list"));
}

#[test]
#[cfg(feature = "digest")]
fn a_digest_id_is_what_a_server_stores() {
    assert_eq!(Acl::digest_id("bob", "secret"), BOB);
}
