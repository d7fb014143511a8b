//! Finds a container engine on which kind can work.

/// Runs a command, and returns its output if it succeeded.
pub(crate) type Ask<'a> = &'a dyn Fn(&str, &[&str]) -> Option<String>;

/// The error says why kind cannot work. `chosen` is the engine that the user has named to kind.
pub(crate) fn for_kind(chosen: Option<&str>, ask: Ask<'_>) -> Result<&'static str, String> {
    // Podman's shim answers to `docker` too, but kind must drive it as Podman.
    let is_docker = ask("docker", &["-v"]).is_some_and(|it| it.starts_with("Docker version"));
    let mut problem = "no container engine answers".to_owned();
    for (engine, query, sign) in [
        ("docker", "{{.SecurityOptions}}", "name=rootless"),
        ("podman", "{{.Host.Security.Rootless}}", "true"),
    ] {
        if chosen.is_some_and(|it| it != engine) || (engine == "docker" && !is_docker) {
            continue;
        }
        match ask(engine, &["info", "--format", query]) {
            Some(answer) if answer.contains(sign) => {
                problem = format!("{engine} is rootless, so kind's node cannot reach the fakes");
            }
            Some(_) => return Ok(engine),
            None => {}
        }
    }
    Err(problem)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DOCKER: (&str, &str) = ("docker -v", "Docker version 28.0.1, build 068a01e");
    const SHIM: (&str, &str) = ("docker -v", "podman version 5.4.0");

    fn pick(chosen: Option<&str>, answers: &[(&str, &str)]) -> Result<&'static str, String> {
        for_kind(chosen, &|program, args| {
            let question = format!("{program} {}", args[0]);
            answers.iter().find(|it| it.0 == question).map(|it| it.1.to_owned())
        })
    }

    #[test]
    fn podmans_shim_is_not_taken_for_docker() {
        let (docker, podman) = (("docker info", "[name=seccomp]"), ("podman info", "false"));
        assert_eq!(pick(None, &[DOCKER, docker, podman]), Ok("docker"));
        assert_eq!(pick(None, &[SHIM, docker, podman]), Ok("podman"));
        assert_eq!(pick(Some("podman"), &[DOCKER, docker, podman]), Ok("podman"));
    }

    #[test]
    fn an_engine_that_is_rootless_or_silent_is_passed_over() {
        let rootless = ("docker info", "[name=seccomp,profile=builtin name=rootless]");
        assert!(pick(None, &[DOCKER, rootless]).unwrap_err().starts_with("docker is rootless"));
        assert!(pick(None, &[("podman info", "true")]).unwrap_err().starts_with("podman is root"));
        assert_eq!(pick(None, &[DOCKER, rootless, ("podman info", "false")]), Ok("podman"));
        assert_eq!(pick(None, &[DOCKER]).unwrap_err(), "no container engine answers");
    }
}
