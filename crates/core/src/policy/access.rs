//! Whom a resource policy admits, and what an identity policy grants, as far as can be known without a request.

use serde_json::Value;

use super::{Document, items, principal_identity, texts};
use crate::arn::Arn;

impl Document {
    /// Whether this resource policy can let the principal with this ARN do `action`.
    ///
    /// A conditional `Allow` counts unless its condition is known to exclude the principal, and a conditional
    /// `Deny` does not, so `false` is certain. An account's root ARN matches only itself or its account id.
    pub fn may_allow(&self, principal: &str, action: &str) -> bool {
        let action = action.to_ascii_lowercase();
        let principal = Principal::new(principal);
        // KMS accepts a statement that names no resource, and ignores it.
        let is_inert = |statement: &Value| {
            action.starts_with("kms:") && statement["Resource"].is_null() && statement["NotResource"].is_null()
        };
        let relevant = || self.statements().iter().filter(|one| covers_action(one, &action) && !is_inert(one));
        relevant().any(|one| one["Effect"] == "Allow" && principal.may_be_allowed_by(one))
            && !relevant().any(|one| one["Effect"] == "Deny" && principal.is_surely_denied_by(one))
    }

    /// Whether this identity policy or boundary can allow `action` on the resource with this ARN, or with none on some
    /// resource. Again `false` is certain.
    pub fn may_grant(&self, action: &str, resource: Option<&str>) -> bool {
        let action = action.to_ascii_lowercase();
        let is_relevant =
            |one: &&Value| covers_action(one, &action) && resource.is_none_or(|it| covers_resource(one, it));
        let is_sure = |one: &Value| always_applies(one) || resource.is_some() && condition_tests(one).next().is_none();
        let relevant = || self.statements().iter().filter(is_relevant);
        relevant().any(|one| one["Effect"] == "Allow") && !relevant().any(|one| one["Effect"] == "Deny" && is_sure(one))
    }
}

fn covers_action(statement: &Value, action: &str) -> bool {
    let lists = |element| texts(element).any(|pattern| matches(&pattern.to_ascii_lowercase(), action));
    match statement.get("NotAction") {
        Some(excepted) => !lists(excepted),
        None => lists(&statement["Action"]),
    }
}

fn covers_resource(statement: &Value, arn: &str) -> bool {
    let lists = |element| texts(element).any(|pattern| matches(pattern, arn));
    statement.get("NotResource").map_or_else(|| lists(&statement["Resource"]), |excepted| !lists(excepted))
}

fn always_applies(statement: &Value) -> bool {
    let everywhere = statement.get("NotResource").is_none()
        && statement.get("Resource").is_none_or(|resources| texts(resources).any(|resource| resource == "*"));
    everywhere && condition_tests(statement).next().is_none()
}

struct Principal<'a> {
    text: &'a str,
    arn: Option<Arn<'a>>,
    account: &'a str,
}

impl<'a> Principal<'a> {
    fn new(text: &'a str) -> Self {
        let arn = Arn::parse(text);
        Self { text, arn, account: arn.map_or(text, |arn| arn.account) }
    }

    fn may_be_allowed_by(&self, statement: &Value) -> bool {
        let addressed = match statement.get("NotPrincipal") {
            Some(excepted) => !self.is_in(excepted),
            None => self.is_in(&statement["Principal"]),
        };
        addressed && !self.fails_condition(statement)
    }

    fn is_surely_denied_by(&self, statement: &Value) -> bool {
        let addressed = match statement.get("NotPrincipal") {
            Some(excepted) => !self.is_in(excepted) && !self.account_is_in(excepted),
            None => self.is_in(&statement["Principal"]),
        };
        addressed && always_applies(statement)
    }

    fn is_in(&self, element: &Value) -> bool {
        let is_me = |entry| principal_identity(entry) == principal_identity(self.text) || self.is_session_of(entry);
        element == "*" || texts(&element["AWS"]).any(|entry| entry == "*" || is_me(entry))
    }

    fn account_is_in(&self, element: &Value) -> bool {
        texts(&element["AWS"]).any(|entry| principal_identity(entry) == self.account)
    }

    fn session_role(&self) -> Option<&'a str> {
        self.arn?.resource.strip_prefix("assumed-role/")?.split('/').next()
    }

    fn is_session_of(&self, role: &str) -> bool {
        Arn::parse(role).is_some_and(|role| {
            role.resource_type() == "role" && role.account == self.account && self.session_role() == Some(role.name())
        })
    }

    fn fails_condition(&self, statement: &Value) -> bool {
        // A session's ARN lacks its role's path, and an account that is named stands for all who are in it.
        let arn_is_known = self.session_role().is_none() && !self.account_is_in(&statement["Principal"]);
        condition_tests(statement).any(|(operator, key, values)| {
            let actual = match key.to_ascii_lowercase().as_str() {
                "kms:calleraccount" | "aws:principalaccount" => self.account,
                "aws:principalarn" if arn_is_known => self.text,
                _ => return false,
            };
            passes(operator, values, actual) == Some(false)
        })
    }
}

/// Each operator, key and values of a statement's condition. All of them must pass.
fn condition_tests(statement: &Value) -> impl Iterator<Item = (&str, &str, &Value)> {
    fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
        value.as_object().into_iter().flatten()
    }
    entries(&statement["Condition"])
        .flat_map(|(operator, tests)| entries(tests).map(|(key, values)| (operator.as_str(), key.as_str(), values)))
}

/// The outcome of one test on a key that has the single value `actual`, if it can be known.
fn passes(operator: &str, values: &Value, actual: &str) -> Option<bool> {
    let operator = operator.rsplit(':').next()?.trim_end_matches("IfExists");
    let mut found = false;
    for value in items(values) {
        let value = value.as_str().filter(|value| !value.contains("${"))?;
        found |= match operator {
            "StringEquals" | "StringNotEquals" => value == actual,
            "StringEqualsIgnoreCase" | "StringNotEqualsIgnoreCase" => value.eq_ignore_ascii_case(actual),
            "StringLike" | "StringNotLike" => matches(value, actual),
            "ArnEquals" | "ArnLike" | "ArnNotEquals" | "ArnNotLike" if value.splitn(6, ':').count() == 6 => {
                value.splitn(6, ':').zip(actual.splitn(6, ':')).all(|(pattern, part)| matches(pattern, part))
            }
            _ => return None,
        };
    }
    Some(found != operator.contains("Not"))
}

/// IAM's wildcards: `*` for any run of characters and `?` for one.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    // Most patterns are plain text, or end in their only wildcard.
    let (plain, pattern) = pattern.split_at(pattern.find(['*', '?']).unwrap_or(pattern.len()));
    let text: Vec<char> = match (text.strip_prefix(plain), pattern) {
        (None, _) => return false,
        (Some(rest), "") => return rest.is_empty(),
        (Some(_), "*") => return true,
        (Some(rest), _) => rest.chars().collect(),
    };
    // Which prefixes of the text the pattern so far can match, by length.
    let mut reached = vec![false; text.len() + 1];
    reached[0] = true;
    for wanted in pattern.chars() {
        if wanted == '*' {
            let Some(shortest) = reached.iter().position(|&reached| reached) else { return false };
            reached[shortest..].fill(true);
        } else {
            for (at, &found) in text.iter().enumerate().rev() {
                reached[at + 1] = reached[at] && (wanted == '?' || wanted == found);
            }
            reached[0] = false;
        }
    }
    reached[text.len()]
}
