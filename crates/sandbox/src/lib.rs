//! Third-party AWS emulators behind a proxy that adds IAM lag and faults.
