//! The calls that only probes make.

use iamready_core::cloud::Probes;

use crate::Process;

impl Probes for Process {}
