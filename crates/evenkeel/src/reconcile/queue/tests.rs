use super::*;

const NOW: Moment = Moment(1_000_000_000);

struct Scene(Queue, Mirror);

impl Scene {
    fn new() -> Self {
        Self(Queue::new("", ReconcileOptions::default(), NOW), Mirror::default())
    }

    fn put(&mut self, key: &str, revision: Revision, created: Revision) -> Entry {
        let entry = Entry::new(key, b"", Version { namespace: 1, revision, commit: 1 }, (created, 1));
        let changes = [Change { revision, kind: ChangeKind::Put, key: key.to_owned() }];
        self.1.apply(&changes, vec![entry.clone()]);
        self.0.changed(&changes, revision);
        entry
    }

    fn next(&mut self) -> Result<String, Moment> {
        self.0.next(&self.1, NOW).map(|(key, call)| match call {
            Call::Apply(entry) => format!("apply {key} {}", entry.version().revision),
            Call::Remove => format!("remove {key}"),
            Call::Check => format!("check {key}"),
        })
    }
}

#[test]
fn calls_for_one_key_never_overlap_and_skip_to_the_newest_entry() {
    let mut scene = Scene::new();
    let first = scene.put("a", 1, 1);
    assert_eq!(scene.next().unwrap(), "apply a 1");
    scene.put("a", 2, 1);
    scene.put("a", 3, 1);
    assert!(scene.next().is_err());
    scene.0.applied("a", &first);
    assert_eq!((scene.next().unwrap().as_str(), scene.0.oldest_need()), ("apply a 3", Some(2)));
}

#[test]
fn a_key_that_was_created_again_is_removed_first() {
    let mut scene = Scene::new();
    let first = scene.put("a", 1, 1);
    scene.next().unwrap();
    scene.0.applied("a", &first);
    scene.put("a", 3, 3);
    assert_eq!(scene.next().unwrap(), "remove a");
    scene.0.removed("a");
    assert_eq!(scene.next().unwrap(), "apply a 3");
}

#[test]
fn a_failing_key_waits_out_its_backoff_unless_its_entry_changes() {
    let mut scene = Scene::new();
    scene.put("a", 1, 1);
    scene.next().unwrap();
    scene.0.failed("a", Error::unavailable("no"), NOW, 1.0);
    assert_eq!(scene.next(), Err(NOW + Duration::from_millis(100)));
    scene.put("a", 2, 1);
    assert_eq!((scene.next().unwrap().as_str(), scene.0.oldest_need()), ("apply a 2", Some(1)));
}
