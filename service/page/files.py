"""Serves the page's own files, and the libraries' scripts from the packages that ship them."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

# Plotly and Swagger UI both write inline styles. No inline script runs, and nothing comes from another host.
POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    # The browser asks each time whether its copy is current, so an upgrade never mixes old modules with new.
    "Cache-Control": "no-cache",
}


class Files(StaticFiles):
    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers.update(HEADERS)
        return response


def mount(app: FastAPI) -> None:
    """Adds `/`, `/docs` and `/static`. The app is made with `docs_url=None`, as FastAPI's own page needs a CDN."""
    own = Files(directory=Path(__file__).parent / "static")

    @app.get("/", include_in_schema=False)
    async def page(request: Request) -> Response:
        return await own.get_response("index.html", request.scope)

    @app.get("/docs", include_in_schema=False)
    async def docs(request: Request) -> Response:
        return await own.get_response("docs.html", request.scope)

    app.mount("/static/plotly", Files(packages=[("plotly", "package_data")]))
    app.mount("/static/swagger", Files(packages=[("fastapi_offline", "static")]))
    app.mount("/static", own)
