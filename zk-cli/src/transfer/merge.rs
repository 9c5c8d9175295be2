//! The one way from a source into a destination: check, plan, and then apply or print.

use std::collections::BTreeSet;

use serde_json::json;
use zk_recipes::Retry;
use zk_tokio::{Acl, ErrorKind};

use super::{
    acls::{Acls, Support},
    apply::apply,
    directory::Directory,
    entry::Kind,
    exclude::Exclude,
    identity,
    options::{Merge, Restore},
    plan::{Plan, Rules, Step, Tally, plan},
    source::Source,
    spool::Spool,
    tree::Tree,
};
use crate::{
    bulk::is_transient,
    context::Context,
    failure::{Exit, Failure, Result},
    json,
    output::{Output, nodes, note},
    path, quota,
};

/// How often to plan afresh after a lost connection, or a race with another writer.
const ATTEMPTS: u32 = 10;
/// What a request to set data holds besides its path and data.
const SET_DATA_OVERHEAD: usize = 20;

impl Merge {
    pub(super) async fn to_tree(
        &self,
        cx: &mut Context,
        source: &mut Source,
        tree: &mut Tree,
        restore: &Restore,
        exclude: &Exclude,
    ) -> Result<Tally> {
        self.preserve_root(tree.root == "/")?;
        let mut has_identity = check_source(cx, source, tree, self, restore).await?;
        let mut plan = self.plan_for(source, tree, restore, exclude).await;
        let has_met_closed_nodes = match &plan {
            Ok(plan) => plan.tally.unverified > 0,
            Err(failure) => failure.exit == Exit::NotAuthorised,
        };
        // They may be those that an earlier run without credentials has left unfinished.
        if has_met_closed_nodes
            && !has_identity
            && let Some(password) = identity::saved_password()
        {
            identity::log_in(cx, tree, &password).await?;
            has_identity = true;
            plan = self.plan_for(source, tree, restore, exclude).await;
        }
        let mut plan = plan?;
        let tally = plan.tally;
        check_quotas(source, tree, &mut plan)?;
        let mut ancestors = tree.ancestors().await?;
        if restore.acls == Acls::None {
            ancestors.acl = Some(Acl::OPEN.to_vec());
        }
        ancestors.check()?;
        if self.dry_run {
            print_steps(&mut cx.out, &tree.root, &mut plan.steps)?;
        }
        check_cost(&plan, restore)?;
        if self.dry_run {
            return Ok(tally);
        }
        if plan.needs_identity && !has_identity {
            identity::log_in(cx, tree, &identity::password()?).await?;
        }
        let written = async {
            ancestors.create_missing().await?;
            let mut attempts = 1;
            while let Err(failure) = apply(tree, &mut plan).await {
                if attempts == ATTEMPTS || !failure.kind.is_some_and(is_worth_replanning) {
                    return Err(failure);
                }
                attempts += 1;
                Retry::default().idempotent(&tree.client, || tree.client.sync("/")).await?;
                plan = self.plan_for(source, tree, restore, exclude).await?;
            }
            Ok(tally)
        };
        written.await.map_err(incomplete)
    }

    pub(super) fn to_directory(
        &self,
        out: &mut Output,
        source: &mut Source,
        directory: &Directory,
        name: &str,
        exclude: &Exclude,
    ) -> Result<Tally> {
        self.preserve_root(directory.is_root())?;
        source.check(name, |entry| Directory::check(&entry))?;
        directory.check_names(&mut source.entries, name)?;
        let mut present = match self.prune {
            true => directory.read(exclude)?,
            false => directory.look_up(&mut source.entries)?,
        };
        let rules = Rules::for_data_only(self, name);
        let mut plan = plan(&mut source.entries, &mut present, rules)?;
        match self.dry_run {
            true => print_steps(out, name, &mut plan.steps)?,
            false => directory.apply(&mut plan).map_err(incomplete)?,
        }
        Ok(plan.tally)
    }

