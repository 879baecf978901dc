//! The calls that only probes make.

use iamready_core::cloud::Probes;

use crate::Aws;

pub(crate) struct AwsProbes;

impl AwsProbes {
    pub(crate) fn new(_aws: &Aws) -> Self {
        Self
    }
}

impl Probes for AwsProbes {}
