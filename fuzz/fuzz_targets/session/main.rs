//! Any calls and any bytes, in any order, into a live session. `ledger` has what must hold.
//!
//! The input is the settings, and then one step after another. Besides raw bytes there are steps
//! that answer as a server would, or the session would rarely get past its handshake.

#![no_main]

mod ledger;
mod network;
mod requests;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use ledger::Ledger;
use libfuzzer_sys::arbitrary::{Result, Unstructured};
use network::Network;
use zk_proto::{
    Config, Credential, FirstConnect, SavedSession, ServerVersion, Session, SessionId, Token,
    sasl::{Exchange, Failure, Mechanism, Step},
};

const REQUEST_LIMIT: usize = 160;
const DEADLINE: Duration = Duration::from_secs(5);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let input = &mut Unstructured::new(input);
    let Ok(config) = config(input) else { return };
    let mut now = Instant::now();
    let mut session = Session::new(config, 0, now).unwrap();
    let (mut ledger, mut network) = (Ledger::default(), Network::default());

    let mut step = |input: &mut Unstructured<'_>| -> Result<()> {
        take_events(&mut session, &mut ledger, &mut network);
        match input.int_in_range(0..=31_u8)? {
            0..=5 => requests::submit(None, input, &mut session, &mut ledger)?,
            6 => requests::submit(Some(now + DEADLINE), input, &mut session, &mut ledger)?,
            7 => {
                let token = Token(input.arbitrary::<u8>()?.into());
                session.withdraw(token);
                ledger.may_end_early(token);
            }
            8 => {
                let token = Token(input.arbitrary::<u8>()?.into());
                session.unwatch(token);
                ledger.unwatched(token);
            }
            9..=11 => network.transmit(now, &mut session, &mut ledger),
            12..=18 => network.behave(now, input, &mut session, &mut ledger)?,
            19..=21 => network.notify(now, input, &mut session)?,
            22..=26 => network.misbehave(now, input, &mut session)?,
            27 => now += Duration::from_millis(input.arbitrary::<u16>()?.into()),
            28 | 29 => {
                now = session.poll_timeout().map_or(now, |due| due.max(now));
                session.handle_timeout(now);
                assert!(session.poll_timeout().is_none_or(|due| due > now), "a timer spins");
            }
            _ => command(now, input, &mut session)?,
        }
        Ok(())
    };
    while !input.is_empty() && step(input).is_ok() {}

    session.abort();
    take_events(&mut session, &mut ledger, &mut network);
    ledger.check_all_ended(&session);
});

fn take_events(session: &mut Session, ledger: &mut Ledger, network: &mut Network) {
    while let Some(action) = session.poll_action() {
        ledger.check_action(&action);
        network.follow(action);
    }
    while let Some(event) = session.poll_event() {
        ledger.record(&event);
    }
    ledger.check_counts(session);
}

fn config(input: &mut Unstructured<'_>) -> Result<Config> {
    let bits: u16 = input.arbitrary()?;
    let on = |bit: u8| bits >> bit & 1 == 1;
    let mut config = Config::new(if on(0) { "192.0.2.1,zk/a" } else { "192.0.2.1,zk" });
    config.renew_session = on(1);
    config.allow_read_only = on(2);
    config.coalesce_reads = on(3);
    config.credentials.extend(on(4).then(|| Credential::digest("user", "password")));
    config.sasl = on(5).then(|| Arc::new(Parrot) as _);
    config.resume = on(6).then(|| SavedSession {
        id: SessionId(1),
        password: vec![],
        last_zxid: 9,
        timeout: config.session_timeout,
    });
    config.first_connect = if on(7) { FirstConnect::OnePass } else { config.first_connect };
    config.server_version = if on(8) { ServerVersion::V3_4 } else { ServerVersion::Detect };
    config.limits.reply_frame = if on(9) { 128 } else { 1024 };
    config.follow_config = on(10);
    config.limits.request_frame = REQUEST_LIMIT;
    config.limits.outstanding_requests = 32;
    Ok(config)
}

fn command(now: Instant, input: &mut Unstructured<'_>, session: &mut Session) -> Result<()> {
    let hosts = ["192.0.2.1", "192.0.2.2", "zk"].map(|host| host.parse().unwrap());
    match input.int_in_range(0..=7_u8)? {
        0 => session.close(now),
        1 => session.detach(now),
        2 => session.report_notifications(input.arbitrary()?),
        3 => session.handle_writable(now, input.choose(&hosts)?),
        4 => _ = session.set_servers(now, &hosts[input.int_in_range(0..=3)?..]),
        5 => session.want_lease(input.arbitrary()?),
        _ => session.handle_timeout(now),
    }
    Ok(())
}

/// A mechanism that does what the first byte of the challenge says.
#[derive(Debug)]
struct Parrot;

impl Mechanism for Parrot {
    fn start(&self, _: &str, _: u128) -> Result<(Box<dyn Exchange>, Vec<u8>), Failure> {
        Ok((Box::new(Self), Vec::new()))
    }
}

impl Exchange for Parrot {
    fn step(&mut self, challenge: Option<&[u8]>) -> Result<Step, Failure> {
        match challenge {
            None => Ok(Step::Unconfirmed),
            Some([]) => Ok(Step::Authenticated),
            Some([0, ..]) => Err(Failure::Unavailable(String::new())),
            Some([1, ..]) => Err(Failure::Rejected(String::new())),
            Some(_) => Ok(Step::Send(Vec::new())),
        }
    }
}
