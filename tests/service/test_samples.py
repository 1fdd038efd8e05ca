import csv
import io

import pytest

from livesysid.core import Identifier
from tests.service.harness import SMALL, U, Y, batch, ok, problem, sql, state_of, trained


def test_any_split_gives_the_librarys_state_and_predictions(replica):
    api, model = replica(), Identifier(**SMALL)
    expected = [None, *model.learn(U[:210], Y[:210])[1:, 0].tolist()]
    for size in (1, 7, 210):
        api.create(id := f"by{size}")
        replies = [api.feed(start, start + size, id) for start in range(0, 210, size)]
        assert [value for reply in replies for value in reply["predicted"]["y"]] == expected
        assert replies[-1]["next_offset"] == 210
        assert ok(api.get(f"/v1/sessions/{id}/samples"))["predicted"]["y"] == expected
        assert api.state(id) == state_of(model)


def test_a_lone_number_is_a_column_of_one(api):
    assert ok(api.post("samples", json={"u": {"u": 1}, "y": {"y": 2.5}})) == {
        "next_offset": 1,
        "predicted": {"y": [None]},
    }
    assert ok(api.post("samples", json={"u": {"u": None}, "y": {"y": None}}))["predicted"] == {"y": [2.5]}
    assert ok(api.get("samples"))["u"] == {"u": [1, None]}


def test_a_retry_whole_or_overlapping_is_learned_once(api):
    first = api.feed(0, 100)
    assert api.feed(0, 100) == first
    assert api.feed(20, 30) == {"next_offset": 100, "predicted": {"y": first["predicted"]["y"][20:30]}}
    overlapping = api.feed(90, 120)
    assert overlapping["next_offset"] == 120
    assert overlapping["predicted"]["y"] == ok(api.get("samples?start=90"))["predicted"]["y"]
    assert api.state() == state_of(trained(120))


def test_a_gap_or_a_different_sample_is_a_conflict_that_changes_nothing(api):
    api.feed(0, 10)
    changed = batch(8, 20)
    changed["y"]["y"][1] = None
    for body, named in (
        (batch(11, 12), "gap"),
        (changed, "y.y, row 1"),
        (batch(5, 20, restart=True), "restart, row 0"),
    ):
        refusal = problem(api.post("samples", json=body), 409)
        assert refusal["expected_offset"] == 10
        assert named in refusal["detail"]
    assert api.state() == state_of(trained(10))


def test_a_retried_break_is_not_declared_again_for_the_new_rows(api):
    api.feed(0, 50)
    api.feed(50, 60, restart=True)
    api.feed(50, 80, restart=True)
    model = trained(50)
    model.learn(U[50:80], Y[50:80], restart=True)
    assert api.state() == state_of(model)
    assert ok(api.get("samples"))["restarts"] == [50]


def test_every_page_is_right_across_blocks_and_the_tail(api):
    for start, stop in ((0, 10), (10, 5000), (5000, 5040), (5040, 5080), (5080, 5090)):
        api.feed(start, stop)
    for start, limit in ((0, 1), (3700, 100), (4990, 95), (5085, 1000), (0, 6000), (5090, 5)):
        page = ok(api.get("samples", params={"start": start, "limit": limit}))
        assert (page["start"], page["next_offset"], page["t"]) == (start, 5090, None)
        assert page["u"]["u"] == U[start : min(start + limit, 5090)]
        assert page["y"]["y"] == Y[start : min(start + limit, 5090)]
    assert ok(api.get("samples?start=9999"))["y"] == {"y": []}


def test_samples_posted_one_at_a_time_are_stored_in_blocks(api, database_url):
    for k in range(160):
        api.feed(k, k + 1)
    assert sql(database_url, "SELECT count(*) FROM blocks") == [(3,)]


def test_time_comes_back_as_it_was_sent(replica):
    api = replica()
    api.create(sample_time=60)
    times = ["2026-03-01T12:00:00Z", "2026-03-01 13:01+01:00", "2026-03-01T12:02:00.250", 1772366640.5]
    api.feed(0, 4, t=times)
    api.feed(4, 100)
    assert ok(api.get("samples?limit=5"))["t"] == [*times, None]
    api.feed(0, 4, t=times)
    assert "t, row 3" in problem(api.post("samples", json=batch(0, 4, t=[*times[:3], 1772366641])), 409)["detail"]
    problem(api.post("samples", json=batch(0, 4)), 409)


@pytest.mark.parametrize("third", [1, 0.5, "noon", "1970-01-01\n00:00:09"])
def test_a_bad_time_names_its_row_in_the_request(replica, third):
    api = replica()
    api.create(sample_time=1)
    api.feed(0, 2, t=[0, 1])
    fault = problem(api.post("samples", json=batch(0, 3, t=[0, 1, third])), 422)["errors"][0]
    assert (fault["field"], fault["row"]) == ("t", 2)
    assert api.feed(2, 3, t=2)["next_offset"] == 3


