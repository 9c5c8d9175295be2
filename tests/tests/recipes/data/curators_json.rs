//! Instances in unusual forms, which Curator and we must read alike.

use zk_recipes::{Discovery, Instance, RawJson};
use zk_smol::ErrorKind;

use crate::{
    foreign::curator,
    site::{Done, Site},
};

#[test]
fn what_curator_reads_we_read_with_the_same_meaning() {
    let site = Site::new();
    site.plant(&["/search", "/search/a"]);
    let forms: [(&str, &[&str]); 7] = [
        ("port", &[r#""80""#, r#"" 80 ""#, r#""+80""#, r#""""#, r#""null""#, "80.7", "8e1"]),
        ("enabled", &["null", "0", "2", r#""True""#, r#"" false ""#, r#""""#, r#""null""#]),
        ("registrationTimeUTC", &["null", r#""12""#, "12.5", r#""""#]),
        ("serviceType", &["1", r#""3""#, r#"" STATIC ""#]),
        ("id", &["5", "true", r#""b","id":"c""#]),
        ("address", &["1.5", "null", r#""host"} and so on {"#]),
        (
            "uriSpec",
            &[r#""{id}:{port}""#, r#"{"parts":[{"value":"id","variable":1},{"value":5}]}"#],
        ),
    ];
    for (field, value) in
        forms.iter().flat_map(|(field, all)| all.iter().map(move |it| (field, it)))
    {
        let json = format!(r#"{{"name":"search","id":"a","port":1,"{field}":{value}}}"#);
        site.client.set_data(&site.below("/search/a"), &json).done().unwrap();
        let roster = Discovery::new(&site.client, &site.path).instances("search").done().unwrap();
        let it = roster.members.get("a").unwrap_or_else(|| panic!("{json}: {:?}", roster.skipped));
        let ours = [
            it.id.clone(),
            it.address.clone().unwrap_or("null".into()),
            it.port.map_or("null".into(), |port| port.to_string()),
            it.registration_time.to_string(),
            serde_json::to_value(it.service_type).unwrap().as_str().unwrap().into(),
            it.enabled.to_string(),
            it.uri().unwrap_or_default(),
        ];
        assert_eq!(
            ours.join("|"),
            curator("instance", &site.path).ask("fields", "search"),
            "{json}"
        );
    }
}

#[test]
fn no_payload_that_we_write_makes_curator_fail() {
    let site = Site::new();
    let discovery = Discovery::new(&site.client, &site.path);
    let register = |payload: &str| {
        let mut instance = Instance::new("search", "a");
        instance.payload = Some(payload.parse().unwrap());
        discovery.register(&instance)
    };
    for (payload, in_java) in [
        ("[1,2]", "[1, 2]"),
        ("[]", "[]"),
        (r#"["db.example.com",5432]"#, "[db.example.com, 5432]"),
        (r#"["java.util.ArrayList",["x"]]"#, "[x]"),
        (r#"["java.lang.Long",5]"#, "5"),
        (r#"{"a":[1],"b":{"@class":"x"}}"#, "{a=[1], b={@class=x}}"),
    ] {
        let registration = register(payload).unwrap();
        registration.registered().done().unwrap();
        let found = curator("instance", &site.path).ask("instances", "");
        assert!(found.ends_with(&format!("true {in_java}]")), "{payload}: {found}");
        registration.close().done().unwrap();
    }
    for payload in [r#"{"@class":"gold tier"}"#, r#"{"@class":5}"#] {
        assert_eq!(register(payload).unwrap_err().client_kind(), Some(ErrorKind::BadArguments));
    }

    let names = ["com.acme.Orders", "com.acme.Billing"];
    let mut instance = Instance::new("search", "a");
    instance.payload = Some(RawJson::new(&names).unwrap());
    let registration = discovery.register(&instance).unwrap();
    registration.registered().done().unwrap();
    assert!(curator("instance", &site.path).ask("instances", "").contains(&names.join(", ")));
    let roster = discovery.instances("search").done().unwrap();
    let payload = roster.members["a"].payload.as_ref().unwrap();
    assert_eq!(payload.to_value::<Vec<String>>().unwrap(), names);
}

#[test]
fn a_service_name_may_have_slashes() {
    let site = Site::new();
    let discovery = Discovery::new(&site.client, &site.path);
    let registration = discovery.register(&Instance::new("shop/billing", "a")).unwrap();
    registration.registered().done().unwrap();
    for name in ["shop/billing", "/shop/billing/"] {
        assert!(curator("instance", &site.path).ask("fields", name).starts_with("a|"));
        assert!(discovery.instances(name).done().unwrap().members.keys().eq(["a"]));
    }
    for name in ["", "/", "shop/../billing"] {
        let error = discovery.instances(name).done().unwrap_err();
        assert_eq!(error.client_kind(), Some(ErrorKind::InvalidPath), "{name}");
    }
}
