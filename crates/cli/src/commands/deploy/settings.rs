//! The value of each parameter: what is asked for, or else what is deployed, or else the guarded default.

use std::collections::BTreeMap;

use iamready_aws::{Aws, TableState};
use iamready_core::failure::{Failure, Kind};

use super::{Args, template};

pub const PATH: &str = "RolePath";
pub const BOUNDARY: &str = "PermissionsBoundaryArn";
pub const TABLE: &str = "LedgerTableName";
const CREATE_TABLE: &str = "CreateLedger";
/// No boundary is forced on the outside roles that these name.
const OUTSIDE_ROLES: [&str; 2] = ["AttachableRoleArns", "PassableArns"];

type Values = BTreeMap<String, String>;

/// Whether an allow-list has an entry that names nothing in particular, such as `*` or `arn:aws:iam::*:role/*`.
pub fn allows_everything(list: &str) -> bool {
    list.split(',').map(str::trim).filter(|entry| entry.ends_with('*')).any(|entry| {
        let spelt = entry.rsplit(':').next().unwrap_or_default().replace(['*', '?', '/'], "");
        entry == "*"
            || ["role", "instance-profile"].iter().any(|it| it.starts_with(&spelt)) && entry.contains([':', '/'])
    })
}

pub struct Settings {
    /// `None` for a new deployment.
    pub deployed: Option<Values>,
    asked: Values,
    /// Every parameter of this release's template.
    pub values: Values,
    /// What the user should know before agreeing.
    pub notes: Vec<String>,
    /// The boundary lets a role out of it.
    pub has_open_boundary: bool,
}

impl Settings {
    pub fn new(args: &Args, deployed: Option<Values>, own_boundary: &str) -> Result<Self, Failure> {
        let mut values = template::defaults();
        let kept = deployed.iter().flatten().filter(|(key, _)| values.contains_key(*key));
        values.extend(Vec::from_iter(kept.map(|(key, value)| (key.clone(), value.clone()))));
        let asked = Values::from_iter(args.parameters.iter().cloned());
        let mut settings = Self { deployed, asked, values, notes: Vec::new(), has_open_boundary: false };
        let (is_new, was_guarded) = (settings.deployed.is_none(), settings.gap().is_none());

        if args.unguarded {
            // The path stays, since it is part of the ARN of every role that a stack has made.
            settings.set(BOUNDARY, "");
        } else if is_new || args.guarded {
            if settings.get(PATH) == "/" {
                settings.set(PATH, &format!("/{}-roles/", args.deployment));
            }
            if settings.get(BOUNDARY).is_empty() {
                settings.set(BOUNDARY, own_boundary);
            }
        }
        settings.values.extend(settings.asked.clone());
        settings.keep_the_ledger()?;
        settings.judge(!args.unguarded && (is_new || was_guarded || args.guarded))?;
        Ok(settings)
    }

    pub fn get(&self, key: &str) -> &str {
        &self.values[key]
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.values.insert(key.into(), value.into());
    }

    /// The value that was asked for or is deployed, as against a default.
    pub fn chosen(&self, key: &str) -> Option<&str> {
        self.asked.get(key).map(String::as_str).or_else(|| self.before(key))
    }

    pub fn before(&self, key: &str) -> Option<&str> {
        self.deployed.as_ref()?.get(key).map(String::as_str)
    }

    /// For the change set: no value where the deployed one stays.
    pub fn changes(&self) -> BTreeMap<String, Option<String>> {
        let change = |key: &str, value: &String| (self.before(key) != Some(value)).then(|| value.clone());
        self.values.iter().map(|(key, value)| (key.clone(), change(key, value))).collect()
    }

    /// Why whoever may apply a spec could make an administrator.
    pub fn gap(&self) -> Option<String> {
        if self.get(BOUNDARY).is_empty() {
            return Some(format!("{BOUNDARY} is empty"));
        }
        OUTSIDE_ROLES
            .into_iter()
            .find(|list| allows_everything(self.get(list)))
            .map(|list| format!("{list} allows every role"))
    }

