//! Finds the credentials in a command line, and hides them.

use std::ops::Range;

use crate::base::{digest, redactor::DIGEST_PLACEHOLDER_PREFIX as HIDDEN};

/// Bounds the search for the `@` of a MySQL address, which would otherwise be quadratic.
const MAX_PASSWORD_LENGTH: usize = 256;
/// The flag of `kubectl create secret generic`.
const FROM_LITERAL: &str = "--from-literal";

/// Leaves 16 bits of a digest: enough to see that two values differ, and too few to find one.
pub(super) fn hide(text: &mut String) {
    if !text.is_empty() && !text.starts_with(HIDDEN) {
        *text = format!("{HIDDEN}{:04x}]", digest(0, text) % 0xffff);
    }
}

pub(super) fn names_a_credential(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_reference =
        ["file", "path", "dir", "name", "namespace"].iter().any(|it| name.ends_with(it));
    let has_word =
        ["token", "secret", "passw", "passphrase", "credential", "bearer", "authorization"]
            .iter()
            .any(|it| name.contains(it));
    let has_ending = ["key", "pass", "pwd", "auth", "dsn"].iter().any(|it| name.ends_with(it));
    !is_reference && (has_word || has_ending)
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

/// Its length, given what follows the user in Go's `user:password@tcp(host)/name`.
fn mysql_password(after_user: &str) -> Option<usize> {
    let rest = after_user.strip_prefix(':')?;
    let word = rest[..rest.floor_char_boundary(MAX_PASSWORD_LENGTH)].split(' ').next()?;
    word.rfind("@tcp(").or(word.rfind("@unix("))
}

/// Where credentials stand in an argument, which can be a whole shell script.
pub(super) fn credentials_in(text: &str) -> Vec<Range<usize>> {
    find_credentials(text, Context::from_arguments(&[text]))
}

/// What the rest of a command line says about the meaning of its flags.
#[derive(Clone, Copy)]
struct Context {
    /// It names the kind Secret, and so can hold the data of one.
    is_on_secrets: bool,
    reads_standard_input: bool,
    has_curl: bool,
    has_mysql: bool,
}

impl Context {
    fn from_arguments(arguments: &[impl AsRef<str>]) -> Self {
        let has_word = |test: fn(&str) -> bool| {
            arguments
                .iter()
                .flat_map(|text| text.as_ref().split(|c: char| !c.is_ascii_alphabetic()))
                .any(test)
        };
        Self {
            is_on_secrets: has_word(super::is_secret),
            reads_standard_input: has_word(|word| word == "stdin"),
            has_curl: has_word(|word| word == "curl"),
            has_mysql: has_word(|word| {
                ["mariadb", "mysql", "mysqladmin", "mysqldump"].contains(&word)
            }),
        }
    }

    /// Whether the argument after `flag` is a credential.
    fn takes_credential(self, flag: &str) -> bool {
        (self.has_curl && ["-u", "--user"].contains(&flag))
            || (flag.starts_with('-') && flag.chars().all(is_in_name) && names_a_credential(flag))
    }
}

/// The last word of the command at the start of `script`, if its output goes into a pipe.
fn find_piped_word(script: &str) -> Option<Range<usize>> {
    let command = script
        [..script.find(['|', ';', '\n']).filter(|end| script[*end..].starts_with('|'))?]
        .trim_end();
    match command.chars().next_back()? {
        quote @ ('"' | '\'') => {
            Some(command[..command.len() - 1].rfind(quote)? + 1..command.len() - 1)
        }
        _ => Some(command.rfind(' ')? + 1..command.len()),
    }
}

/// The value in `KEY=VALUE` at the start of `text`, which a shell reads if `is_script`.
fn find_literal_value(text: &str, is_script: bool) -> Option<Range<usize>> {
    let start = text.find('=')? + 1;
    if !is_script {
        return Some(start..text.len());
    }
    let is_quote = |c: &char| ['"', '\''].contains(c);
    let outer_quote = text.chars().next().filter(is_quote);
    let inner_quote = text[start..].chars().next().filter(|c| outer_quote.is_none() && is_quote(c));
    let start = start + usize::from(inner_quote.is_some());
    let length = match outer_quote.or(inner_quote) {
        Some(quote) => text[start..].find(quote),
        None => text[start..].find(|c: char| c.is_whitespace() || ";&|".contains(c)),
    };
    Some(start..length.map_or(text.len(), |length| start + length))
}

fn find_credentials(text: &str, context: Context) -> Vec<Range<usize>> {
    let is_on_secrets = context.is_on_secrets;
    let (mut found, mut at, mut is_in_data) = (Vec::new(), 0, false);
    while let Some(skipped) = text[at..].find(is_in_name) {
        let start = at + skipped;
        at = text[start..].find(|c| !is_in_name(c)).map_or(text.len(), |length| start + length);
        let (name, rest) = (&text[start..at], text[at..].trim_start_matches(['"', '\'']));
        let value = if let Some(address) = rest.strip_prefix("://") {
            let authority = address.split(['/', ' ']).next().unwrap_or_default();
            let user = authority.rsplit_once('@').map_or("", |(user, _)| user);
            let start = text.len() - address.len();
            start..start + user.len()
        } else if let Some(length) = mysql_password(rest) {
            let start = text.len() - rest.len() + 1;
            start..start + length
        } else if context.has_mysql && name.starts_with("-p") && name.len() > 2 {
            start + 2..text[at..].find(char::is_whitespace).map_or(text.len(), |length| at + length)
        } else if is_on_secrets
            && context.reads_standard_input
            && ["echo", "printf"].contains(&name)
        {
            let Some(word) = find_piped_word(&text[at..]) else { continue };
            at + word.start..at + word.end
        } else if text[..start].ends_with('<') && rest.starts_with('>') && names_a_credential(name)
        {
            let start = text.len() - rest.len() + 1;
            let Some(length) =
                text[start..].find('<').filter(|length| text[start + length..].starts_with("</"))
            else {
                continue;
            };
            start..start + length
        } else if is_on_secrets && name == FROM_LITERAL {
            let literal = text[at..].trim_start_matches(['=', ' ']);
            let Some(value) = find_literal_value(literal, start > 0) else { continue };
            let offset = text.len() - literal.len();
            offset + value.start..offset + value.end
        } else if is_on_secrets && ["data", "stringData"].contains(&name) {
            // A manifest, a merge patch or the path of a JSON patch.
            is_in_data |= rest.starts_with([':', '/']);
            continue;
        } else if is_in_data && ["apiVersion", "kind", "metadata", "op", "type"].contains(&name) {
            is_in_data = false;
            continue;
        } else if is_in_data || names_a_credential(name) || context.takes_credential(name) {
            let takes_a_word = name.starts_with('-') || name.eq_ignore_ascii_case("bearer");
            // INI and TOML have spaces around the `=`.
            let assigned = rest.trim_start_matches(' ').strip_prefix("= ");
            let value = assigned
                .or(rest.strip_prefix(['=', ':']))
                .or(rest.strip_prefix(' ').filter(|_| takes_a_word));
            let Some(value) = value.map(str::trim_start) else { continue };
            let value =
                ["Bearer ", "Basic "].iter().find_map(|it| value.strip_prefix(it)).unwrap_or(value);
            let (value, ends) = match value.split_at_checked(1) {
                Some((quote @ ("\"" | "'"), inside)) => (inside, inside.find(quote)),
                _ if is_in_data => (value, value.find(['\n', ',', '}'])),
                // An argument that is one flag has no shell to split it.
                _ if start == 0 && name.starts_with('-') => (value, None),
                _ => (value, value.find(|c: char| c.is_whitespace() || "\"'".contains(c))),
            };
            let start = text.len() - value.len();
            start..start + ends.unwrap_or(value.len())
        } else {
            continue;
        };
        if !value.is_empty() && !text[value.start..].starts_with(HIDDEN) {
            at = value.end;
            found.push(value);
        }
    }
    found
}

/// For each argument, where credentials stand in it.
pub(super) fn credentials_of(command: &[String]) -> Vec<Vec<Range<usize>>> {
    let context = Context::from_arguments(command);
    let places =
        command.iter().enumerate().map(|(index, argument)| match command[..index].last() {
            Some(flag) if context.is_on_secrets && flag == FROM_LITERAL => {
                Vec::from_iter(find_literal_value(argument, false))
            }
            Some(flag) if context.takes_credential(flag) && !argument.starts_with("--") => {
                Vec::from_iter(std::iter::once(0..argument.len()))
            }
            _ => find_credentials(argument, context),
        });
    places.collect()
}

pub(super) fn hide_arguments(command: &mut [String]) {
    let places = credentials_of(command);
    for (argument, places) in command.iter_mut().zip(places) {
        for place in places.into_iter().rev() {
            let mut hidden = argument[place.clone()].to_owned();
            hide(&mut hidden);
            argument.replace_range(place, &hidden);
        }
    }
}
