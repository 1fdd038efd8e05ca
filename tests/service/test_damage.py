"""Whatever is stored has a checksum, and nothing is acknowledged onto damage."""

import pytest

from tests.service.harness import U, Y, batch, ok, problem, sql, state_of, trained


def spoil(database_url, table, column, change, where="true"):
    [(value,)] = sql(database_url, f"SELECT {column} FROM {table} WHERE {where}")
    sql(database_url, f"UPDATE {table} SET {column} = :value WHERE {where}", value=change(value))


def flipping(index, mask=1):
    def flip(value):
        data = bytearray(value.encode() if isinstance(value, str) else value)
        data[index] ^= mask
        return data.decode() if isinstance(value, str) else bytes(data)

    return flip


def damaged(reply):
    assert problem(reply, 500)["type"] == "/problems/damaged"


@pytest.mark.parametrize(
    ("column", "change"),
    [("records", lambda records: records[:-5]), ("records", flipping(3)), ("stamps", lambda _: "\n")],
)
def test_a_damaged_tail_takes_no_samples_and_older_ones_can_be_read(api, replica, database_url, column, change):
    api.feed(0, 100)
    api.feed(100, 110)
    saved = api.save()
    spoil(database_url, "session_heads", column, change)
    fresh = replica()
    damaged(fresh.post("samples", json=batch(110, 111)))
    damaged(fresh.get("samples"))
    assert ok(fresh.get(""))["next_offset"] == 110
    assert ok(fresh.get("samples?limit=100"))["y"]["y"] == Y[:100]
    assert ok(fresh.get(f"snapshots/{saved}"))["state"] == state_of(trained(110))
    # A replica that still has the tail in memory writes it afresh.
    api.feed(110, 111)
    assert ok(fresh.get("samples"))["u"]["u"] == U[:111]


@pytest.mark.parametrize(
    ("table", "column", "change"),
    [
        ("blocks", "records", flipping(0)),
        ("blocks", "records", flipping(7, 0x40)),
        ("blocks", "stamps", flipping(0)),
        ("blocks", "stop", lambda stop: stop - 1),
        ("late_values", "cells", flipping(6)),
        ("late_values", "start", lambda start: start - 1),
        ("session_heads", "next_offset", lambda offset: offset + 1),
        ("session_heads", "learning", lambda learning: not learning),
        ("session_heads", "version", lambda version: version + 64),
        ("sessions", "spec", lambda spec: spec.replace('"seed":0', '"seed":1')),
    ],
)
def test_one_wrong_bit_is_reported_as_damage_and_harms_no_other_session(
    api, replica, database_url, table, column, change
):
    ok(api.post("samples", json=batch(0, 100) | {"y": {"y": [*Y[:99], None]}}))
    ok(api.post("measurements", json={"offset": 99, "y": {"y": Y[99]}}))
    spoil(database_url, table, column, change)
    fresh = replica()
    damaged(fresh.post("samples", json=batch(100, 101)))
    damaged(fresh.get("samples"))
    fresh.create("other")
    fresh.feed(0, 10, "other")
    assert [session["id"] for session in ok(fresh.get("/v1/sessions"))["sessions"]] == ["other", "s"]
    ok(fresh.delete(""))


def test_damage_to_a_snapshots_zip_header_falls_back_on_its_twin(api, replica, database_url):
    api.feed(0, 100)
    ok(api.patch("", json={"learning": False}))
    expected = api.state()
    newest = "id = (SELECT max(id) FROM snapshots)"
    spoil(database_url, "snapshots", "data", lambda data: flipping(bytes(data).rindex(b"PK\1\2") + 10, 8)(data), newest)
    fresh = replica()
    assert fresh.state() == expected
    assert ok(fresh.get(""))["warning"] is None


def test_a_damaged_saved_snapshot_can_be_deleted(api, database_url):
    saved = api.save()
    spoil(database_url, "snapshots", "data", flipping(100))
    for reply in (api.get(f"snapshots/{saved}"), api.post(f"snapshots/{saved}/restore")):
        damaged(reply)
    ok(api.delete(f"snapshots/{saved}"))
