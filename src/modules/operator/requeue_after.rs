//! `requeue_after`: asks for another run.

use std::time::Duration;

use crate::graph::Footprint;
use crate::modules::{Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::map;

pub static MODULE: Module = Module {
    name: "operator_sdk.util.requeue_after",
    aliases: &[],
    summary: "Asks the operator to run again after a while. The run itself goes on to its end.",
    params: &[&[Param::new("time", Type::Str, "Hours, minutes and seconds, such as `90s` or `1h30m`.").required()]],
    free_form: FreeForm::Refused,
    supports_check_mode: false,
    footprint: |_| Footprint::default(),
    run: |call| Box::pin(run(call)),
};

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let time = call.args.text("time");
    let period =
        parse(time).ok_or_else(|| Failure::new(format!("invalid time input: {time:?} is not like 90s or 1h30m")))?;
    let result = map! { "changed" => false, "period" => time };
    Ok(Outcome { result, requeue_after: Some(period), ..Outcome::default() })
}

fn parse(time: &str) -> Option<Duration> {
    if time == "0" {
        return Some(Duration::ZERO);
    }
    let mut total = Duration::ZERO;
    let mut rest = Some(time).filter(|time| !time.is_empty())?;
    while !rest.is_empty() {
        let (digits, after) = rest.split_at(rest.find(|character: char| !character.is_ascii_digit())?);
        let mut units = [("ms", 1), ("s", 1000), ("m", 60_000), ("h", 3_600_000)].into_iter();
        let (after, milliseconds) = units.find_map(|(unit, length)| Some((after.strip_prefix(unit)?, length)))?;
        total += Duration::from_millis(milliseconds) * digits.parse::<u32>().ok()?;
        rest = after;
    }
    Some(total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_a_sum_of_numbers_with_units() {
        assert_eq!(parse("1h2m3s4ms"), Some(Duration::from_millis(3_723_004)));
        for time in ["", "5", "s", "1d", "1.5h", "-1s", "1h 2m", "99999999999h"] {
            assert_eq!(parse(time), None, "{time}");
        }
    }
}