@pytest.mark.parametrize("stop", [30, 200], ids=["in the tail", "in a block"])
def test_a_late_measurement_is_learned_once_and_the_first_posting_can_still_be_retried(api, replica, stop):
    original = batch(0, stop)
    original["y"]["y"][25] = None
    first = ok(api.post("samples", json=original))
    late = {"offset": 25, "y": {"y": Y[25]}}
    model = Identifier(**SMALL)
    model.learn(original["u"], original["y"])
    assert ok(api.post("measurements", json=late)) == {"next_offset": stop, "learned": model.measure(25, late["y"])}
    assert ok(api.post("measurements", json=late))["learned"] == 0
    problem(api.post("measurements", json={"offset": 25, "y": {"y": 9}}), 422)
    assert ok(api.get("samples"))["y"]["y"] == Y[:stop]
    assert ok(api.post("samples", json=original)) == first
    assert api.feed(0, stop) == first
    assert replica().state() == state_of(model)


def test_a_measurement_of_one_output_can_span_a_block_and_the_tail(replica):
    api = replica()
    ok(api.post("/v1/sessions", json={"id": "s", "inputs": [], "outputs": ["a", "b"], "model": {"kind": "arx"}}))
    for start, stop in ((0, 100), (100, 102)):
        ok(api.post("samples", json={"y": {"a": Y[start:stop], "b": [None] * (stop - start)}}))
    ok(api.post("measurements", json={"offset": 98, "y": {"b": [1, None, 3, 4]}}))
    assert ok(api.get("samples?start=97"))["y"] == {"a": Y[97:102], "b": [None, 1, None, 3, 4]}


@pytest.mark.parametrize(
    ("late", "field"),
    [
        ({"offset": 1500, "y": {"y": 1}}, "offset"),
        ({"offset": 1499, "y": {"y": [1, 2]}}, "offset"),
        ({"offset": 3, "y": {"y": 1}}, "offset"),
        ({"offset": 1400, "y": {"z": 1}}, "y.z"),
        ({"offset": 1400, "y": {}}, "y"),
    ],
)
def test_a_measurement_that_fits_no_sample_is_refused(api, late, field):
    ok(api.post("samples", json={"u": {"u": U[:1500]}, "y": {"y": [None] * 1500}}))
    assert problem(api.post("measurements", json=late), 422)["errors"][0]["field"] == field


def test_csv_holds_every_sample_and_keeps_names_as_text(replica):
    api, names = replica(), ['=1+1,"x"', "<b>°C</b>"]
    spec = {"id": "s", "inputs": names[:1], "outputs": names[1:], "sample_time": 1, "model": {"kind": "arx"}}
    ok(api.post("/v1/sessions", json=spec))
    u, y = U + U, [None, *Y[1:], *Y]
    ok(api.post("samples", json={"u": {names[0]: u}, "y": {names[1]: y}, "t": ["1970-01-01", *range(1, 12000)]}))
    reply = api.get("samples.csv")
    header, *rows = csv.reader(io.StringIO(reply.content.decode("utf-8-sig")))
    assert reply.headers["content-disposition"] == 'attachment; filename="s.csv"'
    assert header == ["offset", "t", f"'{names[0]}", names[1], f"{names[1]} (predicted)", "restart"]
    assert rows[0] == ["0", "1970-01-01", repr(U[0]), "", "", "0"]
    assert [float(row[2]) for row in rows] == u
    assert [line.split(",")[0] for line in api.get("samples.csv?start=7&limit=2").text.splitlines()[1:]] == ["7", "8"]
    problem(api.get("/v1/sessions/missing/samples.csv"), 404)


def test_retention_prunes_only_what_recovery_cannot_need(replica, database_url):
    api = replica(retention=150, snapshot_every=100)
    api.create()
    for start in range(0, 1000, 100):
        api.feed(start, start + 100)
    assert ok(api.get(""))["first_offset"] == 850
    assert sql(database_url, "SELECT min(start) FROM blocks") == [(800,)]
    assert ok(api.get("samples"))["u"]["u"] == U[850:1000]
    assert problem(api.post("samples", json=batch(800, 900)), 410)["expected_offset"] == 1000
    problem(api.post("measurements", json={"offset": 5, "y": {"y": 1}}), 410)
    api.feed(1000, 1500)
    assert ok(api.get(""))["first_offset"] == 1000
    sql(database_url, "UPDATE snapshots SET data = :junk WHERE next_offset = 1500", junk=b"junk")
    assert replica().state() == state_of(trained(1500))
