//! The whole programs among the recipes' examples.

use std::process::Output;
use std::sync::LazyLock;

use zk_smol::{Acl, Client, Config, CreateMode, Credential, ErrorKind, Perms, Wait};
use zk_tests::{
    Authority, Certificate, Fault, Peer, Proxy, SUPER_USER, Server, Setup, opcode, run_tool,
    wait_for, wait_until,
};

use crate::{IN_MEMORY, assert_has, example_command};

static CA: LazyLock<Authority> = LazyLock::new(|| Authority::new("test-ca"));
static SERVER: LazyLock<Server> =
    LazyLock::new(|| Server::start_with(&Setup::default().tls(&certificate("/CN=server"), &CA)));

#[test]
fn the_service_plays_an_expiry_in_memory() {
    let output = run_tool(&mut example_command("zk-recipes", "service"));
    let (before, after) = output.split_once("expiring").expect(&output);
    assert_has(before, &[IN_MEMORY, "session 1 is Connected", r#"runs "hello""#]);
    assert_has(after, &["session 1 is Expired", "session 2 is Connected", r#"runs "bonjour""#]);
}

#[test]
fn the_service_comes_back_from_an_expiry_with_the_latest_configuration() {
    let (operator, root) = operator_of("service");
    let mut service = Program::start("service", "one", &root);
    let owner_once_it_runs = |greeting: &str| {
        wait_for(greeting, || {
            let node = operator.get_data("/greeter/instances/one").wait().ok()?;
            node.stat.ephemeral_owner.filter(|_| node.data == greeting)
        })
    };
    let first = owner_once_it_runs("hello");
    operator.create("/greeter/config", "hola").wait().unwrap();
    assert_eq!(owner_once_it_runs("hola"), first);

    service.proxy.sever_and_end_session(&SERVER);
    assert_eq!(operator.exists("/greeter/instances/one").wait().unwrap(), None);
    operator.set_data("/greeter/config", "bonjour").wait().unwrap();
    service.proxy.heal();
    assert_ne!(owner_once_it_runs("bonjour"), first);

    service.interrupt();
    assert_eq!(operator.exists("/greeter/instances/one").wait().unwrap(), None);
}

#[test]
fn the_job_runner_plays_a_takeover_in_memory() {
    let output = run_tool(&mut example_command("zk-recipes", "job_runner"));
    let (before, after) = output.split_once("expiring").expect(&output);
    assert_has(before, &[IN_MEMORY, "ada: leading", "ada: issued invoice 1"]);
    assert_has(
        after,
        &["ada: stopped", "bob: issued", "a late write is refused", "no longer held"],
    );
    assert!(!before.contains("bob: leading"), "{output}");
}

#[test]
fn job_runners_issue_no_invoice_twice_through_a_lost_reply_and_a_pause() {
    let (operator, root) = operator_of("billing");
    let ledger = || operator.get_data("/billing/ledger").wait().unwrap();
    let mut ada = Program::start("job_runner", "ada", &root);
    ada.read_up_to("issued invoice");
    let mut bob = Program::start("job_runner", "bob", &root);
    wait_until("two candidates", || {
        operator.get_children("/billing/runners").wait().unwrap().len() == 2
    });

    ada.proxy.on(|frame| frame.is_reply(opcode::MULTI), Fault::CutBefore).wait();
    ada.read_up_to("stopped");
    ada.read_up_to("issued invoice");

    ada.peer.process().signal("STOP");
    ada.proxy.sever_and_end_session(&SERVER);
    bob.read_up_to("issued invoice");
    ada.proxy.heal();
    ada.peer.process().signal("CONT");
    ada.read_up_to("stopped");
    assert_eq!(ledger().data, "bob");

    bob.interrupt();
    ada.read_up_to("issued invoice");
    ada.interrupt();
    let mut issued = [ada.invoices(), bob.invoices()].concat();
    issued.sort_unstable();
    assert!(issued.is_sorted_by(|a, b| a < b), "{issued:?}");
    assert!(issued.last() <= Some(&ledger().stat.version) && ledger().data == "ada");
}

#[test]
fn a_tenant_is_provisioned_over_tls_and_removed_by_its_creator_alone() {
    let (operator, root) = operator_of("provision");
    let (admin, tenant) = (certificate("/CN=admin"), certificate("/O=Acme/CN=app"));
    let provision = |user: &Certificate, arguments: &[&str]| {
        let mut command = example_command("zk-recipes", "provision");
        command.env("ZK_HOSTS", format!("{}{root}", SERVER.secure_addr()));
        command.env("ZK_TLS_CA", CA.file()).env("ZK_TLS_CERT", &user.file);
        command.env("ZK_TLS_KEY", &user.key).args(arguments).output().unwrap()
    };
    let create = ["create", "acme", "CN=app,O=Acme"];
    assert_says(provision(&admin, &create), true, "created /tenants/acme");
    let acl_of = |path| Acl::format_list(&operator.get_acl(path).wait().unwrap().0);
    assert_eq!(acl_of("/tenants"), "x509:CN=admin:cdrwa");
    assert_eq!(acl_of("/tenants/acme"), "x509:CN=admin:cdrwa,x509:CN=app,O=Acme:r");
    assert_eq!(acl_of("/tenants/acme/config"), acl_of("/tenants/acme"));
    assert_eq!(acl_of("/tenants/acme/data"), "x509:CN=admin:cdrwa,x509:CN=app,O=Acme:cdrw");

    let (exists, no_auth) = (ErrorKind::NodeExists.to_string(), ErrorKind::NoAuth.to_string());
    assert_says(provision(&admin, &create), false, &exists);
    assert_says(provision(&tenant, &["remove", "acme"]), false, &no_auth);
    assert_says(provision(&admin, &["remove", "acme/data"]), false, "not a tenant's name");
    assert_says(provision(&admin, &["remove"]), false, "usage");

    let orders = "/tenants/acme/data/orders";
    let private = [Acl::x509(Perms::ALL, create[2])];
    operator.create_with(orders, "", CreateMode::Persistent.with_acl(&private)).wait().unwrap();
    operator.create(&format!("{orders}/1"), "").wait().unwrap();
    assert_says(provision(&admin, &["remove", "acme"]), false, &no_auth);

    operator.set_acl(orders, Acl::OPEN).wait().unwrap();
    assert_says(provision(&admin, &["remove", "acme"]), true, "nodes of /tenants/acme");
    assert!(operator.get_children("/tenants").wait().unwrap().is_empty());
}

/// An example that runs until it is interrupted, behind a proxy of its own.
struct Program {
    peer: Peer,
    proxy: Proxy,
    lines: Vec<String>,
}

impl Program {
    fn start(example: &str, name: &str, root: &str) -> Self {
        let proxy = Proxy::new(SERVER.addr());
        proxy.record();
        let mut command = example_command("zk-recipes", example);
        let peer = Peer::spawn(command.arg(name).env("ZK_HOSTS", proxy.hosts() + root));
        Self { peer, proxy, lines: Vec::new() }
    }

    fn read_up_to(&mut self, text: &str) {
        self.lines.push(self.peer.receive());
        while !self.lines.last().unwrap().contains(text) {
            self.lines.push(self.peer.receive());
        }
    }

    fn interrupt(&mut self) {
        self.peer.process().signal("INT");
        assert!(self.peer.finish().success(), "{}", self.peer.stderr());
        self.lines.extend(self.peer.receive_rest());
    }

    fn invoices(&self) -> Vec<i32> {
        let numbers = self.lines.iter().filter_map(|line| line.split_once("issued invoice "));
        numbers.map(|(_, number)| number.parse().unwrap()).collect()
    }
}

/// A super user's client in a subtree of its own, and that subtree's path.
fn operator_of(label: &str) -> (Client, String) {
    let root = SERVER.subtree(label);
    let config = Config::new(SERVER.hosts() + &root).auth(Credential::new("digest", SUPER_USER));
    (zk_smol::connect(config).wait().unwrap(), root)
}

fn certificate(subject: &str) -> Certificate {
    CA.issue(subject, Certificate::LOOPBACK)
}

#[track_caller]
fn assert_says(output: Output, succeeds: bool, text: &str) {
    assert_eq!(output.status.success(), succeeds, "{output:?}");
    let said = if succeeds { &output.stdout } else { &output.stderr };
    assert_has(&String::from_utf8_lossy(said), &[text]);
}
