//! Patterns in which `*` stands for any text.

/// Whether `text` has a part that matches.
pub(crate) fn is_inside(pattern: &str, text: &str) -> bool {
    pattern.split('*').try_fold(text, |rest, piece| Some(rest.split_once(piece)?.1)).is_some()
}

/// Whether all of `text` matches.
pub(crate) fn is_whole(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, tail) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(head).and_then(|it| it.strip_suffix(tail));
    between.is_some_and(|it| is_inside(middle, it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_match_is_anchored_at_both_ends() {
        for (pattern, text, matches) in [
            ("web", "web", true),
            ("web", "web-1", false),
            ("pod/low-*", "pod/low-12", true),
            ("pod/low-*", "shop/pod/low-12", false),
            ("*/job/*-x", "shop/job/a-x", true),
            ("ab*b", "ab", false),
        ] {
            assert_eq!(is_whole(pattern, text), matches, "{pattern} on {text}");
        }
    }
}
