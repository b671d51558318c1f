- name: a client that has closed is not waited for
  lease: 600
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: close, by: b}
    - {do: commit, ops: [[put, k, x]], as: written}
    - {do: settle, version: written, timeout: 20}

- name: the death of an engine costs no flush and loses no change
  lease: 4
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: source, key: rows/1, value: old}
    - {do: source, key: rows/2, value: old}
    - {do: cached, key: rows/1, expect: old}
    - {do: cached, key: rows/2, expect: old}
    - {do: source, key: rows/1, value: unrecorded}
    - {do: source, key: rows/2, value: new}
    - {do: kill}
    - {do: commit, by: b, ops: [[touch, rows/2], [put, k, x]], as: touched, eventually: true}
    - {do: settle, by: b, version: touched}
    - {do: cached, key: rows/2, expect: new}
    - {do: get, key: k, expect: x, eventually: true}
    - {do: cached, key: rows/1, expect: old, eventually: true}
    - {do: heard, changes: [touch rows/2, put k]}

- name: a commit goes through although its engine has just died
  steps:
    - {do: start}
    - {do: kill}
    - {do: commit, if: [[absent, k]], ops: [[put, k, x]]}
    - {do: get, key: k, expect: x}

- name: past the lease a mirror read is stale and a cache reads through
  lease: 3
  steps:
    - {do: start}
    - {do: commit, ops: [[put, k, x]]}
    - {do: source, key: rows/1, value: old}
    - {do: cached, key: rows/1, expect: old}
    - {do: freeze}
    - {do: get, key: k, error: stale, eventually: true}
    - {do: get, key: k, freshness: any, expect: x}
    - {do: source, key: rows/1, value: new}
    - {do: cached, key: rows/1, expect: new}
    - {do: source, key: rows/1, value: newer}
    - {do: cached, key: rows/1, expect: newer}
    - {do: source, key: rows/2, value: during}
    - {do: cached, key: rows/2, expect: during}
    - {do: source, key: rows/2, value: after}
    - {do: thaw}
    - {do: get, key: k, expect: x, eventually: true}
    - {do: cached, key: rows/2, expect: after}

- name: a restored store resets the mirror, the caches and the listeners
  lease: 4
  steps:
    - {do: start}
    - {do: commit, ops: [[put, kept, x]]}
    - {do: backup}
    - {do: commit, ops: [[put, lost, x]], as: discarded}
    - {do: source, key: rows/1, value: old}
    - {do: cached, key: rows/1, expect: old}
    - {do: source, key: rows/1, value: restored}
    - {do: restore}
    - {do: heard, changes: [reset], eventually: true}
    - {do: list, prefix: "", expect: [kept], eventually: true}
    - {do: cached, key: rows/1, expect: restored}
    - {do: get, key: kept, at_least: discarded, error: unknown_version, eventually: true}
