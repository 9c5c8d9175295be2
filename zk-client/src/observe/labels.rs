//! The fixed sets of words that spans and metrics are labelled with.

use zk_proto::{ErrorKind, Request};

/// The name of the client's method, or of the plainest one that makes this request.
pub(super) fn operation(request: &Request<'_>) -> &'static str {
    match request {
        Request::Create { .. } => "create",
        Request::Delete { .. } => "delete",
        Request::Exists { watch: false, .. } => "exists",
        Request::Exists { watch: true, .. } => "watch_exists",
        Request::GetData { watch: false, .. } => "get_data",
        Request::GetData { watch: true, .. } => "watch_data",
        Request::SetData { .. } => "set_data",
        Request::GetAcl { .. } => "get_acl",
        Request::SetAcl { .. } => "set_acl",
        Request::GetChildren { watch: false, .. } => "get_children",
        Request::GetChildren { watch: true, .. } => "watch_children",
        Request::Sync { .. } => "sync",
        Request::Multi(_) => "multi",
        Request::MultiRead(_) => "multi_read",
        Request::AddWatch { .. } => "add_watch",
        Request::CheckWatches { .. } => "check_watches",
        Request::RemoveWatches { .. } => "remove_watches",
        Request::GetEphemerals { .. } => "get_ephemerals",
        Request::CountDescendants { .. } => "count_descendants",
        Request::WhoAmI => "who_am_i",
        Request::Reconfig { .. } => "reconfig",
        Request::AddAuth(_) => "add_auth",
        _ => "other",
    }
}

/// The variant's name in snake case. All unknown codes are `other`, so that a server cannot add labels.
pub(super) fn error_kind(kind: ErrorKind) -> String {
    let mut label = String::new();
    for letter in format!("{kind:?}").chars().take_while(char::is_ascii_alphabetic) {
        if letter.is_ascii_uppercase() && !label.is_empty() {
            label.push('_');
        }
        label.push(letter.to_ascii_lowercase());
    }
    label
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_labelled_by_its_variant_and_never_by_its_code() {
        assert_eq!(error_kind(ErrorKind::NoChildrenForEphemerals), "no_children_for_ephemerals");
        assert_eq!(error_kind(ErrorKind::Closed), "closed");
        assert_eq!(error_kind(ErrorKind::Other(-4711)), "other");
    }
}
