"""What runs in the measured processes. It is copied out and may meet another Python, so it imports only pytest.

A worker is a pytest session that takes orders, one JSON line each, and answers each with one event:

    (start)                                  collected {benchmarks, errors, imports}
    begin {id, following, seed, watch}       ready {rounds, iterations}, once the test calls `benchmark`
    time {count, core}                       timed {seconds}
    end                                      finished {outcome, message, parallel, own_code, foreign, imports, findings}

`finished` comes early if the test fails or skips. A worker is either a new process or a fork of `server`.
"""
