//! What is known of a container that really runs, as a process under test.

/// The fake node shows this in place of a script.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Actual {
    /// `None` until it is known which of the pod's containers it is, and so all must wait.
    pub(crate) container: Option<String>,
    pub(crate) starts: u32,
    pub(crate) exits: u32,
    /// That of the latest exit.
    pub(crate) exit_code: i32,
    pub(crate) is_ready: bool,
}
