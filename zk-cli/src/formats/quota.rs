//! A quota, as the servers and an export file store it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Result};

/// Limits on a subtree. Passing a soft one is only logged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quota {
    /// The soft limit on nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// The soft limit on bytes of data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// The hard limit on nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hard_count: Option<u64>,
    /// The hard limit on bytes of data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hard_bytes: Option<u64>,
}

impl Quota {
    /// Whether it has a hard limit.
    pub fn is_hard(&self) -> bool {
        self.hard_count.or(self.hard_bytes).is_some()
    }

    /// Reads the data of one of the nodes below `/zookeeper/quota`, which an error names.
    pub fn parse(node: &str, data: &[u8]) -> Result<Self> {
        let (text, mut quota) = (String::from_utf8_lossy(data), Self::default());
        for pair in text.split([',', ';']).filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            let value: i64 = value.trim_end_matches('=').parse().map_err(|_| {
                Failure::refused(format!("{node:?}: its data is not that of a quota"))
            })?;
            let field = match key {
                "count" => &mut quota.count,
                "bytes" => &mut quota.bytes,
                "countHardLimit" => &mut quota.hard_count,
                "byteHardLimit" => &mut quota.hard_bytes,
                _ => continue,
            };
            *field = value.try_into().ok();
        }
        Ok(quota)
    }
}

/// As the servers store it. The extra `=` makes those before 3.7 ignore the hard limits.
impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [count, bytes, hard_count, hard_bytes] =
            [self.count, self.bytes, self.hard_count, self.hard_bytes]
                .map(|limit| limit.map_or(-1, i128::from));
        write!(f, "count={count},bytes={bytes}")?;
        match self.is_hard() {
            true => write!(f, "=;byteHardLimit={hard_bytes};countHardLimit={hard_count}"),
            false => Ok(()),
        }
    }
}
