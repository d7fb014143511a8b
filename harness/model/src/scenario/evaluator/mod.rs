//! Compiles and evaluates one minijinja expression in bounded time and memory.
//!
//! minijinja's fuel counts only the top level of a value, and constant folding ignores it. A list
//! can repeat another without copying it, so `([[0] * 9999] * 9999) | string` is cheap until the
//! last filter. Hence [`instrument`] passes every operand through a filter of [`limits`], which
//! measures the whole value before anything consumes it.

mod instrument;
mod limits;

use std::{
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::LazyLock,
};

use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value,
    machinery::{self, CodeGenerator, Instructions, Token},
};

/// One unit is an instruction, or 64 bytes that are read or written.
pub(super) const MAX_FUEL: usize = 1_000_000;
const MAX_PREFIX_OPERATORS: usize = 500;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(MAX_FUEL as u64));
    // The size of their output does not follow from the size of their input.
    for name in ["batch", "slice", "indent", "pprint"] {
        environment.remove_filter(name);
    }
    environment.remove_global("debug");
    limits::register_filters(&mut environment);
    environment
});

/// Whether the language itself defines `name`, as it does `range`.
pub(super) fn is_global(name: &str) -> bool {
    ENVIRONMENT.globals().any(|(global, _)| global == name)
}

pub(super) struct Expression<'source> {
    instructions: Instructions<'source>,
    /// The variables and functions that it refers to.
    pub(super) names: BTreeSet<&'source str>,
}

impl<'source> Expression<'source> {
    pub(super) fn compile(source: &'source str) -> Result<Self, Error> {
        check_prefix_operators(source)?;
        let (tree, names) = instrument::instrument_operands(&machinery::parse_expr(source)?)?;
        let mut generator = CodeGenerator::new("<expression>", source);
        generator.compile_expr(&tree);
        Ok(Self { instructions: generator.finish().0, names })
    }

    /// Returns the converted result, and the fuel that was consumed. A result can be lazy, so
    /// `convert` is a part of the evaluation, and must limit how much it reads.
    pub(super) fn evaluate<T>(
        &self,
        variables: Value,
        convert: fn(&Value) -> T,
    ) -> Result<(T, usize), Error> {
        let run = || {
            let (blocks, mut output) = (BTreeMap::new(), String::new());
            let (result, state) = machinery::eval(
                &ENVIRONMENT,
                &self.instructions,
                variables,
                &blocks,
                &mut machinery::make_string_output(&mut output),
                AutoEscape::None,
            )?;
            let (consumed, _) = state.fuel_levels().unwrap_or_default();
            Ok((convert(&result.unwrap_or_default()), consumed as usize))
        };
        // With overflow checks on, minijinja panics on a step near `i64::MIN` in a range or slice.
        let result = catch_unwind(AssertUnwindSafe(run))
            .unwrap_or_else(|_| Err(build_error("an argument is out of range".into())));
        result.map_err(|error| match error.kind() {
            ErrorKind::OutOfFuel => {
                build_error(format!("this takes more than the limit of {MAX_FUEL} operations"))
            }
            _ => error,
        })
    }
}

fn build_error(message: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, message)
}

/// minijinja's parser limits its recursion for brackets, but not for `-` and `not`.
fn check_prefix_operators(source: &str) -> Result<(), Error> {
    if source.len() <= MAX_PREFIX_OPERATORS {
        return Ok(());
    }
    let tokens = machinery::tokenize(source, true, Default::default()).map_while(Result::ok);
    let operator_count =
        tokens.filter(|(token, _)| matches!(token, Token::Minus | Token::Ident("not"))).count();
    if operator_count > MAX_PREFIX_OPERATORS {
        return Err(build_error(format!(
            "this has more than the limit of {MAX_PREFIX_OPERATORS} `-` and `not` operators"
        )));
    }
    Ok(())
}
