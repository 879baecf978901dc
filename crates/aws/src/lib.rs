//! iamready's cloud traits on the official AWS SDKs.
