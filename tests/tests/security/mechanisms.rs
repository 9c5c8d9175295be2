//! Mechanisms of the user's own.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, Once};

use zk_smol::sasl::{Exchange, Failure, Mechanism, Step};
use zk_smol::{DigestMd5, ErrorKind, FirstConnect};
use zk_tests::Feature;

use crate::rig::*;

cases![
    a_mechanism_that_blocks_does_not_hold_up_the_drivers_thread,
    credentials_that_are_unavailable_once_are_asked_for_again,
    an_unconfirmed_login_is_checked_with_the_server,
];

fn a_mechanism_that_blocks_does_not_hold_up_the_drivers_thread() {
    for adapter in ADAPTERS {
        let gate = Arc::new(Barrier::new(2));
        // An old server costs a second handshake, and so a second login.
        let (its_gate, first_login) = (gate.clone(), Once::new());
        let blocking = Hooked(move || {
            first_login.call_once(|| _ = [its_gate.wait(), its_gate.wait()]);
            Ok(())
        });
        let blocked = adapter.start(config(SECURED[0].addr()).sasl(blocking)).unwrap();
        gate.wait();
        let bystander = adapter.try_connect(config(SECURED[0].addr()));
        gate.wait();
        bystander.unwrap();
        assert_eq!(known_as(&blocked, "sasl"), ["bob"]);
    }
}

fn credentials_that_are_unavailable_once_are_asked_for_again() {
    for adapter in ADAPTERS {
        let asked = AtomicBool::new(false);
        let flaky = Hooked(move || match asked.swap(true, Ordering::Relaxed) {
            false => Err(Failure::Unavailable("the vault is sealed".into())),
            true => Ok(()),
        });
        let config = config(SASL_ONLY[0].addr()).first_connect(FirstConnect::Forever);
        assert_eq!(known_as(&adapter.connect(config.sasl(flaky)), "sasl"), ["bob"]);
    }
}

fn an_unconfirmed_login_is_checked_with_the_server() {
    for server in &*LAX {
        let config = config(server.addr()).sasl(Gibberish);
        let words = match Feature::WhoAmI.is_available() {
            true => "without accepting the client",
            false => "cannot confirm this SASL login",
        };
        assert_fails(&config, ErrorKind::AuthFailed, words);
    }
}

/// Logs in as bob, after running its hook.
struct Hooked<F>(F);

impl<F: Fn() -> Result<(), Failure> + Send + Sync> Mechanism for Hooked<F> {
    fn start(&self, host: &str, entropy: u128) -> Result<(Box<dyn Exchange>, Vec<u8>), Failure> {
        self.0()?;
        DigestMd5::new("bob", PASSWORD).start(host, entropy)
    }
}

impl<F> std::fmt::Debug for Hooked<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Hooked")
    }
}

/// Sends nonsense until it gets a null token, which it cannot tell from success.
#[derive(Debug)]
struct Gibberish;

impl Mechanism for Gibberish {
    fn start(&self, _: &str, _: u128) -> Result<(Box<dyn Exchange>, Vec<u8>), Failure> {
        Ok((Box::new(Self), Vec::new()))
    }
}

impl Exchange for Gibberish {
    fn step(&mut self, challenge: Option<&[u8]>) -> Result<Step, Failure> {
        Ok(challenge.map_or(Step::Unconfirmed, |_| Step::Send(b"nonsense=1".into())))
    }
}
