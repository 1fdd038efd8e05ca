"""Redraws docs/page.png from a simulated plant: python -m tests.page.picture"""

import io
import tempfile
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

from tests.page import plants
from tests.page.browser import chromium
from tests.servers import Server

PICTURE = Path(__file__).parents[2] / "docs" / "page.png"
SAMPLES = 4_500


def photograph(url):
    with httpx.Client(base_url=url, timeout=60) as api:
        u, y = plants.exchanger(SAMPLES)
        t = 1_772_431_200 + 5 * np.arange(SAMPLES) + 1_500 * (np.arange(SAMPLES) >= 3_600)
        plants.create(api, "exchanger", u, y, t.tolist(), sample_time=5)
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 1400}, color_scheme="light", timezone_id="UTC")
        page.goto(f"{url}/#session=exchanger&start=3000&stop={SAMPLES}")
        page.locator(".path svg").first.wait_for()
        page.get_by_text("drag to zoom").wait_for()
        cards = page.locator(".trend").bounding_box()
        return page.screenshot(clip={"x": 0, "y": 0, "width": 1400, "height": cards["y"] + cards["height"] + 10})


def main():
    with tempfile.TemporaryDirectory() as folder, Server(f"sqlite:///{folder}/picture.db") as server:
        picture = Image.open(io.BytesIO(photograph(server.url)))
    picture.convert("RGB").save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
