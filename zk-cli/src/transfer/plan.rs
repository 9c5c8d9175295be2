//! What the destination lacks, what is in the way, and what the source lacks.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use zk_tokio::{Acl, Perms};

use super::{
    acls::{self, Acls, UNFINISHED},
    counter::{Costs, Gap},
    entry::{Entry, Kind, Revision},
    options::{Advance, Merge, Restore},
    spool::Spool,
    tree::Tree,
};
use crate::{
    ancestors::hidden_acl,
    failure::{Exit, Failure, Result},
    output::nodes,
    path,
};

/// Setting this much data costs a server about as much as one small write.
const BYTES_PER_WRITE: u64 = 1024;

#[derive(Serialize, Deserialize)]
pub(super) enum Step {
    Write(Work),
    /// Advance the sequence counter by this much.
    Advance(u32),
    /// Delete it, if it still has the entry's version and revision.
    Delete,
    SetQuota,
    DeleteQuota,
}

#[derive(Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Work {
    pub(super) create: bool,
    pub(super) set_data: bool,
    pub(super) set_acl: bool,
    /// The version that the node has now.
    pub(super) version: i32,
    /// Whether to set the data until the node has the entry's version.
    pub(super) raise_version: bool,
    /// For a node whose data and ACL both change, the places of the final ACL's entries that it has
    /// already. Only they may be in force meanwhile, or the old or the new data would be exposed.
    pub(super) shared_entries: Option<Vec<usize>>,
}

pub(super) struct Plan {
    /// A node is written before its children, and advanced or deleted after them.
    pub(super) steps: Spool<Step>,
    pub(super) tally: Tally,
    /// How many nodes have an ACL that changes along with their data.
    pub(super) narrowed: u64,
    /// How many nodes get their final ACL last.
    pub(super) acls_to_set: u64,
    /// Whether any node is for a while accessible to the writer's identities, and not to anyone.
    pub(super) needs_identity: bool,
    /// The node that takes the most extra writes, and their number.
    pub(super) costliest: (String, u64),
    pub(super) counters: Costs,
}

impl Plan {
    /// The entries' paths of the quotas that it deletes.
    pub(super) fn deleted_quotas(&mut self) -> Result<Vec<String>> {
        let (mut steps, mut paths) = (self.steps.replay()?, Vec::new());
        while (paths.len() as u64) < self.tally.deleted_quotas
            && let Some((entry, step)) = steps.next()?
        {
            paths.extend(matches!(step, Step::DeleteQuota).then_some(entry.path));
        }
        Ok(paths)
    }
}

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Tally {
    pub(super) created: u64,
    pub(super) updated: u64,
    pub(super) unchanged: u64,
    pub(super) skipped: u64,
    /// They exist, but may not be read.
    pub(super) unverified: u64,
    pub(super) deleted: u64,
    pub(super) quotas: u64,
    pub(super) deleted_quotas: u64,
    /// What the counters and versions cost.
    pub(super) extra_writes: u64,
    /// The counters that are not advanced all the way, because of the limit.
    pub(super) counters_behind: u64,
    /// The new nodes that have a lower version than in the source.
    #[serde(skip)]
    pub(super) versions_reset: u64,
}

pub(super) struct Rules<'a> {
    pub(super) merge: &'a Merge,
    /// `None` for a directory, which keeps only data.
    pub(super) restore: Option<&'a Restore>,
    /// The destination's path, for messages.
    pub(super) root: &'a str,
    /// The ACL that the top node inherits if the source gives it none.
    pub(super) acl_above: Option<Vec<Acl>>,
    /// The paths whose quotas are deleted if the source lacks the node or the quota.
    pub(super) prunable_quotas: BTreeSet<String>,
}

impl<'a> Rules<'a> {
    pub(super) fn for_data_only(merge: &'a Merge, root: &'a str) -> Self {
        Self { merge, restore: None, root, acl_above: None, prunable_quotas: BTreeSet::new() }
    }
}

pub(super) fn plan(wanted: &mut Spool, present: &mut Spool, rules: Rules<'_>) -> Result<Plan> {
    let plan = Plan {
        steps: Spool::new()?,
        tally: Tally::default(),
        narrowed: 0,
        acls_to_set: 0,
        needs_identity: false,
        costliest: Default::default(),
        counters: Costs::default(),
    };
    let mut planner = Planner {
        rules,
        plan,
        ancestors: Vec::new(),
        conflicts: 0,
        first_conflict: None,
        first_unreadable: None,
        is_later_run: true,
    };
    wanted.pair_with(present, |wanted, present| planner.add(wanted, present))?;
    planner.finish()
}

