//! Messages for misspelt names.

/// Below this Jaro-Winkler similarity, a name is another name and no misspelling.
const NEAR: f64 = 0.75;
const MOST_LISTED: usize = 20;

fn likeness(name: &str, other: &str) -> f64 {
    strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase())
}

/// The one of `known` that `name` may be a misspelling of.
pub(crate) fn near_name<'a>(
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    // As `scheduler` for `kube-scheduler`.
    let is_last_word = |it: &str| it.rsplit_once('-').is_some_and(|(_, word)| word == name);
    let rank = |it| likeness(name, it).max(if is_last_word(it) { NEAR } else { 0.0 });
    let ranked = known.into_iter().map(|it| (rank(it), it)).filter(|it| it.0 >= NEAR);
    // The first of equally near names wins.
    ranked.min_by(|a, b| b.0.total_cmp(&a.0)).map(|it| it.1)
}

/// Says that `name` is no known `what`. It offers one of `known` if that is near, and else lists them.
pub fn unknown_name<'a>(
    what: &str,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let advice = match (near_name(name, known.iter().copied()), &known[..]) {
        (Some(near), _) => format!("did you mean `{near}`?"),
        (None, []) => "there are none".to_owned(),
        (None, [only]) => format!("the only one is `{only}`"),
        (None, all) => match all.split_at_checked(MOST_LISTED).filter(|it| !it.1.is_empty()) {
            Some((first, rest)) => {
                format!("choose from `{}`, and {} more", first.join("`, `"), rest.len())
            }
            None => format!("choose from `{}`", all.join("`, `")),
        },
    };
    format!("unknown {what} `{}`: {advice}", name.escape_debug())
}

/// Up to three of `known` that are near `name`, as a list in a sentence. It is empty if none is.
pub fn nearest_names(name: &str, known: impl IntoIterator<Item = String>) -> String {
    // Shared pairs of letters rank long names better, since many of them begin alike.
    let ranked = known.into_iter().map(|it| (strsim::sorensen_dice(name, &it), it));
    let mut ranked =
        Vec::from_iter(ranked.filter(|it| it.0 >= 0.5 || likeness(name, &it.1) >= 0.9));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    ranked.dedup();
    Vec::from_iter(ranked.iter().take(3).map(|it| format!("`{}`", it.1))).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_offered_only_when_it_is_near() {
        let advice = |name, known: &[&str]| unknown_name("phase", name, known.iter().copied());
        assert_eq!(advice("dwon", &["up", "down"]), "unknown phase `dwon`: did you mean `down`?");
        assert_eq!(
            advice("rest", &["up", "down"]),
            "unknown phase `rest`: choose from `up`, `down`"
        );
        assert_eq!(advice("rest", &["up"]), "unknown phase `rest`: the only one is `up`");
        assert!(advice("down", &["up", "scale-down"]).ends_with("did you mean `scale-down`?"));
        assert!(advice("rest", &["up"; 1000]).ends_with("`up`, and 980 more"));

        let fields = || ["image", "imagePullPolicy", "ports"].map(str::to_owned);
        assert_eq!(
            [nearest_names("imgae", fields()), nearest_names("colour", fields())],
            ["`image`", ""]
        );
    }
}
