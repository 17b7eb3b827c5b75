"""Reading a report in a real browser."""

from pathlib import Path

_HIDDEN = """cells => cells.filter(cell => {
    const view = cell.closest(".scroll").getBoundingClientRect();
    const right = Math.min(view.right, document.documentElement.clientWidth);
    const overflows = cell.scrollWidth > cell.clientWidth + 1;
    return overflows || cell.getBoundingClientRect().right > right + 1;
}).map(cell => cell.closest("table").id + ": " + cell.innerText)"""


def opened(browser, path):
    """The report's page. It must need no other file, and show every cell of its tables."""
    page, events = browser.new_page(), []
    page.on("console", lambda message: events.append(message.text))
    page.on("request", lambda request: events.append(request.url))
    page.goto(address := Path(path).absolute().as_uri())
    assert events == [address]
    assert page.locator("td").count()
    for width in (800, 1280):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.locator("th, td").evaluate_all(_HIDDEN) == [], f"cut off at {width} px"
    return page


def rows(page, table):
    return [row.locator("td").all_inner_texts() for row in page.locator(f"#{table} tbody tr").all()]


def heading(page, table):
    return page.locator(f"#{table} th[scope=col]").all_inner_texts()


def first_number(text):
    """The first percentage in a cell, as a fraction."""
    return float(text.partition("%")[0]) / 100
