//! The spec, plan, stages and ledger of iamready, with no cloud SDK.