/// The steps that delete these nodes and their quotas, apart from those above an excluded one.
pub(super) fn plan_removal(nodes: &mut Spool, merge: &Merge, tree: &Tree) -> Result<Plan> {
    let rules =
        Rules { prunable_quotas: tree.quota_paths(), ..Rules::for_data_only(merge, &tree.root) };
    plan(&mut Spool::new()?, nodes, rules)
}

struct Planner<'a> {
    rules: Rules<'a>,
    plan: Plan,
    ancestors: Vec<Ancestor>,
    conflicts: u64,
    first_conflict: Option<String>,
    first_unreadable: Option<String>,
    /// Whether an earlier run of this command would explain the nodes that may not be read.
    is_later_run: bool,
}

/// A node whose subtree is still being planned.
struct Ancestor {
    path: String,
    role: Role,
}

enum Role {
    /// The source has it. Its children inherit this ACL if the source gives them none.
    Wanted { acl: Option<Vec<Acl>>, gap: Gap },
    /// The source has it, and the destination's may not be read.
    Unreadable { acl: Option<Vec<Acl>> },
    /// Only the destination has it. It is deleted unless something below it stays.
    Extra { version: i32, revision: Option<Revision>, stays: bool },
    /// Nothing is done to its whole subtree.
    Untouched,
}

