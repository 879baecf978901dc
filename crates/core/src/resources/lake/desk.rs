//! What one attempt works with: the target's book from the ledger, and its listing from the cloud.

use std::collections::BTreeSet;

use super::access::{Access, Right};
use super::book::Book;
use super::target::Target;
use super::withdrawal::LISTING_GRACE;
use crate::cloud::{LakeObject, LakePermissions};
use crate::errors::{CloudError, CloudResult};
use crate::failure::Stop;
use crate::ledger::{Expect, ItemKey, STALE_HORIZON, Write};
use crate::polling::{look_again, patiently};
use crate::resources::{Job, Scope};

pub struct Seen<'a> {
    target: &'a Target,
    pub listing: Vec<LakePermissions>,
    pub listed: Access,
    /// Read only if the listing names any.
    pub columns: Option<BTreeSet<String>>,
}

impl<'a> Seen<'a> {
    /// The listing is by resource alone: with a principal too, it would show what others' grants imply.
    pub async fn read(scope: &Scope, target: &'a Target) -> Result<Self, Stop> {
        let resource = target.whole();
        let listing = patiently(|| scope.cloud.lake.grants(&resource)).await?;
        let listed = target.listed(&listing);
        let names_any = listed.rights().any(|right| !right.parts.names().is_empty());
        let columns = if names_any { columns(scope, target).await? } else { None };
        Ok(Self { target, listing, listed, columns })
    }

    pub fn missing(&self, wanted: &Access) -> Access {
        self.target.missing(wanted, &self.listed, self.columns.as_ref())
    }

    /// Whether any of this very right is listed, if it is divisible, or else all of it.
    pub fn shows(&self, right: &Right) -> bool {
        self.target.missing_as_such(right, &self.listed, self.columns.as_ref()).as_ref() != Some(right)
    }
}

/// `None` unless the target is a table that exists.
pub async fn columns(scope: &Scope, target: &Target) -> CloudResult<Option<BTreeSet<String>>> {
    let LakeObject::Table { database, name } = &target.object else { return Ok(None) };
    let columns = patiently(|| scope.cloud.lake.columns(&target.catalog, database, name)).await?;
    Ok(columns.map(|columns| columns.iter().map(|column| column.to_lowercase()).collect()))
}

/// The service's one answer to a change that does not fit what it holds.
pub fn is_unrecordable(error: &CloudError) -> bool {
    error.message.contains("Permissions modification is invalid")
}

pub struct Desk<'a> {
    pub job: &'a Job<'a>,
    pub target: &'a Target,
    pub book: Book,
    saved: Book,
    expect: Expect,
}

impl<'a> Desk<'a> {
    pub async fn open(job: &'a Job<'a>, target: &'a Target) -> Result<Self, Stop> {
        let found = job.scope.ledger.get::<Book>(&ItemKey::claim(&target.slot())).await?;
        let expect = found.as_ref().map_or(Expect::Absent, |found| Expect::Version(found.version));
        let mut book = found.map(|found| found.value).unwrap_or_default();
        book.may_list_gap = book.withdrawn_at.is_some_and(|at| job.scope.is_within(at, LISTING_GRACE));
        Ok(Self { job, target, saved: book.clone(), book, expect })
    }

    /// The listing, without what a replica may still show of a recent revocation.
    pub async fn look(&self) -> Result<Seen<'a>, Stop> {
        let scope = self.job.scope;
        let may_be_stale = self.book.withdrawn_at.is_some_and(|at| scope.is_within(at, STALE_HORIZON));
        let read = || Seen::read(scope, self.target);
        let is_surprising = |seen: &Seen<'a>| may_be_stale && !self.book.others(self.target, &seen.listed).is_empty();
        let in_common = |seen: Seen<'a>| async move {
            Ok(Seen { listed: seen.listed.intersection(&read().await?.listed), ..seen })
        };
        look_again(read().await?, is_surprising, in_common).await
    }

    /// Writes the book, unless another stack has since it was read: then the attempt starts over.
    pub async fn put(&mut self) -> Result<(), Stop> {
        let key = ItemKey::claim(&self.target.slot());
        let item = self.job.scope.ledger.item(key, &self.book, self.book.is_blank().then_some(STALE_HORIZON));
        let version = item.version;
        if !self.job.hold.write(Write::Put(item, self.expect)).await? {
            return Err(Stop::waiting_for("other stacks to finish changing these permissions"));
        }
        (self.saved, self.expect) = (self.book.clone(), Expect::Version(version));
        Ok(())
    }

    pub async fn save(&mut self) -> Result<(), Stop> {
        if self.book == self.saved { Ok(()) } else { self.put().await }
    }

    /// Once no stack holds the target, what is left on it counts as having been there before.
    pub async fn close(&mut self) -> Result<(), Stop> {
        if self.book.holders.is_empty() {
            self.book = Book::closed(self.book.withdrawn_at);
        }
        self.save().await
    }
}
