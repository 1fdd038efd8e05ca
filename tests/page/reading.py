"""Reads what the page shows."""

from playwright.sync_api import expect

TRACES = "plot => plot.data.map(({name, x, y, mode}) => [name, {x, y, mode}])"


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def traces(page, title, once_shown):
    """A card's plotted series by name, as soon as it shows some text."""
    expect(card(page, title)).to_contain_text(once_shown)
    expect(card(page, title).locator(".plot .trace").first).to_be_attached()
    return dict(card(page, title).locator(".plot").evaluate(TRACES))


def tab(page, name):
    page.get_by_role("group", name="Tabs").get_by_role("link", name=name, exact=True).click()


def drag(page, first, last):
    """Across the trend, between two shares of its width."""
    area = card(page, "Trend").locator(".nsewdrag").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + first * box["width"], box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + last * box["width"], box["y"] + 50, steps=4)
    page.mouse.up()


def marks(page, name):
    """Where the trend's shapes of one name begin and end."""
    shapes = card(page, "Trend").locator(".plot").evaluate("plot => plot.layout.shapes ?? []")
    return [[shape["x0"], shape["x1"]] for shape in shapes if shape["name"] == name]


def lit(page):
    return page.get_by_role("list", name="Flags").locator(".lit")
