//! `k8s_event`: records an Event, counting repeats.

use crate::cluster::{Error, ObjectRef, Session, Verb, Write, optional};
use crate::graph::Objects;
use crate::modules::kubernetes::{connection, failure, target};
use crate::modules::{Args, Call, Failure, FreeForm, Module, Outcome, Param, Type};
use crate::value::{Map, Value, map};

pub static MODULE: Module = Module {
    name: "operator_sdk.util.k8s_event",
    aliases: &[],
    summary: "Records a Kubernetes Event.",
    params: &[PARAMS, connection::PARAMS],
    free_form: FreeForm::Refused,
    supports_check_mode: false,
    footprint: |known| {
        let mut footprint = target::writing(known, vec![target::named_of_kind(known, "Event")]);
        footprint.reads.extend(known.given("involvedObject").map(|involved| {
            let [kind, namespace, name] =
                ["kind", "namespace", "name"].map(|field| target::known_text(known, involved.get(field)));
            Objects { kind, namespace, name }
        }));
        footprint
    },
    run: |call| Box::pin(run(call)),
};

const PARAMS: &[Param] = &[
    target::NAME.required(),
    target::NAMESPACE.required(),
    Param::new("message", Type::Str, "What happened.").required(),
    Param::new("reason", Type::Str, "The same in one CamelCase word.").required(),
    Param::new("type", Type::Str, "How grave it is.").choices(&["Normal", "Warning"]),
    Param::new("reportingComponent", Type::Str, "The controller that reports it."),
    Param::new(
        "source",
        Type::Options(&[Param::new("component", Type::Str, "Its name.").required()]),
        "Who reports it.",
    ),
    Param::new("involvedObject", Type::Options(INVOLVED), "The object that it is about."),
    Param::new("appendTimestamp", Type::Bool, "Makes a new Event each time, by adding the time to its name."),
    Param::new("state", Type::Str, "`absent` deletes the Event.").choices(&["present", "absent"]).default("present"),
    Param::new("merge_type", Type::List(&Type::Str), "Has no effect."),
];

const INVOLVED: &[Param] = &[
    Param::new("apiVersion", Type::Str, "Its group and version.").required(),
    target::KIND.required(),
    target::NAME.required(),
    target::NAMESPACE.required(),
];

async fn run(call: &Call<'_>) -> Result<Outcome, Failure> {
    let session = connection::session(call).await?;
    let result = record(&session, &call.args).await;
    Ok(result.map_err(|error| failure::failed("Failed to record the event", &error))?.into())
}

async fn record(session: &Session, args: &Args) -> Result<Map, Error> {
    let now = jiff::Timestamp::now();
    let mut object = target::object(&session.kind("v1", "Event", true).await?, args);
    if args.text("state") == "absent" {
        let deleted = optional(session.write(Write::new(&object, Verb::Delete, Value::Null)).await)?;
        return Ok(
            map! { "changed" => deleted.is_some(), "result" => deleted.map_or(Map::new().into(), |it| it.object) },
        );
    }
    if args.flag("appendTimestamp") {
        object.name = format!("{}.{}", object.name, now.strftime("%F %T%.6f+00:00")).into();
    }
    let before = session.find(&object).await?;
    let repeated = before.as_ref().filter(|before| before["reason"] == args.text("reason"));
    let time = Value::from(now.strftime("%FT%TZ").to_string());
    let mut event = map! {
        "apiVersion" => "v1",
        "kind" => "Event",
        "metadata" => map! { "name" => object.name.clone(), "namespace" => object.namespace.clone() },
        "count" => repeated.and_then(|before| before["count"].as_i64()).unwrap_or(0) + 1,
        "firstTimestamp" => repeated.map_or(&time, |before| &before["firstTimestamp"]),
        "lastTimestamp" => &time,
        "involvedObject" => involved_object(session, &args.all()["involvedObject"]).await,
    };
    event.update(
        &["message", "reason", "type", "reportingComponent", "source"]
            .map(|name| (name, &args.all()[name]))
            .into_iter()
            .collect(),
    );
    session.caveats.note_unrepeatable("recorded an Event");
    let verb = if before.is_some() { Verb::MergePatch } else { Verb::Create };
    let after = session.write(Write::new(&object, verb, event)).await?.object;
    Ok(map! { "changed" => before.as_ref() != Some(&after), "result" => after })
}

/// With its uid and version if it can be read: an Event is worth having without them.
async fn involved_object(session: &Session, given: &Value) -> Value {
    let field = |name: &str| given[name].as_str();
    let live = async {
        let kind = session.kind(field("apiVersion")?, field("kind")?, false).await.ok()?;
        session.find(&ObjectRef::new(&kind, field("namespace")?, field("name")?)).await.ok()?
    };
    let mut involved = given.clone();
    if let Some(live) = live.await {
        ["uid", "resourceVersion"].into_iter().for_each(|name| involved.set(name, &live["metadata"][name]));
    }
    involved
}
