//! The table under the orders in which replies and events can arrive.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::*;
use crate::cluster::cache::{Listener, Recipient};
use crate::cluster::{Cause, Event, Selector};

/// ConfigMaps, of which `one` belongs to a watched App.
struct Scene {
    table: Table,
    us: Author,
    events: UnboundedReceiver<Event>,
}

fn key() -> Key {
    Key::new("shop", "one")
}

fn owned(version: u64, colour: &str) -> String {
    let owners = r#""ownerReferences":[{"apiVersion":"example.com/v1","kind":"App","name":"app"}]"#;
    let metadata = format!(r#""namespace":"shop","name":"one","uid":"u","resourceVersion":"{version}",{owners}"#);
    format!(r#"{{"metadata":{{{metadata}}},"data":{{"colour":"{colour}"}},"status":{{"at":{version}}}}}"#)
}

fn header(json: &str) -> Header<'_> {
    Header::parse(json).expect("valid")
}

impl Scene {
    /// `one` is red, at version 1.
    fn new() -> Scene {
        let mut scene = Scene::unlisted();
        scene.watch(&owned(1, "red"));
        scene
    }

    fn unlisted() -> Scene {
        let (sender, events) = unbounded_channel();
        let controller = Arc::new(Controller::new("example.com/v1", "App", sender));
        let kind = Kind { subresources: vec!["status".into()], ..Kind::default() };
        let mut table = Table::new(Arc::new(kind), vec![controller.clone()]);
        let app = Recipient { controller, namespace: "shop".into(), name: "app".into() };
        table.audience.watch_for(&app);
        Scene { table, us: Author(Some(app)), events }
    }

    fn list(&mut self, version: u64, one: Option<&str>) {
        let expected = self.table.expect_list();
        self.table.begin_list(version, expected);
        one.iter().for_each(|json| self.table.listed(&header(json)));
        self.table.end_list(version, |_| one.is_some());
    }

    fn watch(&mut self, json: &str) {
        self.table.watched(&header(json));
        self.table.advance(header(json).version());
    }

    fn reply(&mut self, json: &str) {
        self.table.land(&key(), &Landing::Stored(&header(json)), &self.us);
    }

    fn write(&mut self, json: &str) {
        self.table.take_off(&key());
        self.reply(json);
    }

    /// `None` if the server would be asked.
    fn versions(&mut self, selection: &Selection) -> Option<Vec<u64>> {
        Some(self.table.select(selection)?.iter().map(|snapshot| header(&snapshot.0).version()).collect())
    }

    fn read(&mut self) -> Option<Vec<u64>> {
        self.versions(&Selection::Named(key()))
    }

    fn causes(&mut self) -> Vec<Cause> {
        let events = std::iter::from_fn(|| self.events.try_recv().ok());
        events.filter_map(|event| if let Event::Dependent { cause, .. } = event { Some(cause) } else { None }).collect()
    }
}

#[test]
fn only_an_outside_edit_or_deletion_reaches_the_owner() {
    let mut scene = Scene::new();
    scene.watch(&owned(2, "red"));
    assert_eq!(scene.causes(), []);
    scene.watch(&owned(3, "blue"));
    scene.table.watched_deletion(&header(&owned(4, "blue")));
    assert_eq!(scene.causes(), [Cause::Edited, Cause::Deleted]);
}

#[test]
fn late_events_do_not_revive_what_we_deleted() {
    let mut scene = Scene::new();
    scene.table.take_off(&key());
    scene.table.land(&key(), &Landing::Removed, &scene.us);
    scene.watch(&owned(2, "red"));
    assert_eq!(scene.read(), Some(vec![]));
    scene.table.watched_deletion(&header(&owned(3, "red")));
    assert_eq!((scene.causes(), scene.table.entries.len()), (vec![], 0));
}

#[test]
fn a_late_reply_does_not_revive_what_the_watch_saw_go() {
    let mut scene = Scene::new();
    scene.table.take_off(&key());
    scene.watch(&owned(2, "blue"));
    scene.table.watched_deletion(&header(&owned(3, "blue")));
    scene.table.advance(3);
    scene.reply(&owned(2, "blue"));
    assert_eq!((scene.read(), scene.causes()), (Some(vec![]), vec![Cause::Deleted]));
}

#[test]
fn a_lost_reply_sends_reads_to_the_server_until_one_has_been_there() {
    let mut scene = Scene::new();
    scene.table.take_off(&key());
    scene.table.land(&key(), &Landing::Unknown, &scene.us);
    assert_eq!(scene.read(), None);
    scene.table.fetched(&header(&owned(2, "blue")));
    assert_eq!(scene.read(), Some(vec![2]));
}

#[test]
fn a_write_stays_settled_through_status_changes_but_not_through_edits() {
    let mut scene = Scene::new();
    scene.write(&owned(2, "blue"));
    scene.watch(&owned(3, "blue"));
    scene.table.settle(&key(), 2, 7);
    scene.watch(&owned(4, "blue"));
    assert!(scene.table.is_settled(&key(), 7));
    scene.watch(&owned(5, "green"));
    scene.table.settle(&key(), 2, 7);
    assert!(!scene.table.is_settled(&key(), 7));
}

#[test]
fn a_new_list_announces_what_went_unseen() {
    let mut scene = Scene::new();
    scene.list(5, Some(&owned(3, "blue")));
    scene.list(9, None);
    assert_eq!((scene.read(), scene.causes()), (Some(vec![]), vec![Cause::Edited, Cause::Deleted]));
}

/// What a list at version 9 may show of an object that was red at version 2, and what its owner must hear.
fn fates() -> [(Option<String>, Vec<Cause>); 4] {
    [
        (Some(owned(2, "red")), vec![]),
        (Some(owned(3, "red")), vec![]),
        (Some(owned(3, "blue")), vec![Cause::Edited]),
        (None, vec![Cause::Deleted]),
    ]
}

#[test]
fn what_we_made_before_the_first_list_is_compared_with_it_however_long_that_was_denied() {
    for (listed, expected) in fates() {
        let mut scene = Scene::unlisted();
        scene.write(&owned(2, "red"));
        scene.table.trim();
        scene.list(9, listed.as_deref());
        assert_eq!(scene.causes(), expected, "{listed:?}");
    }
}

#[test]
fn a_reply_that_a_list_overtook_is_compared_with_it() {
    let reply = owned(2, "red");
    for (listed, expected) in fates() {
        let mut scene = Scene::unlisted();
        let baseline = scene.table.baseline(&key());
        scene.table.take_off(&key());
        scene.list(9, listed.as_deref());
        scene.table.check_reply(&header(&reply), baseline);
        scene.reply(&reply);
        assert_eq!((scene.causes(), scene.table.is_rewound), (expected.clone(), false), "a write, and {listed:?}");

        let mut scene = Scene::unlisted();
        scene.list(9, listed.as_deref());
        scene.table.compare_with_list(&header(&reply), 0);
        assert_eq!(scene.causes(), expected, "a read, and {listed:?}");
    }
}

#[test]
fn a_restore_is_believed_whether_versions_fell_or_were_bumped() {
    for version in [3, 1_000_000] {
        let mut scene = Scene::new();
        scene.write(&owned(7, "blue"));
        scene.watch(&owned(7, "blue"));
        scene.list(version, Some(&owned(1, "red")));
        assert_eq!((scene.read(), scene.causes()), (Some(vec![1]), vec![Cause::Edited]), "{version}");

        scene.table.take_off(&key());
        scene.table.land(&key(), &Landing::Removed, &scene.us);
        scene.list(version, Some(&owned(1, "red")));
        assert_eq!(scene.read(), Some(vec![1]), "{version}");
    }
}

#[test]
fn a_reply_from_the_past_stops_reads_until_the_next_list() {
    let mut scene = Scene::new();
    scene.watch(&owned(7, "red"));
    scene.table.check_reply(&header(&owned(4, "blue")), scene.table.baseline(&key()));
    assert_eq!(scene.read(), None);
    scene.list(5, Some(&owned(4, "blue")));
    assert_eq!(scene.read(), Some(vec![4]));
}

#[test]
fn a_kind_that_cannot_be_listed_keeps_a_bounded_number_of_entries() {
    let mut scene = Scene::unlisted();
    scene.table.audience.add(Selection::Named(key()), Listener::Keep);
    scene.write(&owned(1, "red"));
    scene.table.fetched(&header(r#"{"metadata":{"name":"stranger","resourceVersion":"9999"}}"#));
    for version in 2..1500 {
        scene.table.fetched(&header(&owned(version, "red").replace("\"one\"", &format!("\"n{version}\""))));
    }
    scene.table.trim();
    let kept = ["one", "n2", "n1499"].map(|name| scene.table.peek(&Key::new("shop", name)).is_some());
    assert_eq!((scene.table.entries.len(), kept), (1001, [true, false, true]));
}

#[test]
fn without_numeric_versions_changes_are_told_but_no_read_is_answered() {
    let opaque =
        |version: &str, colour| owned(1, colour).replace(r#"Version":"1""#, &format!(r#"Version":"{version}""#));
    for [first, second, third] in [["x", "b", "k"], ["", "", ""]] {
        let mut scene = Scene::unlisted();
        scene.list(0, Some(&opaque(first, "red")));
        scene.list(0, Some(&opaque(first, "red")));
        scene.write(&opaque(second, "blue"));
        scene.watch(&opaque(second, "blue"));
        assert_eq!((scene.read(), scene.causes()), (None, vec![]));
        scene.watch(&opaque(third, "green"));
        scene.list(0, None);
        assert_eq!((scene.read(), scene.causes()), (None, vec![Cause::Edited, Cause::Deleted]));
    }
}

#[test]
fn a_stranger_has_a_body_only_while_someone_wants_it() {
    let stranger = r#"{"metadata":{"namespace":"shop","name":"x","resourceVersion":"2","labels":{"a":"1","b":"2"}}}"#;
    let labelled = |text| Selection::Labelled {
        namespace: "shop".into(),
        selector: Selector::parse(text).expect("valid"),
        fields: Default::default(),
    };
    let mut scene = Scene::new();
    scene.watch(stranger);
    assert_eq!(scene.versions(&labelled("a=1,b=3")), Some(vec![]));
    assert_eq!(scene.versions(&labelled("a=1")), None);
    let ticket = scene.table.audience.add(labelled("a=1"), Listener::Keep);
    scene.table.fetched(&header(stranger));
    assert_eq!(scene.versions(&labelled("a=1")), Some(vec![2]));
    scene.table.unsubscribe(ticket);
    assert_eq!(scene.versions(&labelled("a=1")), None);
}

#[test]
fn however_the_watch_lags_we_see_our_writes_and_hear_of_exactly_the_others() {
    for seed in 0..500 {
        let (mut scene, mut random) = (Scene::new(), StdRng::seed_from_u64(seed));
        let mut undelivered = std::collections::VecDeque::new();
        let mut outside_edits = 0;
        for version in 2..12 {
            let (json, is_ours) = (owned(version, &version.to_string()), random.random_bool(0.8));
            undelivered.push_back(json.clone());
            if is_ours {
                scene.table.take_off(&key());
            }
            for event in undelivered.drain(..random.random_range(0..=undelivered.len())) {
                scene.watch(&event);
            }
            if is_ours {
                scene.reply(&json);
                assert_eq!(scene.read(), Some(vec![version]), "seed {seed}");
            } else {
                outside_edits += 1;
            }
        }
        undelivered.iter().for_each(|event| scene.watch(event));
        assert_eq!(scene.causes(), vec![Cause::Edited; outside_edits], "seed {seed}");
        assert!(scene.table.flights.is_empty() && scene.table.leaps.is_empty(), "seed {seed}");
    }
}
