- name: a cached value is loaded once, and again after its key changes
  steps:
    - {do: start}
    - {do: start, by: b, mirror: []}
    - {do: source, key: rows/1, value: old}
    - {do: cached, by: b, key: rows/1, expect: old}
    - {do: source, key: rows/1, value: new}
    - {do: commit, ops: [[touch, rows/10], [touch_prefix, other/]], as: unrelated}
    - {do: settle, version: unrelated}
    - {do: cached, by: b, key: rows/1, expect: old}
    - {do: loads, by: b, key: rows/1, expect: 1}
    - {do: commit, ops: [[touch, rows/1]], as: touched}
    - {do: settle, version: touched, expect: touched}
    - {do: cached, by: b, key: rows/1, expect: new}
    - {do: cached, by: b, key: rows/1, expect: new}
    - {do: loads, by: b, key: rows/1, expect: 2}

- name: an absence is cached like a value
  steps:
    - {do: start}
    - {do: cached, key: rows/1, expect: null}
    - {do: cached, key: rows/1, expect: null}
    - {do: loads, key: rows/1, expect: 1}
    - {do: source, key: rows/1, value: made}
    - {do: commit, ops: [[touch, rows/1]]}
    - {do: cached, key: rows/1, expect: made}

- name: every kind of change drops what depends on it, by key or by prefix
  steps:
    - {do: start}
    - {do: cached, key: t/x/1}
    - {do: cached, key: t/x/}
    - {do: commit, ops: [[put, t/x/1, x]]}
    - {do: cached, key: t/x/1}
    - {do: cached, key: t/x/}
    - {do: commit, ops: [[delete, t/x/1]]}
    - {do: cached, key: t/x/1}
    - {do: cached, key: t/x/}
    - {do: commit, ops: [[touch_prefix, t/]]}
    - {do: cached, key: t/x/1}
    - {do: cached, key: t/x/}
    - {do: commit, ops: [[delete_prefix, t/x/2]]}
    - {do: cached, key: t/x/1}
    - {do: cached, key: t/x/}
    - {do: loads, key: t/x/1, expect: 4}
    - {do: loads, key: t/x/, expect: 5}

- name: a load that a change overtook is not kept
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: source, key: rows/1, value: old}
    - {do: begin_load, by: b, key: rows/1}
    - {do: source, key: rows/1, value: new}
    - {do: commit, ops: [[touch, rows/1]], as: touched}
    - {do: settle, version: touched}
    - {do: end_load, by: b, expect: old}
    - {do: cached, by: b, key: rows/1, expect: new}

- name: a load is kept when only other keys changed meanwhile
  steps:
    - {do: start}
    - {do: source, key: rows/1, value: old}
    - {do: begin_load, key: rows/1}
    - {do: commit, ops: [[touch, rows/2]]}
    - {do: end_load, expect: old}
    - {do: cached, key: rows/1, expect: old}
    - {do: loads, key: rows/1, expect: 1}

- name: a listener has heard every kind of change by the time that a settle returns
  steps:
    - {do: start}
    - {do: start, by: b, mirror: []}
    - {do: commit, ops: [[put, k/1, x], [put, k/2, x], [touch, k/3], [touch_prefix, t/]]}
    - {do: settle}
    - {do: heard, by: b, changes: [put k/1, put k/2, touch k/3, touch_prefix t/]}
    - {do: commit, ops: [[delete, k/1], [delete_prefix, u/]]}
    - {do: settle}
    - {do: heard, by: b, changes: [delete k/1, delete_prefix u/]}
