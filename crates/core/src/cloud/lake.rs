//! Lake Formation and the Glue catalog.

pub trait Lake: Send + Sync {}