    fn judge(&mut self, must_be_guarded: bool) -> Result<(), Failure> {
        if let Some(gap) = self.gap() {
            let risk = format!("{gap}, so whoever may apply a spec can make an administrator");
            if must_be_guarded {
                return Err(Failure::new(Kind::Usage, format!("{risk}; set it otherwise, or pass --unguarded")));
            }
            let advice = if self.get(BOUNDARY).is_empty() { " --guarded adds a boundary." } else { "" };
            self.notes.push(format!("Unguarded: {risk}.{advice}"));
        } else {
            let lists = OUTSIDE_ROLES.into_iter().filter(|list| !self.get(list).is_empty());
            let notes = lists.map(|list| {
                format!(
                    "No boundary is forced on the roles in {list}, so a spec can gain all that they may do or be given."
                )
            });
            self.notes.extend(Vec::from_iter(notes));
            if self.get(PATH) == "/" {
                self.notes.push(format!("{PATH} is /, so IAM does not keep a faulty function from other roles."));
            }
        }
        let has_id = |arn: &&str| arn.contains(":autoScalingGroup:") && !arn.contains(":autoScalingGroup:*");
        if let Some(arn) = self.get("AdoptableArns").split(',').find(has_id) {
            self.notes.push(format!("{arn} in AdoptableArns matches no group: write * in place of the group's id."));
        }
        if self.before(BOUNDARY) == Some("") && !self.get(BOUNDARY).is_empty() {
            self.notes.push("The roles that stacks already have get the boundary only at their next apply.".into());
        }
        if self.before(PATH).is_some_and(|path| !path.starts_with(self.get(PATH))) {
            self.note_outsiders();
        }
        Ok(())
    }

    fn note_outsiders(&mut self) {
        self.notes.push(format!(
            "The deployment will not be able to change or delete the roles and policies that stacks already have \
             outside {}. Those stacks will need --direct.",
            self.get(PATH)
        ));
    }

    fn keep_the_ledger(&self) -> Result<(), Failure> {
        for key in [TABLE, CREATE_TABLE] {
            if let Some(before) = self.before(key).filter(|before| *before != self.get(key)) {
                let message = format!("{key} is {before}, and cannot be changed: an upgrade keeps its ledger");
                return Err(Failure::new(Kind::Usage, message));
            }
        }
        Ok(())
    }

