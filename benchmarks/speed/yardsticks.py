"""The floor and the River service. `python -m benchmarks.speed.yardsticks PORT FILE` serves both."""

import pickle
import sys

import sqlalchemy as sa
import uvicorn
from fastapi import FastAPI
from river import linear_model, preprocessing
from sqlalchemy.dialects.sqlite import insert

from livesysid.schema.samples import Batch

LAGS = 8


def create_app(file):
    app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False})
    engine, live = sa.create_engine(f"sqlite:///{file}"), {}
    columns = sa.Column("id", sa.Text, primary_key=True), sa.Column("state", sa.LargeBinary)
    models = sa.Table("models", sa.MetaData(), *columns)
    store = insert(models).on_conflict_do_update(["id"], set_={"state": insert(models).excluded.state})

    @sa.event.listens_for(engine, "connect")
    def make_durable(connection, _):
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")

    models.create(engine)

    @app.post("/floor/{id}/samples")
    async def floor(id: str, body: Batch) -> None:
        pass

    # It keeps its models in memory, and commits on the event loop, which spares it a hop to a thread.
    @app.post("/river/{id}/samples")
    async def river(id: str, body: Batch) -> dict[str, float]:
        if id not in live:
            live[id] = preprocessing.StandardScaler() | linear_model.BayesianLinearRegression(), [0.0] * LAGS
        model, lags = live[id]
        x, (u,), (y,) = dict(enumerate(lags)), body.u["u"], body.y["y"]
        predicted = model.predict_one(x)
        model.learn_one(x, y)
        lags[:] = u, y, *lags[:-2]
        with engine.begin() as connection:
            connection.execute(store, {"id": id, "state": pickle.dumps(live[id])})
        return {"predicted": predicted}

    return app


if __name__ == "__main__":
    options = {"access_log": False, "server_header": False, "proxy_headers": False, "log_level": "warning"}
    uvicorn.run(create_app(sys.argv[2]), port=int(sys.argv[1]), **options)
