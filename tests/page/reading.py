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


def lit(page):
    return page.get_by_role("list", name="Flags").locator(".lit")
