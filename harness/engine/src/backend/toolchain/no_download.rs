//! What stands in for downloads without the feature `download`.

use std::path::Path;

use super::{Platform, Source};
use crate::{
    error::{Error, Result},
    options::Options,
};

pub(super) async fn newest_patch(minor: &str, _: Platform, _: &Options) -> Result<String> {
    Err(Error::bad_input(format!(
        "name a patch release: finding the newest {minor} needs the `download` feature"
    )))
}

pub(super) async fn install(
    program: &str,
    _: &Source,
    _: Platform,
    dir: &Path,
    _: &Options,
) -> Result<()> {
    Err(Error::environment(format!(
        "{program} is not in {}, and fetching it needs the `download` feature",
        dir.display()
    )))
}
