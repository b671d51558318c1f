- name: a client reads its own writes at once
  steps:
    - {do: start}
    - {do: get, key: k, expect: null}
    - {do: commit, ops: [[put, k, one]]}
    - {do: get, key: k, expect: one}
    - {do: commit, ops: [[put, k, ""]]}
    - {do: get, key: k, expect: ""}
    - {do: commit, ops: [[touch, k]]}
    - {do: get, key: k, expect: ""}
    - {do: commit, ops: [[delete, k]]}
    - {do: get, key: k, expect: null}

- name: each freshness shows another client's write
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: commit, ops: [[put, k, one]], as: first}
    - {do: get, by: b, key: k, at_least: first, expect: one}
    - {do: commit, ops: [[put, k, two]]}
    - {do: get, by: b, key: k, freshness: latest, expect: two}
    - {do: commit, ops: [[put, k, three]]}
    - {do: get, by: b, key: k, max_age: 0, expect: three}
    - {do: get, by: b, key: k, max_age: 60, expect: three}
    - {do: get, by: b, key: k, at_least: first, expect: three}
    - {do: get, by: b, key: k, freshness: any, expect: three}
    - {do: commit, ops: [[put, k, four]]}
    - {do: get, by: b, key: k, expect: four, eventually: true}

- name: a commit whose condition fails names it and writes nothing
  steps:
    - {do: start}
    - {do: commit, if: [[absent, t/1]], ops: [[put, t/1, one]], as: first}
    - {do: commit, if: [[absent, t/1]], ops: [[put, out, x]], error: conflict, failed: {kind: absent, key: t/1}}
    - {do: commit, if: [[present, t/2]], ops: [[put, out, x]], error: conflict, failed: {kind: present, key: t/2}}
    - {do: commit, if: [[present, t/1], [version, t/1, first], [unchanged, t/, first]], ops: [[put, t/1, two]]}
    - do: commit
      if: [[version, t/1, first]]
      ops: [[put, out, x]]
      error: conflict
      failed: {kind: version, key: t/1}
    - do: commit
      if: [[unchanged, t/, first]]
      ops: [[put, out, x]]
      error: conflict
      failed: {kind: unchanged, key: t/}
    - {do: get, key: out, freshness: latest, expect: null}
    - {do: get, key: t/1, expect: two}

- name: a malformed commit is invalid
  steps:
    - {do: start}
    - {do: commit, ops: [], error: invalid}
    - {do: commit, ops: [[put, "", x]], error: invalid}
    - {do: commit, ops: [[put, "line\nbreak", x]], error: invalid}
    - {do: commit, ops: [[put, k, x], [delete, k]], error: invalid}
    - {do: count, prefix: "", expect: 0}

- name: a commit that is repeated under its idempotency key applies once
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: commit, ops: [[put, k, one]], idempotency_key: order-7, as: first}
    - {do: commit, ops: [[put, k, two]]}
    - {do: commit, by: b, ops: [[put, k, one]], idempotency_key: order-7, expect: first}
    - {do: get, by: b, key: k, freshness: latest, expect: two}

- name: keys and values come back byte for byte, in the order of their bytes
  steps:
    - {do: start}
    - {do: start, by: b}
    - do: commit
      ops:
        - [put, "k/\U0001F600", "\U0001F600"]
        - [put, "k/\uFF5E", {hex: ff00fe80}]
        - [put, "k/é", "naïve\n\"日本語\""]
        - [put, "k/a/../b?c=%20&d+#", {hex: "00"}]
        - [put, k/Z, z]
        - [put, k0, beside]
      as: written
    - {do: get, by: b, key: "k/\uFF5E", at_least: written, expect: {hex: ff00fe80}}
    - {do: get, by: b, key: "k/é", expect: "naïve\n\"日本語\""}
    - {do: get, by: b, key: "k/a/../b?c=%20&d+#", expect: {hex: "00"}}
    - {do: get, by: b, key: "k/\U0001F600", expect: {hex: f09f9880}}
    - {do: list, by: b, prefix: k/, expect: [k/Z, "k/a/../b?c=%20&d+#", "k/é", "k/\uFF5E", "k/\U0001F600"]}

- name: a prefix delete applies before the puts of its commit
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: commit, ops: [[put, t/1, x], [put, t/2, x], [put, u/1, x]], as: first}
    - {do: get, by: b, key: t/1, at_least: first, expect: x}
    - {do: commit, ops: [[put, t/3, x], [delete_prefix, t/]], as: second}
    - {do: get, by: b, key: t/1, at_least: second, expect: null}
    - {do: list, by: b, prefix: "", expect: [t/3, u/1]}

- name: a mirror of several pages is loaded whole and then follows
  steps:
    - {do: start}
    - {do: fill, prefix: "big/a b&é+%/", count: 2500, as: filled}
    - {do: start, by: b, mirror: [big/]}
    - {do: get, by: b, key: "big/a b&é+%/02499", at_least: filled, expect: "2499"}
    - {do: count, by: b, prefix: big/, expect: 2500}
    - {do: fill, prefix: big/more/, count: 2001, as: more}
    - {do: get, by: b, key: big/more/01000, at_least: more, expect: "1000"}
    - {do: count, by: b, prefix: big/, expect: 4501}

- name: a read outside the mirror is an error and not an absence
  steps:
    - {do: start, mirror: [in/, also/]}
    - {do: start, by: b, mirror: []}
    - {do: commit, ops: [[put, in/1, x], [put, also/1, x], [put, out/1, x]]}
    - {do: get, key: in/1, expect: x}
    - {do: get, key: in/2, expect: null}
    - {do: list, prefix: also/, expect: [also/1]}
    - {do: get, key: out/1, error: invalid}
    - {do: list, prefix: i, error: invalid}
    - {do: transact, prefix: out/, key: out/2, rival: b, error: invalid}
    - {do: get, by: b, key: in/1, error: invalid}

- name: transact plans again when a rival gets in first
  steps:
    - {do: start}
    - {do: start, by: b}
    - {do: commit, by: b, ops: [[put, ids/first, x]]}
    - {do: transact, prefix: ids/, key: ids/mine, rival: b, expect: 2}
    - {do: get, key: ids/mine, expect: "2"}