    /// A new deployment shares the ledger that `--direct` or an earlier deployment has made.
    pub async fn find_the_ledger(&mut self, aws: &Aws) -> Result<(), Failure> {
        if self.deployed.is_some() {
            return Ok(());
        }
        let table = self.chosen(TABLE).unwrap_or(aws.ledger_table()).to_owned();
        let (home, state) = aws.clone().with_ledger(&table).find_ledger().await?;
        let here = &aws.identity().await?.region;
        if let Some(home) = home.filter(|home| home != here) {
            let message = format!("this account's ledger {table} is in {home}, so deploy with --region {home}");
            return Err(Failure::new(Kind::WrongRegion, message));
        }
        if state == TableState::NotALedger {
            let message = format!("the table {table} is not a ledger; name another with --parameter {TABLE}=NAME");
            return Err(Failure::new(Kind::NameTaken, message));
        }
        let is_missing = state == TableState::Missing;
        if self.chosen(CREATE_TABLE).is_some_and(|asked| asked != is_missing.to_string()) {
            let fact = if is_missing { "does not exist" } else { "exists" };
            return Err(Failure::new(Kind::Usage, format!("the table {table} {fact}, so leave {CREATE_TABLE} out")));
        }
        self.set(TABLE, &table);
        self.set(CREATE_TABLE, &is_missing.to_string());
        if !is_missing && self.get(PATH) != "/" {
            self.note_outsiders();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    const OWN: &str = "arn:aws:iam::123456789012:policy/own";
    const THEIRS: &str = "arn:aws:iam::123456789012:policy/theirs";
    const UNGUARDED: &[(&str, &str)] = &[(PATH, "/"), (BOUNDARY, ""), (TABLE, "old"), (CREATE_TABLE, "false")];
    const GUARDED: &[(&str, &str)] = &[(PATH, "/apps/"), (BOUNDARY, THEIRS)];

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        args: Args,
    }

    fn settle(flags: &str, deployed: Option<&[(&str, &str)]>) -> Result<Settings, Failure> {
        let flags = Flags::parse_from(["deploy", "--deployment=iamready"].into_iter().chain(flags.split_whitespace()));
        let deployed = deployed.map(|pairs| pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect());
        Settings::new(&flags.args, deployed, OWN)
    }

    #[test]
    fn guards_come_with_a_new_deployment_and_otherwise_change_only_when_asked() {
        for (flags, deployed, expected) in [
            ("", None, ("/iamready-roles/", OWN)),
            ("--parameter RolePath=/apps/", None, ("/apps/", OWN)),
            ("--unguarded", None, ("/", "")),
            ("", Some(UNGUARDED), ("/", "")),
            ("--parameter AttachableRoleArns=*", Some(UNGUARDED), ("/", "")),
            ("--guarded", Some(UNGUARDED), ("/iamready-roles/", OWN)),
            ("", Some(GUARDED), ("/apps/", THEIRS)),
            ("--guarded", Some(GUARDED), ("/apps/", THEIRS)),
            ("--unguarded", Some(GUARDED), ("/apps/", "")),
        ] {
            let settings = settle(flags, deployed).unwrap();
            assert_eq!((settings.get(PATH), settings.get(BOUNDARY)), expected, "{flags} over {deployed:?}");
        }
        assert_eq!(settle("--unguarded", None).unwrap().values, template::defaults());
    }

    #[test]
    fn no_parameter_opens_the_guards_without_the_flag_that_says_so() {
        assert!(!allows_everything("arn:aws:iam::*:role/app-*,arn:aws:iam::*:role/team/*,user:*@example.com"));
        let every_role = ["AttachableRoleArns=a,*", "AttachableRoleArns=arn:aws:iam::*:role/*", "PassableArns=arn:*"];
        for parameter in every_role.into_iter().chain(["PermissionsBoundaryArn="]) {
            for (flag, deployed) in [("", None), ("", Some(GUARDED)), ("--guarded", Some(UNGUARDED))] {
                let refusal = settle(&format!("{flag} --parameter {parameter}"), deployed).err();
                assert!(refusal.is_some_and(|it| it.message.contains("--unguarded")), "{parameter} over {deployed:?}");
            }
            assert!(settle(&format!("--unguarded --parameter {parameter}"), None).unwrap().gap().is_some());
        }
    }

    #[test]
    fn a_parameter_that_does_not_do_what_it_seems_to_gets_a_note() {
        let notes = |flags: &str| settle(flags, None).unwrap().notes.join("\n");
        assert!(notes("--parameter RolePath=/").contains("RolePath is /"));
        let adoptable = |id| {
            format!("--parameter AdoptableArns=arn:aws:autoscaling:*:*:autoScalingGroup:{id}:autoScalingGroupName/api")
        };
        assert!(notes(&adoptable("0a1b")).contains("matches no group"));
        assert_eq!(notes(&adoptable("*")), "");
    }

    #[test]
    fn an_upgrade_sends_only_what_changes_and_drops_what_the_template_no_longer_has() {
        let deployed = [UNGUARDED, &[("LogRetentionDays", "7"), ("Gone", "x")]].concat();
        let changes =
            settle("--parameter LogRetentionDays=30 --parameter RolePath=/", Some(&deployed)).unwrap().changes();
        assert!(changes.keys().eq(template::defaults().keys()));
        let sent = [PATH, TABLE, "LogRetentionDays", "DriftScheduleState"].map(|key| changes[key].as_deref());
        assert_eq!(sent, [None, None, Some("30"), Some("ENABLED")]);
    }

    #[test]
    fn an_upgrade_cannot_be_given_another_ledger() {
        for parameter in ["LedgerTableName=new", "CreateLedger=true"] {
            let refusal = settle(&format!("--parameter {parameter}"), Some(UNGUARDED)).err();
            assert!(refusal.is_some_and(|it| it.message.contains("keeps its ledger")), "{parameter}");
        }
    }
}
