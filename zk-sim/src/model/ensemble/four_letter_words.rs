//! The four-letter words. Lines about what is not modelled, such as latency, are left out. The
//! answers have ZooKeeper's format, also for Keeper.

use super::Ensemble;
use crate::model::config::Version;
use crate::model::links::LinkId;
use crate::model::peers::Role;

impl Ensemble {
    pub(super) fn four_letter_word(&self, server: usize, word: &[u8; 4]) -> Option<String> {
        let replica = &self.servers[server];
        let tree = replica.own_tree.as_ref().unwrap_or(&self.tree);
        // ZooKeeper counts the root twice.
        let nodes = tree.iter().len() + 1;
        let connections = || self.links.on_server(server).len();
        let version = match self.config.version {
            Version::V3_5 => "3.5.10-zk-sim",
            Version::V3_8 => "3.8.0-zk-sim",
            Version::V3_9 => "3.9.3-zk-sim",
            Version::Keeper => "v26.2-keeper-zk-sim",
        };
        let mode = match &replica.role {
            Role::Looking if word != b"ruok" && word != b"envi" => {
                let refusal = "This ZooKeeper instance is not currently serving requests\n";
                return word.iter().all(u8::is_ascii_lowercase).then(|| refusal.into());
            }
            _ if self.servers.len() == 1 => "standalone",
            Role::Leader(_) | Role::Abandoned { tracker: Some(_), .. } => "leader",
            _ if server >= self.voters() => "observer",
            _ => "follower",
        };
        // Like ZooKeeper's, the `wch` words leave out child watches; `mntr` counts them.
        let watches = &replica.watches.data;
        let session = |link: &LinkId| format!("{:#x}", self.session_of(*link).unwrap_or(0));

        Some(match word {
            b"ruok" => "imok".into(),
            b"isro" => "rw".into(),
            b"envi" => format!("Environment:\nzookeeper.version={version}\n"),
            b"srvr" | b"stat" => format!(
                "Zookeeper version: {version}\nConnections: {}\nOutstanding: 0\nZxid: {:#x}\n\
                 Mode: {mode}\nNode count: {nodes}\n",
                connections(),
                replica.applied,
            ),
            b"mntr" => format!(
                "zk_version\t{version}\nzk_server_state\t{mode}\nzk_znode_count\t{nodes}\n\
                 zk_watch_count\t{}\nzk_ephemerals_count\t{}\nzk_global_sessions\t{}\n\
                 zk_num_alive_connections\t{}\nzk_outstanding_requests\t0\n",
                replica.watches.entries(),
                self.sessions().map(|session| tree.ephemerals(session).count()).sum::<usize>(),
                self.sessions().len(),
                connections(),
            ),
            b"wchs" => format!(
                "{} connections watching {} paths\nTotal watches:{}\n",
                watches.by_link.len(),
                watches.by_path.len(),
                watches.entries(),
            ),
            b"wchc" => indented_list(watches.by_link.iter().map(|(link, paths)| {
                (session(link), paths.iter().map(|path| path.to_string()).collect())
            })),
            b"wchp" => indented_list(
                (watches.by_path.iter())
                    .map(|(path, links)| (path.to_string(), links.keys().map(session).collect())),
            ),
            _ => return None,
        })
    }
}

fn indented_list(groups: impl Iterator<Item = (String, Vec<String>)>) -> String {
    let lines = groups.flat_map(|(heading, items)| {
        [heading + "\n"].into_iter().chain(items.into_iter().map(|item| format!("\t{item}\n")))
    });
    lines.chain(["\n".into()]).collect()
}
