//! The global functions, and the methods of the engine's own objects.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use jiff::tz::TimeZone;

use super::Undefined;
use super::objects::{Cycler, Joiner, Loop, Namespace, Native};
use super::scope::Parent;
use crate::template::builtin::{Builtin, Catalogue, Entry};
use crate::template::call::{Call, Function};
use crate::template::python::{dates, sequence};
use crate::template::{Error, Outside, limits, lookup, methods};
use crate::value::{List, Value};

type Declared = Builtin<Function>;

static GLOBALS: LazyLock<Catalogue<Function>> = LazyLock::new(|| Catalogue::new(&[FUNCTIONS]));
static LOOP: LazyLock<Catalogue<Function>> = LazyLock::new(|| Catalogue::new(&[LOOP_METHODS]));
static CYCLER: LazyLock<Catalogue<Function>> = LazyLock::new(|| Catalogue::new(&[CYCLER_METHODS]));

const FUNCTIONS: &[Declared] = &[
    Declared::bare("lookup(name, /, *terms, **options)", |call| lookup::from_template(call, false)).lenient(),
    Declared::bare("query(name, /, *terms, **options)", |call| lookup::from_template(call, true))
        .aliases(&["q"])
        .lenient(),
    Declared::bare("range(*bounds)", range),
    Declared::bare("dict(*pairs, **named)", |call| methods::entries_given(call).map(Value::Map)).lenient(),
    Declared::bare("namespace(*pairs, **named)", namespace).lenient(),
    Declared::bare("now(utc=False, fmt=None)", now),
    Declared::bare("undef(hint='Mandatory variable has not been overridden')", |call| {
        Ok(Undefined::because(call.arg("hint").to_string()))
    }),
    Declared::bare("cycler(*items)", |call| {
        Ok(Value::object(Cycler { items: at_least_one(call)?, position: 0.into() }))
    }),
    Declared::bare("joiner(sep=', ')", |call| {
        Ok(Value::object(Joiner { separator: call.arg("sep").to_string(), calls: 0.into() }))
    }),
];

const LOOP_METHODS: &[Declared] = &[
    Declared::bare("cycle(*items)", |call| {
        let index = call.input.as_object::<Loop>().map_or(0, |each| each.index);
        at_least_one(call).map(|items| items[index % items.len()].clone())
    }),
    Declared::bare("changed(*values)", |call| {
        let seen = Some(Value::from(call.rest.clone()).repr());
        let changed = |each: &Loop| std::mem::replace(&mut *each.last_seen.lock(), seen.clone()) != seen;
        Ok(call.input.as_object().is_some_and(changed).into())
    }),
];

const CYCLER_METHODS: &[Declared] = &[
    Declared::bare("next()", |call| {
        let next = |c: &Cycler| c.items[c.position.fetch_add(1, Ordering::Relaxed) % c.items.len()].clone();
        Ok(call.input.as_object().map(next).into())
    }),
    Declared::bare("reset()", |call| {
        call.input.as_object::<Cycler>().inspect(|cycler| cycler.position.store(0, Ordering::Relaxed));
        Ok(Value::Null)
    }),
];

pub fn global(name: &str) -> Option<Value> {
    GLOBALS.find(name).map(|entry| Value::object(Native { entry, receiver: List::new() }))
}

pub fn method(owner: &Value, name: &str) -> Option<&'static Entry<Function>> {
    owner.as_object::<Loop>().map(|_| &LOOP).or(owner.as_object::<Cycler>().map(|_| &CYCLER))?.find(name)
}

fn at_least_one(call: &Call<'_>) -> Result<List, Error> {
    if call.rest.is_empty() {
        Err(Error::failed("there is nothing to cycle through"))
    } else {
        Ok(call.rest.iter().collect())
    }
}

fn range(call: &Call<'_>) -> Result<Value, Error> {
    let bounds: Vec<i128> =
        call.rest.iter().map(|bound| sequence::index(bound).map(i128::from)).collect::<Result<_, _>>()?;
    let (start, stop, step) = match bounds[..] {
        [stop] => (0, stop, 1),
        [start, stop] => (start, stop, 1),
        [start, stop, step] if step != 0 => (start, stop, step),
        _ => return Err(Error::failed("`range` takes a stop, or a start, a stop and a step other than zero")),
    };
    let count = ((stop - start + step - step.signum()) / step).max(0);
    limits::check_items(count.try_into().unwrap_or(usize::MAX))?;
    Ok((0..count).map(|index| start + index * step).collect())
}

fn namespace(call: &Call<'_>) -> Result<Value, Error> {
    let entries = methods::entries_given(call)?;
    let frames = &mut *call.render.frames.borrow_mut();
    let frame = frames.open(Parent::Nothing);
    entries.iter().for_each(|(name, value)| frames.set(frame, &name.to_string().into(), value.clone()));
    Ok(Value::object(Namespace(frames.keep(frame))))
}

fn now(call: &Call<'_>) -> Result<Value, Error> {
    call.render.context.before(Outside::Clock)?;
    let zone = if call.flag("utc") { TimeZone::UTC } else { TimeZone::system() };
    let time = dates::to_microseconds(zone.to_datetime(jiff::Timestamp::now()));
    if call.flag("fmt") {
        dates::format(time, None, call.str("fmt")?).map(Value::from)
    } else {
        Ok(Value::DateTime(time, None))
    }
}
