//! The Lambda functions of iamready.