    pub(super) fn report(&self, out: &mut Output, root: &str, tally: Tally) -> Result {
        let Tally { created, updated, unchanged, skipped, unverified, deleted, quotas, .. } = tally;
        if !self.dry_run {
            out.receipt(json::node(root).and(tally))?;
        }
        out.flush()?;
        let more = [
            (deleted, "deleted"),
            (quotas, "with a quota set"),
            (tally.deleted_quotas, "with a quota deleted"),
        ];
        let more = more
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!(", {count} {what}"));
        note(format_args!(
            "{}{} created, {updated} updated, {unchanged} unchanged, {skipped} skipped{}",
            if self.dry_run { "it would be " } else { "" },
            nodes(created),
            more.collect::<String>(),
        ));
        let unread = format!("{} may not be read, and so could not be compared", nodes(unverified));
        match unverified {
            0 => {}
            // They may hold other data, which was to be replaced.
            _ if self.overwrite => return Err(Failure::new(Exit::NotAuthorised, unread)),
            _ => note(unread),
        }
        Ok(())
    }

    /// `/$NAME` is the root when the variable is not set.
    fn preserve_root(&self, is_root: bool) -> Result {
        match self.prune && is_root && !self.no_preserve_root {
            true => Err(Failure::refused("--prune on the root needs --no-preserve-root")),
            false => Ok(()),
        }
    }

    async fn plan_for(
        &self,
        source: &mut Source,
        tree: &Tree,
        restore: &Restore,
        exclude: &Exclude,
    ) -> Result<Plan> {
        let mut present = match self.prune {
            true => tree.read_present(exclude).await?,
            false => tree.look_up(&mut source.entries).await?,
        };
        let inherits = source.entries.replay()?.entry()?.is_some_and(|top| top.acl.is_none());
        let acl_above = if inherits { tree.ancestors().await?.acl } else { None };
        let prunable_quotas = if self.prune { tree.quota_paths() } else { BTreeSet::new() };
        let rules = Rules {
            merge: self,
            restore: Some(restore),
            root: &tree.root,
            acl_above,
            prunable_quotas,
        };
        plan(&mut source.entries, &mut present, rules)
    }
}

/// Refuses a source that the cluster would not take whole, and leaves out what the options say.
/// Tells whether the session has an identity.
async fn check_source(
    cx: &Context,
    source: &mut Source,
    tree: &mut Tree,
    merge: &Merge,
    restore: &Restore,
) -> Result<bool> {
    let (mut support, mut has_quotas, max_request) =
        (Support::default(), false, cx.options.max_request());
    support.add(Acl::CREATOR_ALL);
    source.check(&tree.root, |entry| {
        let (path, data) =
            (tree.server_path(&entry.path), entry.data.as_deref().unwrap_or_default());
        if entry.is_content() && path::is_within("/zookeeper", &path) {
            return Err(Failure::refused("/zookeeper belongs to the servers"));
        } else if entry.is_content() && SET_DATA_OVERHEAD + path.len() + data.len() > max_request {
            let flaw = format!(
                "the node is too large for a request of {max_request} bytes (--max-request)"
            );
            return Err(Failure::refused(flaw));
        }
        support.add(entry.acl.as_deref().unwrap_or_default());
        has_quotas |= entry.quota.is_some() && !restore.no_quotas;
        Ok(())
    })?;
    // The questions are put as writes, though none is applied.
    if !cx.options.read_only {
        support.ask(&tree.unrooted).await?;
    }
    if has_quotas || (merge.prune && !restore.no_quotas) {
        tree.load_quotas().await?;
    }
    source.rewrite(&tree.root, |entry| {
        match (restore.acls, &mut entry.acl) {
            (Acls::All, Some(acl)) if entry.kind != Kind::Ephemeral => support.check(acl)?,
            (Acls::Usable, Some(acl)) if entry.kind != Kind::Ephemeral => {
                support.make_usable(acl)?
            }
            (_, acl) => *acl = None,
        }
        entry.quota = entry.quota.filter(|_| has_quotas);
        Ok(())
    })?;
    Ok(support.has_identity())
}

