//! The filters that limit the size of each operand, and the work of the non-linear filters.

use minijinja::{
    Environment, Error, State, Value, filters,
    value::{Rest, ValueKind, ValueOrKwargs},
};

use super::build_error;

/// Returns its input unless that is too large. The name is no identifier, so `|` cannot name it.
pub(super) const CHECK_FILTER: &str = "check-size";
const MAX_OPERAND_BYTES: usize = 8 << 20;
/// What each value counts, beside its text.
const BYTES_PER_VALUE: usize = 8;
const BYTES_PER_FUEL: usize = 64;
/// Visiting a value costs as much as minijinja charges for one item of an iteration.
const VALUES_PER_FUEL: usize = 2;

/// The bytes that a filter may read or write, given its input and its arguments.
type EstimateWork = fn(&Value, &[Value]) -> Result<usize, Error>;

pub(super) fn register_filters(environment: &mut Environment<'static>) {
    environment.add_filter(CHECK_FILTER, check_operand);
    let non_linear: [(&str, Value, EstimateWork); _] = [
        ("dictsort", Value::from_function(filters::dictsort), estimate_comparisons),
        ("groupby", Value::from_function(filters::groupby), estimate_comparisons),
        ("max", Value::from_function(filters::max), estimate_comparisons),
        ("min", Value::from_function(filters::min), estimate_comparisons),
        ("sort", Value::from_function(filters::sort), estimate_comparisons),
        ("join", Value::from_function(filters::join), estimate_per_item),
        ("map", Value::from_function(filters::map), estimate_per_item),
        ("reject", Value::from_function(filters::reject), estimate_per_item),
        ("rejectattr", Value::from_function(filters::rejectattr), estimate_per_item),
        ("select", Value::from_function(filters::select), estimate_per_item),
        ("selectattr", Value::from_function(filters::selectattr), estimate_per_item),
        ("unique", Value::from_function(filters::unique), estimate_per_item),
        ("format", Value::from_function(filters::format), estimate_format),
        ("sum", Value::from_function(filters::sum), estimate_sum),
        ("trim", Value::from_function(filters::trim), estimate_trim),
    ];
    // They are replaced by name, because `map` looks up its filter at run time.
    for (name, filter, estimate_work) in non_linear {
        environment.add_filter(name, move |state: &mut State, all: Rest<ValueOrKwargs>| {
            let all = all.into_values();
            if let [input, arguments @ ..] = &all[..] {
                state.consume_fuel((estimate_work(input, arguments)? / BYTES_PER_FUEL) as u64)?;
            }
            filter.call(state, &all)
        });
    }
}

fn check_operand(state: &State, operand: &Value) -> Result<Value, Error> {
    let mut meter = Meter::default();
    meter.add_value(operand)?;
    state.consume_fuel(
        (meter.bytes / BYTES_PER_FUEL + meter.value_count / VALUES_PER_FUEL) as u64,
    )?;
    // A lazy sequence can cost more to iterate than its size shows, as a slice of a long one does.
    match operand.kind() {
        ValueKind::Iterable => Ok(operand.try_iter()?.collect()),
        _ => Ok(operand.clone()),
    }
}

/// Adds up the size of values, counting a shared one each time that it occurs.
#[derive(Default)]
struct Meter {
    bytes: usize,
    value_count: usize,
}

impl Meter {
    /// Stops as soon as the total exceeds [`MAX_OPERAND_BYTES`].
    fn add_value(&mut self, value: &Value) -> Result<(), Error> {
        self.value_count += 1;
        self.bytes += BYTES_PER_VALUE + value.as_str().map_or(0, str::len);
        if self.bytes > MAX_OPERAND_BYTES {
            return Err(build_error(format!(
                "a value is larger than the limit of {} MiB",
                MAX_OPERAND_BYTES >> 20
            )));
        }
        match value.kind() {
            ValueKind::Seq | ValueKind::Iterable => {
                value.try_iter()?.try_for_each(|item| self.add_value(&item))
            }
            ValueKind::Map => {
                let pairs = value.as_object().and_then(|object| object.try_iter_pairs());
                pairs.into_iter().flatten().try_for_each(|(key, field)| {
                    self.add_value(&key)?;
                    self.add_value(&field)
                })
            }
            _ => Ok(()),
        }
    }
}

fn measure_bytes<'v>(values: impl IntoIterator<Item = &'v Value>) -> Result<usize, Error> {
    let mut meter = Meter::default();
    values.into_iter().try_for_each(|value| meter.add_value(value))?;
    Ok(meter.bytes)
}

/// A string counts its characters, since filters iterate over those.
fn count_items(input: &Value) -> usize {
    input.len().or_else(|| input.try_iter().ok().map(Iterator::count)).unwrap_or(0)
}

/// The arguments are read once for each item.
fn estimate_per_item(input: &Value, arguments: &[Value]) -> Result<usize, Error> {
    Ok(count_items(input).saturating_mul(measure_bytes(arguments)?))
}

/// Each item may be compared with a lower-case copy of the largest, once for each attribute.
fn estimate_comparisons(input: &Value, arguments: &[Value]) -> Result<usize, Error> {
    let mut largest_item = 0;
    for item in input.try_iter().into_iter().flatten() {
        let field = (input.kind() == ValueKind::Map).then(|| input.get_item(&item)).transpose()?;
        largest_item = largest_item.max(measure_bytes(field.iter().chain([&item]))?);
    }
    // `sort(attribute="a,b")` builds a key of several values for each item.
    let attributes = arguments.last().and_then(|keywords| keywords.get_attr("attribute").ok());
    let key_count =
        attributes.as_ref().and_then(Value::as_str).map_or(1, |names| names.split(',').count());
    let per_item = largest_item.saturating_mul(key_count) + measure_bytes(arguments)?;
    Ok(count_items(input).saturating_mul(per_item))
}

/// Each `%(name)s` can print the same argument again.
fn estimate_format(input: &Value, arguments: &[Value]) -> Result<usize, Error> {
    let named_count = input.as_str().map_or(0, |format| format.matches("%(").count());
    Ok(named_count.saturating_mul(measure_bytes(arguments)?))
}

/// With a `start` that is no number, each item copies the concatenation of those before it.
fn estimate_sum(input: &Value, arguments: &[Value]) -> Result<usize, Error> {
    let is_given = |argument: &&Value| {
        !argument.is_kwargs() && !argument.is_none() && !argument.is_undefined()
    };
    let positional = arguments.get(1).filter(is_given).cloned();
    let start = positional.or_else(|| arguments.last()?.get_attr("start").ok());
    match start.filter(|start| !start.is_undefined() && !start.is_number()) {
        Some(_) => {
            Ok(count_items(input).saturating_mul(measure_bytes(arguments.iter().chain([input]))?))
        }
        None => estimate_per_item(input, arguments),
    }
}

/// Each character is compared with each of the characters to remove.
fn estimate_trim(input: &Value, arguments: &[Value]) -> Result<usize, Error> {
    Ok(measure_bytes([input])?.saturating_mul(measure_bytes(arguments)?))
}
