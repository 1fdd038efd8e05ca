import pytest

from livesysid.service.store.tables import metadata
from tests.service.harness import SMALL, batch, ok, problem, sql, state_of, trained, until


def test_names_alone_make_a_session(replica):
    api = replica()
    reply = api.post("/v1/sessions", json={"inputs": [], "outputs": ["Temp (°C)"]})
    created = ok(reply)
    assert reply.status_code == 201
    assert (created["model"], created["next_offset"], created["learning"]) == ({"kind": "auto"}, 0, True)
    assert created["lags"]["Temp (°C)"]
    assert ok(api.get(f"/v1/sessions/{created['id']}")) == created


def test_a_taken_id_is_refused_and_its_session_is_untouched(api):
    api.feed(0, 50)
    problem(api.post("/v1/sessions", json={"id": "s", **SMALL}), 409)
    assert api.state() == state_of(trained(50))


def test_listing_pages_in_one_order_on_every_database(replica):
    api, ids = replica(), ["B", "a", "a-1", "a.2", "a_3", "ab", "b"]
    for id in reversed(ids):
        api.create(id)
    api.feed(0, 3, id="a")
    seen, after = [], ""
    while after is not None:
        page = ok(api.get("/v1/sessions", params={"limit": 3, "after": after}))
        seen, after = seen + page["sessions"], page["next"]
    assert [session["id"] for session in seen] == ids
    assert (seen[1]["next_offset"], seen[1]["kind"], seen[1]["outputs"]) == (3, "hfnn", ["y"])
    for prefix, found in (("a", ids[1:6]), ("a_", ["a_3"]), ("c", [])):
        assert [s["id"] for s in ok(api.get("/v1/sessions", params={"prefix": prefix}))["sessions"]] == found


def test_a_frozen_session_stores_and_predicts_but_learns_nothing(api, replica):
    api.feed(0, 300)
    theta = api.state()["theta"]
    assert ok(api.patch("", json={"learning": False}))["learning"] is False
    assert None not in api.feed(300, 400)["predicted"]["y"]
    assert replica().state()["theta"] == theta
    ok(api.patch("", json={"learning": True}))
    api.feed(400, 410)
    assert api.state()["theta"] != theta


def test_deleting_leaves_nothing_behind(api, database_url):
    api.feed(0, 500)
    api.save()
    ok(api.post("retrain", headers={"Idempotency-Key": "k"}))
    assert api.delete("").status_code == 204
    for reply in (api.get(""), api.delete(""), api.post("samples", json=batch(500, 501)), api.get("samples")):
        problem(reply, 404)
    until(lambda: not sql(database_url, "SELECT id FROM sessions"))
    assert sql(database_url, "SELECT code FROM tallies GROUP BY code HAVING sum(sessions) <> 0") == []
    for table in metadata.tables.keys() - {"tallies"}:
        assert sql(database_url, f"SELECT count(*) FROM {table}") == [(0,)]
    assert api.metric("livesysid_live_sessions") == 0


@pytest.mark.parametrize("id", ["missing", "%00", "a%20b", "x" * 65, "s%0A"])
def test_an_unknown_id_is_not_found(api, id):
    problem(api.get(f"/v1/sessions/{id}"), 404)
    problem(api.post(f"/v1/sessions/{id}/samples", json=batch(0, 1)), 404)