impl Planner<'_> {
    fn add(&mut self, wanted: Option<Entry>, present: Option<Entry>) -> Result {
        let path = wanted
            .iter()
            .chain(&present)
            .next()
            .map(|entry| entry.path.clone())
            .unwrap_or_default();
        while let Some(done) = self.ancestors.pop_if(|above| !path::is_within(&above.path, &path)) {
            self.close(done)?;
        }
        let present = match self.ancestors.last().map(|parent| &parent.role) {
            Some(Role::Untouched) => return Ok(()),
            // To prune, the destination is listed, and a listing does not get below such a node.
            Some(Role::Unreadable { .. }) if self.rules.merge.prune => {
                Some(Entry::new(&path, Kind::Unreadable))
            }
            _ => present,
        };
        let role = match (wanted, present) {
            (Some(wanted), present) if wanted.is_content() => self.merge(wanted, present)?,
            (None, Some(extra)) if extra.is_content() || extra.kind == Kind::SpecialFile => {
                Role::Extra { version: extra.version, revision: extra.revision, stays: false }
            }
            (None, Some(extra)) if extra.kind == Kind::Unreadable => {
                self.is_later_run = false;
                self.first_unreadable.get_or_insert(extra.path);
                Role::Untouched
            }
            _ => Role::Untouched,
        };
        self.ancestors.push(Ancestor { path, role });
        Ok(())
    }

    fn close(&mut self, Ancestor { path, role }: Ancestor) -> Result {
        let entry = Entry::new(path, Kind::Node);
        match (role, self.rules.restore) {
            (Role::Extra { version, revision, stays: false }, _) => {
                self.plan.tally.deleted += 1;
                self.delete_quota(&entry.path)?;
                return self
                    .plan
                    .steps
                    .push_with(&Entry { version, revision, ..entry }, Step::Delete);
            }
            (Role::Wanted { gap, .. }, Some(restore)) => {
                self.advance(&entry, &gap, &restore.advance)?;
            }
            _ => {}
        }
        if let Some(Ancestor { role: Role::Extra { stays, .. }, .. }) = self.ancestors.last_mut() {
            *stays = true;
        }
        Ok(())
    }

    fn advance(&mut self, entry: &Entry, gap: &Gap, options: &Advance) -> Result {
        let (mut distance, needed) = (gap.size(options.counters), gap.needed(options.counters));
        let (optional, costs) = (u64::from(distance - needed), &mut self.plan.counters);
        costs.needed += u64::from(needed);
        if optional == 0 || costs.optional + optional <= options.limit(gap.is_inferred()) {
            costs.optional += optional;
        } else {
            let path = path::join(self.rules.root, &entry.path);
            costs.omitted += optional;
            costs.first_omitted.get_or_insert((path, gap.is_inferred()));
            self.plan.tally.counters_behind += 1;
            distance = needed;
        }
        if distance == 0 {
            return Ok(());
        }
        self.add_cost(&entry.path, distance.into());
        self.plan.steps.push_with(entry, Step::Advance(distance))
    }

    fn merge(&mut self, mut wanted: Entry, present: Option<Entry>) -> Result<Role> {
        if let Some(Ancestor { role: Role::Wanted { gap, .. }, .. }) = self.ancestors.last_mut() {
            gap.add_child(path::name(&wanted.path), present.is_none());
        }
        let Some(present) = present else { return self.create(wanted) };
        match present.kind {
            // What is restored onto it would go with its owner's session.
            Kind::Ephemeral => self.in_the_way(&wanted, "as an ephemeral node"),
            Kind::SpecialFile => self.in_the_way(&wanted, "as a link or a special file"),
            Kind::Excluded => {}
            Kind::Unreadable => {
                let is_public =
                    wanted.acl.as_ref().is_none_or(|acl| acls::lets_anyone(acl, Perms::READ));
                self.is_later_run &= !is_public;
                self.first_unreadable.get_or_insert(wanted.path.clone());
                self.plan.tally.unverified += 1;
                if present.quota.is_none() && !self.rules.merge.skip_existing {
                    self.set_quota(&wanted)?;
                }
                return Ok(Role::Unreadable { acl: wanted.acl });
            }
            Kind::Node | Kind::File | Kind::Directory => {
                self.update(&mut wanted, &present)?;
                let gap = Gap::new(wanted.counter, present.counter.unwrap_or(0));
                return Ok(Role::Wanted { acl: wanted.acl, gap });
            }
        }
        Ok(Role::Untouched)
    }

    fn create(&mut self, mut wanted: Entry) -> Result<Role> {
        self.inherit_acl(&mut wanted)?;
        wanted.data.get_or_insert_default();
        let set_acl = self.rules.restore.is_some() && is_restricted(&wanted);
        self.plan.tally.created += 1;
        self.write(&wanted, Work { create: true, set_acl, ..Work::default() })?;
        self.set_quota(&wanted)?;
        // A quota outlives its node, and would apply to the new one.
        self.prune_quota(&wanted)?;
        Ok(Role::Wanted { gap: Gap::new(wanted.counter, 0), acl: wanted.acl })
    }

    fn update(&mut self, wanted: &mut Entry, present: &Entry) -> Result {
        let present_acl = present.acl.as_deref().unwrap_or_default();
        let mut is_ours = present_acl.len() > 1
            && present_acl.contains(&UNFINISHED)
            && !wanted.acl.iter().flatten().any(|entry| *entry == UNFINISHED);
        if is_ours && wanted.acl.is_none() {
            self.inherit_acl(wanted)?;
            // An earlier run of this command would have given it these entries. Without them the
            // mark is another command's, and they could open what that was going to restrict.
            is_ours = wanted.acl.iter().flatten().all(|entry| acls::has_entry(present_acl, entry));
            wanted.acl.take_if(|_| !is_ours);
        }
        if wanted.acl.is_none() {
            wanted.acl.clone_from(&present.acl);
        }
        let acl = wanted.acl.as_deref().unwrap_or_default();
        // Anybody's entry passes for `auth`, so only setting the list surely takes the others out.
        let is_in_doubt =
            self.rules.merge.overwrite && acl.iter().any(|entry| entry.scheme == "auth");
        let set_acl = is_ours
            || (present.acl.is_some() && (is_in_doubt || !acls::are_same(present_acl, acl)));

        let is_blank = |entry: &Entry| entry.data.as_ref().is_some_and(|data| data.is_empty());
        // A destination that was made just for this is blank, whether as null or as empty.
        let is_blank_top = wanted.path == "/" && is_blank(wanted) && is_blank(present);
        let set_data =
            !wanted.has_data_of(present) && (self.rules.merge.overwrite || !is_blank_top);
        // The mark gives no right to data that somebody has written since. A very large node is
        // created blank, and then filled.
        let has_nothing_to_lose = (is_ours && present.version == 0 && is_blank(present))
            || (present.kind == Kind::Directory && present.data.is_none());

        let conflict = if set_data && !has_nothing_to_lose {
            Some("with other data")
        } else if set_acl && !is_ours {
            Some("with another ACL")
        } else {
            let differs = wanted.quota.zip(present.quota).is_some_and(|(one, other)| one != other);
            differs.then_some("with another quota")
        };
        if let Some(conflict) = conflict.filter(|_| !self.rules.merge.overwrite) {
            self.in_the_way(wanted, conflict);
            return Ok(());
        }
        self.plan.needs_identity |= is_ours;
        let shared = (0..acl.len()).filter(|&place| acls::has_entry(present_acl, &acl[place]));
        let shared_entries = (set_data && set_acl).then(|| shared.collect());
        let work =
            Work { set_data, set_acl, shared_entries, version: present.version, ..Work::default() };
        let is_written = self.write(wanted, work)?;
        let has_new_quota = wanted.quota != present.quota && self.set_quota(wanted)?;
        match self.prune_quota(wanted)? || is_written || has_new_quota {
            true => self.plan.tally.updated += 1,
            false => self.plan.tally.unchanged += 1,
        }
        Ok(())
    }

    /// Whether there is anything to do.
    fn write(&mut self, wanted: &Entry, mut work: Work) -> Result<bool> {
        let distance = i64::from(wanted.version.cast_unsigned())
            - i64::from(work.version.cast_unsigned())
            - i64::from(work.set_data);
        if let (Some(data), 1..) = (&wanted.data, distance)
            && self.rules.restore.is_some_and(|restore| restore.versions)
        {
            work.raise_version = true;
            self.add_cost(
                &wanted.path,
                distance.unsigned_abs() * (1 + data.len() as u64 / BYTES_PER_WRITE),
            );
        }
        self.plan.tally.versions_reset +=
            u64::from(work.create && distance > 0 && !work.raise_version);
        if !(work.create || work.set_data || work.set_acl || work.raise_version) {
            return Ok(false);
        }
        // ACLs come last, so a run that has locked itself out had written all data.
        self.is_later_run &= !work.create && !work.set_data;
        self.plan.narrowed += u64::from(work.shared_entries.is_some());
        self.plan.acls_to_set += u64::from(work.set_acl);
        self.plan.needs_identity |= work.set_acl && (work.create || work.set_data);
        self.plan.steps.push_with(wanted, Step::Write(work)).map(|()| true)
    }

    /// Whether there is one to set.
    fn set_quota(&mut self, wanted: &Entry) -> Result<bool> {
        let is_due = wanted.quota.is_some() && self.rules.restore.is_some();
        if is_due {
            self.plan.tally.quotas += 1;
            let entry = Entry { quota: wanted.quota, ..Entry::new(&wanted.path, Kind::Node) };
            self.plan.steps.push_with(&entry, Step::SetQuota)?;
        }
        Ok(is_due)
    }

    /// Deletes the quota of a node that stays, if the source says that it has none.
    fn prune_quota(&mut self, wanted: &Entry) -> Result<bool> {
        Ok(wanted.tells_quota && wanted.quota.is_none() && self.delete_quota(&wanted.path)?)
    }

    /// Whether there is one to delete.
    fn delete_quota(&mut self, path: &str) -> Result<bool> {
        let is_due = self.rules.prunable_quotas.contains(path);
        if is_due {
            self.plan.tally.deleted_quotas += 1;
            self.plan.steps.push_with(&Entry::new(path, Kind::Node), Step::DeleteQuota)?;
        }
        Ok(is_due)
    }

    /// A node that is added to a restricted tree must not be open for lack of an ACL.
    fn inherit_acl(&self, wanted: &mut Entry) -> Result {
        let inherited = match self.ancestors.last().map(|parent| &parent.role) {
            _ if wanted.acl.is_some() => return Ok(()),
            _ if self.rules.restore.is_none_or(|restore| restore.acls == Acls::None) => {
                Some(Acl::OPEN)
            }
            Some(Role::Wanted { acl, .. } | Role::Unreadable { acl }) => acl.as_deref(),
            _ => self.rules.acl_above.as_deref(),
        };
        wanted.acl = inherited.and_then(acls::inheritable);
        if wanted.acl.is_some() {
            return Ok(());
        }
        Err(hidden_acl(&path::join(self.rules.root, &wanted.path)).advise("give it an ACL"))
    }

    fn add_cost(&mut self, path: &str, writes: u64) {
        self.plan.tally.extra_writes = self.plan.tally.extra_writes.saturating_add(writes);
        if writes > self.plan.costliest.1 {
            self.plan.costliest = (path::join(self.rules.root, path), writes);
        }
    }

    fn in_the_way(&mut self, wanted: &Entry, how: &str) {
        if self.rules.merge.skip_existing {
            self.plan.tally.skipped += 1;
        } else {
            self.conflicts += 1;
            let path = path::join(self.rules.root, &wanted.path);
            self.first_conflict.get_or_insert_with(|| format!("{path:?} exists {how}"));
        }
    }

    fn finish(mut self) -> Result<Plan> {
        while let Some(done) = self.ancestors.pop() {
            self.close(done)?;
        }
        let Self { plan, rules, conflicts, .. } = self;
        if let Some(first) = self.first_conflict {
            let failure = Failure::refused(format!("{first} ({} in the way)", nodes(conflicts)));
            return Err(failure.advise(match rules.merge.overwrite {
                true => "nothing was written",
                false => "nothing was written. Choose --overwrite or --skip-existing",
            }));
        }
        match self.first_unreadable.map(|path| path::join(rules.root, &path)) {
            Some(path) if !self.is_later_run && !rules.merge.skip_existing => {
                let message = format!("{path:?} exists, and may not be read; nothing was written");
                Err(Failure::new(Exit::NotAuthorised, message))
            }
            _ => Ok(plan),
        }
    }
}

fn is_restricted(entry: &Entry) -> bool {
    entry.acl.as_ref().is_some_and(|acl| !acls::lets_anyone(acl, Perms::ALL))
}
