//! Selectors in the calls that we make and answer.

use kubegale_model::base::Selector;

pub(crate) fn parse(text: &str) -> Result<Selector, String> {
    text.parse::<Selector>().map_err(|it| it.to_string())
}

/// `path` with the selectors that are not empty.
pub(crate) fn narrowed(path: &str, labels: &str, fields: &str) -> String {
    let pairs = [("labelSelector", labels), ("fieldSelector", fields)].into_iter();
    let mut query = form_urlencoded::Serializer::new(String::new());
    match query.extend_pairs(pairs.filter(|(_, selector)| !selector.is_empty())).finish() {
        query if query.is_empty() => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}
