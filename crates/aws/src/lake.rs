//! Lake Formation and the Glue catalog.

use iamready_core::cloud::Lake;

use crate::Aws;

pub(crate) struct AwsLake;

impl AwsLake {
    pub(crate) fn new(_aws: &Aws) -> Self {
        Self
    }
}

impl Lake for AwsLake {}
