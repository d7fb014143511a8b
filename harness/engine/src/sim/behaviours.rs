//! Reads behaviour annotations. Thousands of pods have the same one, and YAML is slow to read.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use kubegale_model::{base::ParseError, scenario::Behaviour};

const MOST_KNOWN: usize = 256;

thread_local! {
    static KNOWN: RefCell<HashMap<String, Arc<Behaviour>>> = RefCell::default();
}

pub(crate) fn read(text: &str) -> Result<Arc<Behaviour>, ParseError> {
    KNOWN.with_borrow_mut(|known| {
        if let Some(behaviour) = known.get(text) {
            return Ok(Arc::clone(behaviour));
        }
        if known.len() == MOST_KNOWN {
            known.clear();
        }
        let behaviour = Arc::new(text.parse()?);
        known.insert(text.to_owned(), Arc::clone(&behaviour));
        Ok(behaviour)
    })
}
