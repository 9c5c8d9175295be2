//! The servers' plain-text commands, which need no session.

use std::{io, sync::Arc};

use futures_lite::{AsyncReadExt, AsyncWriteExt};
use zk_proto::Host;

use crate::{config::Config, driver::Dialer, runtime::Runtime};

/// As much as the default limit on a reply. `wchp` and `dump` can be long.
const LONGEST_ANSWER: u64 = 128 << 20;

/// Sends a four-letter word, such as `srvr`, to one server, and gives its answer.
///
/// Of `config` it uses the TLS settings and the resolver. It takes the first address of `host` that
/// accepts a connection, and sets no deadline: drop the future to give up. A server answers only the
/// words in its `4lw.commands.whitelist`, by default `srvr` alone, and otherwise says so in words.
pub async fn four_letter_word(
    runtime: impl Runtime,
    config: &Config,
    host: &Host,
    word: &[u8; 4],
) -> io::Result<String> {
    let dialer = Dialer::new(Arc::new(runtime), config);
    let addresses = match host.literal() {
        Some(address) => vec![address],
        None => dialer.resolve(host).await?,
    };
    let mut dialled = Err(io::Error::other("the name has no address"));
    for address in addresses {
        dialled = dialer.connect(host, address).await;
        if dialled.is_ok() {
            break;
        }
    }
    let (mut transport, mut answer) = (dialled?, Vec::new());
    transport.write_all(word).await?;
    transport.flush().await?;
    transport.take(LONGEST_ANSWER).read_to_end(&mut answer).await?;
    Ok(String::from_utf8_lossy(&answer).into_owned())
}
