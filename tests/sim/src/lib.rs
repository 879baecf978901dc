//! The real stages against a seeded in-memory cloud, on virtual time.
