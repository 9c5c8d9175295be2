//! A stat as text.

use std::time::{Duration, UNIX_EPOCH};

use zk_tokio::Stat;

use crate::{failure::Result, json, output::Output};

/// The last millisecond that a four-digit year can show.
const LAST_DATE: u64 = 253_402_300_799_999;

pub(super) fn print(out: &mut Output, path: &str, stat: Stat) -> Result {
    if out.json {
        return out.object(json::node(path).stat(stat));
    }
    let fields = [
        ("version", stat.version.to_string()),
        ("cversion", stat.cversion.to_string()),
        ("aversion", stat.aversion.to_string()),
        ("czxid", format!("{:#x}", stat.czxid)),
        ("mzxid", format!("{:#x}", stat.mzxid)),
        ("pzxid", format!("{:#x}", stat.pzxid)),
        ("ctime", date(stat.ctime)),
        ("mtime", date(stat.mtime)),
        ("ephemeral_owner", owner(&stat)),
        ("data_length", stat.data_length.to_string()),
        ("num_children", stat.num_children.to_string()),
    ];
    fields.iter().try_for_each(|(name, value)| out.line(format_args!("{name:<16}{value}")))
}

/// One line of a long listing.
pub(super) fn row(stat: &Stat, name: &str) -> String {
    let Stat { data_length, num_children, version, mtime, .. } = *stat;
    format!(
        "{data_length:>8} {num_children:>8} {version:>7}  {}  {:<18}  {name}",
        date(mtime),
        owner(stat)
    )
}

fn owner(stat: &Stat) -> String {
    stat.ephemeral_owner.map_or("none".into(), |id| id.to_string())
}

pub(crate) fn date(unix_millis: i64) -> String {
    match u64::try_from(unix_millis) {
        Ok(millis @ ..=LAST_DATE) => {
            humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(millis)).to_string()
        }
        _ => unix_millis.to_string(),
    }
}
