//! Amazon Resource Names.

/// The parts of an ARN, borrowed from its text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Arn<'a> {
    pub partition: &'a str,
    pub service: &'a str,
    pub region: &'a str,
    pub account: &'a str,
    pub resource: &'a str,
}

impl<'a> Arn<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.strip_prefix("arn:")?.splitn(5, ':');
        let arn = Self {
            partition: parts.next()?,
            service: parts.next()?,
            region: parts.next()?,
            account: parts.next()?,
            resource: parts.next()?,
        };
        (!arn.partition.is_empty() && !arn.service.is_empty() && !arn.resource.is_empty()).then_some(arn)
    }

    /// Whether this stands for a whole account: `arn:aws:iam::123456789012:root`.
    pub fn is_account_root(&self) -> bool {
        self.service == "iam" && self.region.is_empty() && self.resource == "root"
    }

    /// `role` for `role/path/name`.
    pub fn resource_type(&self) -> &'a str {
        self.resource.split('/').next().unwrap_or_default()
    }

    /// `name` for `role/path/name`.
    pub fn name(&self) -> &'a str {
        self.resource.rsplit('/').next().unwrap_or_default()
    }

    /// `/path/` for `role/path/name`.
    pub fn path(&self) -> &'a str {
        match (self.resource.find('/'), self.resource.rfind('/')) {
            (Some(first), Some(last)) => &self.resource[first..=last],
            _ => "/",
        }
    }
}

/// Whether `text` is an account id: twelve digits.
pub fn is_account_id(text: &str) -> bool {
    text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit())
}
