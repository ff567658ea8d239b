#[derive(Debug, Default)]
pub(crate) struct Names;
