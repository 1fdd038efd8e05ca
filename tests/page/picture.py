"""Redraws docs/page.png from a simulated plant: python -m tests.page.picture"""

import io
import tempfile
from pathlib import Path

import httpx
from PIL import Image

from tests.page import plants
from tests.page.browser import chromium
from tests.servers import Server

PICTURE = Path(__file__).parents[2] / "docs" / "page.png"


def photograph(url):
    with httpx.Client(base_url=url, timeout=60) as api:
        plants.create(api, "exchanger", *plants.exchanger(6_000), sample_time=5)
        plants.create(api, "oven", *plants.first_order(1_500), model={"kind": "hfnn"})
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 1130}, color_scheme="light")
        page.goto(f"{url}/#session=exchanger")
        page.get_by_role("spinbutton", name="Steam valve (%)").fill("70")
        page.get_by_text("inputs held").wait_for()
        page.locator(".step .legend").wait_for()
        page.locator("h1").click()
        cards = page.locator(".step").bounding_box()
        return page.screenshot(clip={"x": 0, "y": 0, "width": 1400, "height": cards["y"] + cards["height"] + 10})


def main():
    with tempfile.TemporaryDirectory() as folder, Server(f"sqlite:///{folder}/picture.db") as server:
        picture = Image.open(io.BytesIO(photograph(server.url)))
    picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
