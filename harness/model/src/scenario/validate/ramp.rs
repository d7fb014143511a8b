//! The rules of a ramp.

use super::Validator;
use crate::scenario::{Measure, Ramp};

const PATH: &[&str] = &["ramp"];

impl Validator<'_> {
    pub(super) fn ramp(&mut self, ramp: &Ramp) {
        self.workload(PATH, &ramp.workload);
        self.time(PATH, "hold", ramp.hold);
        for (index, limit) in ramp.limits.iter().enumerate() {
            let path = ["ramp", "while", &index.to_string()];
            match limit.during {
                Some(_) => self.refuse(
                    &path,
                    "during",
                    "each rate is judged on its own: leave `during` out",
                ),
                None => self.expectation(&path, limit),
            }
        }
        let [from, required, to] = [ramp.from, ramp.required(), ramp.to].map(|it| it.each_second());
        let earlier_problems = self.problems.len();
        for (key, is_wrong, message) in [
            ("while", ramp.limits.is_empty(), "nothing could end the ramp: add an expectation"),
            ("from", ramp.from.is_zero(), "`from` must be more than zero"),
            ("to", to < from, "`to` is below `from`"),
            (
                "atLeast",
                from <= to && !(from..=to).contains(&required),
                "`atLeast` must lie between `from` and `to`",
            ),
            ("by", ramp.by.0 == 0, "`by` must be more than 0%"),
            ("hold", ramp.hold.as_secs() == 0, "less than 1s cannot show that a rate holds"),
        ] {
            if is_wrong {
                self.refuse(PATH, key, message);
            }
        }
        if self.problems.len() == earlier_problems {
            self.rates(ramp);
        }
    }

    fn rates(&mut self, ramp: &Ramp) {
        let rates = ramp.rates();
        if rates.len() > Ramp::MOST_RATES {
            self.refuse(
                PATH,
                "by",
                format!("this makes more than the limit of {} rates", Ramp::MOST_RATES),
            );
        }
        let replicas = self.replicas.get(ramp.workload.as_str()).copied().flatten();
        if let Some(Err(problem)) = replicas.map(|replicas| ramp.phase(ramp.to, replicas)) {
            self.refuse(PATH, "to", format!("{problem}: add replicas, or shorten `hold`"));
        }
        let needed = ramp
            .limits
            .iter()
            .filter(|it| matches!(it.that.measure(), Measure::PodLatency(_)))
            .map(|it| (it.that.statistic().samples_needed(), &it.that.name))
            .max();
        if let Some((needed, measure)) =
            needed.filter(|&(needed, _)| ramp.pods_at(ramp.from) < needed)
        {
            let message = format!(
                "{} replaces {} pods, and `{measure}` needs {needed}: raise `from` or `hold`",
                ramp.from,
                ramp.pods_at(ramp.from)
            );
            self.refuse(PATH, "from", message);
        }
        let phases = self.scenario.phases.iter().enumerate();
        for (index, _) in
            phases.filter(|(_, it)| rates.iter().any(|&rate| it.name == Ramp::phase_name(rate)))
        {
            self.refuse(
                &["phases", &index.to_string()],
                "name",
                "the ramp gives one of its phases this name",
            );
        }
    }
}