/// Refuses a quota that the servers would not follow, given the ones that the plan leaves.
fn check_quotas(source: &mut Source, tree: &Tree, plan: &mut Plan) -> Result {
    let Some(mut quotas) = tree.quotas.clone().filter(|_| plan.tally.quotas > 0) else {
        return Ok(());
    };
    for path in plan.deleted_quotas()? {
        quotas.remove(&tree.server_path(&path));
    }
    source.check(&tree.root, |entry| {
        if let Some(limits) = entry.quota {
            let path = tree.server_path(&entry.path);
            let advice = "nothing was written. --no-quotas leaves the quotas out";
            quota::check(&quotas, &path, limits).map_err(|failure| failure.advise(advice))?;
            quotas.insert(path, limits);
        }
        Ok(())
    })
}

fn check_cost(plan: &Plan, restore: &Restore) -> Result {
    let (writes, (path, most), counters) =
        (plan.tally.extra_writes, &plan.costliest, &plan.counters);
    let (what, or_else) = match restore.versions {
        true => ("counters and versions", "; or leave out --versions"),
        false => ("counters", ""),
    };
    let cost = format!("the {what} take {writes} extra writes, {most} of them for {path:?}");
    // Only a limit that the user has given keeps a counter from going past its children.
    let unlimited = if restore.advance.max_extra_writes.is_none() { counters.needed } else { 0 };
    let limit = restore.advance.limit(false);
    if writes - counters.optional - unlimited > limit {
        return Err(Failure::refused(format!(
            "{cost}, and the limit is {limit}; nothing was written. Choose `--max-extra-writes \
             {writes}` to make them; `--counters children` to go only past the numbered children; \
             --exclude to leave a subtree out; `--counters none` if nothing creates sequential \
             nodes there{or_else}"
        )));
    } else if unlimited > limit {
        note(format_args!(
            "{cost}. That takes long, and each goes into the servers' transaction logs. To avoid \
             it, stop this command and choose --exclude, or `--counters none` if nothing creates \
             sequential nodes there"
        ));
    } else if writes > 0 {
        note(cost);
    }
    if let Some((first, is_inferred)) = &counters.first_omitted {
        let (count, limit) =
            (nodes(plan.tally.counters_behind), restore.advance.limit(*is_inferred));
        let (effect, condition) = match is_inferred {
            true => ("is left behind its numbered children", "sequential nodes are created there"),
            false => ("goes only past its numbered children", "no number may come twice there"),
        };
        note(format_args!(
            "the counters of {count} would pass the limit of {limit} extra writes, so that of \
             {first:?} {effect}. If {condition}, run this again with `--max-extra-writes {}` first",
            writes.saturating_add(counters.omitted),
        ));
    }
    Ok(())
}

/// Says how the new nodes of an import or a copy differ from their originals.
pub(super) fn report_differences(tally: Tally) {
    if tally.created > 0 {
        note(
            "any container and TTL nodes become persistent ones, since servers do not tell those modes",
        );
    }
    if tally.versions_reset > 0 {
        let count = nodes(tally.versions_reset);
        note(format_args!("the data versions of {count} start again; --versions restores them"));
    }
}

fn is_worth_replanning(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    is_transient(kind) || matches!(kind, NodeExists | NoNode | BadVersion | NotEmpty)
}

fn incomplete(failure: Failure) -> Failure {
    failure.advise("the destination is incomplete, and the command can be run again")
}

pub(super) fn print_steps(out: &mut Output, root: &str, steps: &mut Spool<Step>) -> Result {
    let mut steps = steps.replay()?;
    while let Some((entry, step)) = steps.next()? {
        let path = path::join(root, &entry.path);
        let (action, distance) = match step {
            Step::Write(work) if work.create => ("create", None),
            Step::Write(_) => ("update", None),
            Step::Advance(distance) => ("advance", Some(distance)),
            Step::Delete => ("delete", None),
            Step::SetQuota => ("setquota", None),
            Step::DeleteQuota => ("delquota", None),
        };
        let (mut fields, mut by) = (json!({ "action": action }), String::new());
        if let Some(distance) = distance {
            (fields["by"], by) = (distance.into(), format!(" by {distance}"));
        }
        out.item(format_args!("{action} {path}{by}"), json::node(&path).and(fields))?;
    }
    Ok(())
}
