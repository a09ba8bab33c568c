import base64
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

from tests.support import images

STYLE_NAME_WITH_MARKUP = "</b><script>document.title='ran'</script>"
FILE_NAME_WITH_MARKUP = '<img src=x onerror="alert(1)">&amp;'


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text.append(data)

    def assert_names_are_escaped(self):
        assert STYLE_NAME_WITH_MARKUP in self.text
        assert f"photos/{FILE_NAME_WITH_MARKUP}.jpg" in self.text
        assert "photos/caf\ufffd.jpg" in self.text
        for tag, attributes in self.elements:
            assert tag != "script"
            assert "onerror" not in attributes
            assert attributes.get("src", "data:").startswith("data:")
            assert attributes.get("href", "#").startswith("#")


@pytest.fixture
def report_path(run_catalog_command, build_catalog, style_directory, photo_library, tmp_path):
    """The report on two photos and eight styles, whose names contain markup and invalid UTF-8."""
    photo_directory = tmp_path / "photos"
    photo_directory.mkdir()
    shutil.copy(photo_library / "coffee/0.jpg", photo_directory / f"{FILE_NAME_WITH_MARKUP}.jpg")
    shutil.copy(photo_library / "coffee/1.jpg", photo_directory / os.fsdecode(b"caf\xe9.jpg"))
    (style_directory / "styles.csv").write_text(
        f"file,name,retired\ncoffee,{STYLE_NAME_WITH_MARKUP},\nrocket,Launch,yes\n"
    )
    run_catalog_command(
        "report",
        "--catalog",
        build_catalog("--photos", photo_directory),
        "--photos",
        photo_directory,
        "-o",
        tmp_path / "page.html",
    )
    return tmp_path / "page.html"


def test_report_is_self_contained_and_escapes_names(report_path):
    ParsedPage(report_path.read_text()).assert_names_are_escaped()


def test_report_lists_each_style_in_exactly_one_section(report_path, style_directory):
    parts = re.split('<h2 id="(?:unranked|retired)">', report_path.read_text())
    ids = {path.stem for path in style_directory.glob("*.jpg")}
    top, unranked, retired = (ids.intersection(ParsedPage(part).text) for part in parts)
    assert sorted([*top, *unranked, *retired]) == sorted(ids)
    assert {"astronaut", "chelsea", "coffee"} < top
    assert len(unranked) == 3  # of the four black-and-white styles, which count as one
    assert retired == {"rocket"}
    image_urls = [attributes["src"] for tag, attributes in ParsedPage(parts[1]).elements if tag == "img"]
    assert len(image_urls) == 3
    assert all(
        np.abs(images.convert_to_lab(base64.b64decode(url.split(",")[1]))[..., 1:]).mean() < 2 for url in image_urls
    )


def test_report_fails_when_scanned_photos_are_deleted(run_catalog_command, report_path, tmp_path):
    (scan,) = (tmp_path / "cached/scans").iterdir()
    shutil.rmtree(tmp_path / "photos")
    assert "can no longer be read" in run_catalog_command(
        "report", "--photos", scan, "-o", report_path, expect_failure=True
    )


@pytest.mark.system
def test_browser_renders_images_and_escaped_names(report_path, tmp_path):
    offline_options = ["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server", "--disable-background-networking"]
    browser = ["chromium", "--headless", "--no-sandbox", *offline_options, f"--user-data-dir={tmp_path / 'profile'}"]
    screenshot_options = [f"--screenshot={tmp_path / 'shot.png'}", "--window-size=1100,900"]
    dom = subprocess.run(
        [*browser, *screenshot_options, "--dump-dom", report_path.as_uri()], capture_output=True, text=True, check=True
    )
    ParsedPage(dom.stdout).assert_names_are_escaped()
    red, _, blue = np.asarray(Image.open(tmp_path / "shot.png").convert("RGB"), int).transpose(2, 0, 1)
    assert (red - blue > 40).sum() > 3 * 160 * 128  # the page is grey, and the coffee is red
