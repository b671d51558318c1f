- name: an old pin blocks a settle under its prefix until it is released
  needs: [pins]
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: pin, by: b, prefix: graphs/1/, as: reader}
    - {do: commit, ops: [[put, graphs/1/state, closing]], as: closing}
    - {do: settle, version: closing, prefix: graphs/2/}
    - do: settle
      version: closing
      prefix: graphs/
      timeout: 1
      error: timeout
      blocker: {client: b, reason: pin}
      eventually: true
    - {do: valid, by: b, hold: reader, expect: true}
    - {do: release, by: b, hold: reader}
    - {do: settle, version: closing, prefix: graphs/}

- name: a pin is void for good once its engine has died, and its fence refuses
  needs: [pins]
  lease: 4
  steps:
    - {do: start}
    - {do: pin, prefix: t/, as: writer}
    - {do: commit, fence: writer, ops: [[put, t/1, fenced]]}
    - {do: kill}
    - {do: get, key: t/1, freshness: latest, expect: fenced, eventually: true}
    - {do: valid, hold: writer, expect: false}
    - {do: commit, fence: writer, ops: [[put, t/1, late]], error: conflict, failed: {kind: fence}}
    - {do: commit, ops: [[put, t/2, x]], as: later}
    - {do: settle, version: later}
    - {do: get, key: t/1, freshness: latest, expect: fenced}

- name: one client at a time has a claim
  needs: [claims]
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: claim, key: jobs/1, as: first, expect: true}
    - {do: claim, by: b, key: jobs/1, expect: false}
    - {do: commit, fence: first, ops: [[put, jobs/1/owner, a]]}
    - {do: release, hold: first}
    - {do: claim, by: b, key: jobs/1, as: second, expect: true}
    - {do: valid, by: b, hold: second, expect: true}
    - {do: close, by: b}
    - {do: claim, key: jobs/1, expect: true, eventually: true}

- name: a claim passes on when its engine dies
  needs: [claims]
  lease: 4
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: claim, key: jobs/1, as: first, expect: true}
    - {do: kill}
    - {do: claim, by: b, key: jobs/1, expect: true, eventually: true}
    - {do: valid, hold: first, expect: false}
    - {do: commit, fence: first, ops: [[put, jobs/1/owner, a]], error: conflict, failed: {kind: fence}}

- name: finishing an intent touches its key or prefix
  needs: [intents]
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: intent, key: rows/1, as: one}
    - {do: intent, prefix: tables/, as: many}
    - {do: release, hold: one}
    - {do: release, hold: many}
    - {do: settle}
    - {do: heard, by: b, changes: [touch rows/1, touch_prefix tables/]}

- name: an open intent becomes a touch when its engine dies, and is stored again
  needs: [intents]
  lease: 4
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: intent, key: rows/1, as: open}
    - {do: kill}
    - {do: heard, by: b, changes: [touch rows/1], eventually: true}
    - {do: get, key: k, freshness: latest, eventually: true}
    - {do: settle}
    - {do: heard, by: b, changes: []}
    - {do: kill}
    - {do: heard, by: b, changes: [touch rows/1], eventually: true}
    - {do: settle, eventually: true}
    - {do: heard, by: b, changes: []}
    - {do: release, hold: open}
    - {do: settle}
    - {do: heard, by: b, changes: [touch rows/1]}

- name: a reconciler has caught up by the time that a settle returns
  needs: [reconcilers]
  steps:
    - {do: start}
    - {do: commit, ops: [[put, graphs/1, open]]}
    - {do: start, by: b}
    - {do: reconcile, by: b, prefix: graphs/}
    - {do: reconciled, by: b, key: graphs/1, expect: open, eventually: true}
    - {do: commit, ops: [[delete, graphs/1], [put, graphs/2, open], [put, other, x]], as: changed}
    - {do: settle, version: changed}
    - {do: reconciled, by: b, key: graphs/1, expect: null}
    - {do: reconciled, by: b, key: graphs/2, expect: open}
    - {do: reconciled, by: b, key: other, expect: null}

- name: a failing reconciler blocks a settle until it succeeds
  needs: [reconcilers]
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: reconcile, by: b, prefix: graphs/}
    - {do: source, key: graphs/1, value: fail}
    - {do: commit, ops: [[put, graphs/1, open]], as: opened}
    - do: settle
      version: opened
      timeout: 1
      error: timeout
      blocker: {client: b, reason: reconciler}
      eventually: true
    - {do: source, key: graphs/1, value: mended}
    - {do: settle, version: opened}
    - {do: reconciled, by: b, key: graphs/1, expect: open}
