//! What still reaches the server after the runtime has dropped the driver.

use zk_client::{Cause, CreateMode, State};
use zk_tests::wait_until;

use crate::rig::{ExpectResult, Fixture, cases, state_of};

cases![the_last_handle_closes_a_session_whose_driver_has_gone];

fn the_last_handle_closes_a_session_whose_driver_has_gone(t: &Fixture) {
    let executor = t.new_executor();
    let client = executor.start(t.config()).unwrap();
    client.create_with("/e", "", CreateMode::Ephemeral).ok();
    drop(executor);
    state_of(&client, State::Closed);
    assert_eq!(client.status().cause, Cause::DriverStopped);
    assert!(t.exists("/e"));

    drop(client);
    t.proxy.wait_for_frame(|frame| frame.is_request(zk_tests::opcode::CLOSE_SESSION));
    wait_until("its node to go", || !t.exists("/e"));
}
