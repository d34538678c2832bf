"""Every relative link in the Markdown pages leads to a file, and to a heading if it names one."""

import re

from lib import ROOT

CODE_BLOCK = re.compile(r"^ *```.*?^ *```", re.S | re.M)
CODE_SPAN = re.compile(r"`[^`]*`")
PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """The anchors that GitHub gives to the headings. It numbers those that repeat."""
    found: set[str] = set()
    for heading in re.findall(r"^#+ (.*)", prose(page), re.M):
        anchor = slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{slug}-{repeats}"
        found.add(anchor)
    return found


def links(page):
    """Yields each relative link as it is written, with its file and its anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", CODE_SPAN.sub("", prose(page))):
        if not re.match(r"\w+:", link):
            path, _, anchor = link.partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


def broken_links(page):
    return [
        link
        for link, file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]


def test_no_link_is_broken():
    assert [f"{page}: {link}" for page in PAGES for link in broken_links(page)] == []


def test_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `--flag`, twice\n```sh\n# comment\n```\n"
        "[a](#the---flag-twice) [b](page.md#comment) [c](gone.md) [d](https://example.com/x.md)\n"
    )
    assert broken_links(page) == ["page.md#comment", "gone.md"]
