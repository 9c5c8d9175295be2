//! The ACL helpers mean to a server what they say.

use zk_smol::{Acl, CreateMode, Credential, DigestMd5, ErrorKind, Perms};
use zk_tests::Feature;

use crate::rig::*;

cases![
    each_scheme_admits_its_holder_and_nobody_else,
    what_the_server_makes_of_creator_all_prints_and_parses_back: Tls,
];

fn each_scheme_admits_its_holder_and_nobody_else() {
    for (adapter, server) in each(&SECURED) {
        let (root, plain) = (server.subtree("schemes"), || config(server.addr()));
        let stranger = adapter.connect(plain().auth(Credential::digest("amy", "wrong")));
        let mut holders = vec![
            (
                Acl::digest(Perms::READ, "amy", "a:b"),
                plain().auth(Credential::digest("amy", "a:b")),
            ),
            (Acl::sasl(Perms::READ, "bob"), plain().sasl(DigestMd5::new("bob", PASSWORD))),
        ];
        if Feature::Tls.is_available() {
            let holder = config(server.secure_addr()).tls(tls_as(&CLIENT));
            holders.push(("x509:CN=app, O=Shop:r".parse().unwrap(), holder));
        }
        for (entry, holder) in holders {
            let path = format!("{root}/{}", entry.scheme);
            let acl = [entry, Acl::ip(Perms::ALL, "192.0.2.1")];
            finish(stranger.create_with(&path, "kept", CreateMode::Persistent.with_acl(&acl)))
                .unwrap();
            let holder = adapter.connect(holder);
            assert_eq!(finish(holder.get_data(&path)).unwrap().data, "kept");
            assert_eq!(finish(holder.set_data(&path, "")).unwrap_err().kind(), ErrorKind::NoAuth);
            assert_eq!(finish(stranger.get_data(&path)).unwrap_err().kind(), ErrorKind::NoAuth);
        }
    }
}

fn what_the_server_makes_of_creator_all_prints_and_parses_back() {
    for (adapter, server) in each(&SECURED) {
        let config = config(server.secure_addr()).tls(tls_as(&CLIENT));
        let config =
            config.sasl(DigestMd5::new("bob", PASSWORD)).auth(Credential::digest("amy", "pw"));
        let (client, path) = (adapter.connect(config), server.subtree("creator"));
        finish(client.set_acl(&path, Acl::CREATOR_ALL)).unwrap();
        let (mut acl, _) = finish(client.get_acl(&path)).unwrap();
        acl.sort_by_key(ToString::to_string);

        let text = Acl::format_list(&acl);
        let amy = Acl::digest_id("amy", "pw");
        assert_eq!(text, format!("digest:{amy}:cdrwa,sasl:bob:cdrwa,x509:CN=app,O=Shop:cdrwa"));
        assert_eq!(Acl::parse_list(&text).unwrap(), acl);
    }
}
