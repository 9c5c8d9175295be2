//! The log of a session's states.

use zk_client::{Client, State};
use zk_tests::adapters::finish;
use zk_tests::{Proxy, Server, wait_until};

use crate::rig::{Rig, on_both_adapters};

#[test]
fn a_lost_connection_names_its_server_and_the_recovery_is_logged() {
    on_both_adapters("outage", |rig| {
        let client = rig.connect();
        let session = format!("session_id={}", client.session_id().unwrap());
        let server = format!("server={}", rig.proxy.addr());
        rig.proxy.cut();
        rig.line_with(&[
            "WARN",
            "state=disconnected",
            "the connection was lost",
            &session,
            &server,
        ]);
        rig.line_with(&["INFO", "state=connected", "was resumed", &session, &server, "outage="]);
        close(rig, &client);
        assert_eq!(levels(rig), ["DEBUG", "WARN", "INFO", "DEBUG"]);
    });
}

#[test]
fn an_outage_that_ends_in_a_new_session_has_one_recovery() {
    on_both_adapters("renewal", |rig| {
        rig.proxy.record();
        let client = rig.adapter.connect(rig.config().renew_session(true));
        rig.proxy.sever_and_end_session(Server::shared());
        rig.proxy.heal();
        rig.line_with(&["WARN", "state=expired"]);
        rig.line_with(&["INFO", "state=connected", "a new session was established"]);
        close(rig, &client);
        assert_eq!(levels(rig), ["DEBUG", "WARN", "WARN", "DEBUG", "INFO", "DEBUG"]);
    });
}

#[test]
fn a_planned_move_is_neither_an_outage_nor_a_recovery() {
    on_both_adapters("move", |rig| {
        let (client, next) = (rig.connect(), Proxy::new(Server::shared().addr()));
        client.set_servers(&next.hosts()).unwrap();
        wait_until("the move", || client.status().server == Some(next.addr()));
        close(rig, &client);
        assert_eq!(levels(rig), ["DEBUG"; 4]);
    });
}

#[test]
fn states_display_as_the_words_of_the_log_and_the_labels() {
    use State::*;
    let states = [Connecting, Connected, ReadOnly, Disconnected, Expired, AuthFailed, Closed];
    let words = states.map(|state| state.to_string());
    assert_eq!(
        words.join(" "),
        "connecting connected read-only disconnected expired auth-failed closed"
    );
    on_both_adapters("words", |rig| {
        let _client = rig.connect();
        for word in &words {
            rig.shows(&[(&format!("state state={word}"), u32::from(word == "connected"))]);
        }
    });
}

fn close(rig: &Rig, client: &Client) {
    finish(client.close()).unwrap();
    rig.line_with(&["state=closed"]);
}

fn levels(rig: &Rig) -> Vec<String> {
    rig.lines().iter().filter_map(|line| Some(line.split_whitespace().next()?.into())).collect()
}
