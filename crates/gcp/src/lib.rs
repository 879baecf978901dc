//! iamready's project IAM trait on Google's official client.
