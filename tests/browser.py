"""Opens each kind of report in headless Chromium. Usage: browser.py MOONBAYES SCREENSHOTS"""

import json
import math
import shutil
import subprocess
import sys
import tempfile
from base64 import b64decode
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import canonicalize

from playwright.sync_api import sync_playwright
from pypdf import PdfReader

MARKUP = "<script>alert(1)</script>"
TABLE = "<img src=x onerror=alert(3)>.csv"
LONG = "花弁の長さ" * 30
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PHONE, PAPER = 375, 700
POSTERIORS = ["smc", "sgld", "smc_tempered"]
CANDIDATES = ["sgd", "reweighted", "density", "mass", "mass_n", "integrated", "integrated_control"]


def make_reports(moonbayes, folder):
    table = folder / TABLE
    rows = (Path(__file__).parent / "reference/moons.csv").read_text().splitlines()[1:129]
    table.write_text("\n".join([f'{MARKUP},"<img src=x onerror=alert(2)>{LONG}",label', *rows]))
    for words in [
        ["study", "study", "--config=quick", f"--data={table}"],
        ["history", "study", "--checkpoints=2", "--seeds-per-cluster=1"],
        ["export", "study", "nets.safetensors"],
        ["judge", "judged", f"{MARKUP}=nets.safetensors", "--config=quick", f"--data={table}"],
        ["sweep", "sweep", "--config=quick", "--set=smc.particles=16", f"--grid=data.source=iris,{table}"],
        ["wells", "wells"],
    ]:
        subprocess.run([moonbayes, *words], cwd=folder, check=True, capture_output=True)


def visit(browser, file):
    page, faults = browser.new_page(viewport={"width": 1280, "height": 800}), []
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(f"a dialog: {dialog.message}"), dialog.dismiss()))
    page.on("request", lambda request: request.url != file.as_uri() and faults.append(request.url))
    page.goto(file.as_uri())
    return page, faults


def unfold(page):
    page.eval_on_selector_all("details", "all => all.forEach(fold => fold.open = true)")


def check_slider(page, summary, file):
    def bars():
        return page.eval_on_selector_all(".bar", "bars => bars.map(bar => parseFloat(bar.style.width) / 100)")

    def shows(posterior, rule):
        expected = [mass for pair in zip(posterior, rule, strict=True) for mass in pair]
        return all(abs(shown - mass) < 1e-3 for shown, mass in zip(bars(), expected, strict=True))

    def controls():
        return [page.input_value(control) for control in ("#xi", "#rule", "#posterior")]

    masses = summary["masses"]
    page.click("nav >> text=Try another ξ")
    assert shows(masses["smc"], masses["tempered"]["integrated"])
    assert len(summary["divergences"]) == len(POSTERIORS) * len(CANDIDATES)
    for row in summary["divergences"]:
        page.select_option("#posterior", index=POSTERIORS.index(row["posterior"]))
        page.select_option("#rule", index=CANDIDATES.index(row["candidate"]))
        shown = page.inner_text("#kl")
        assert math.isclose(float(shown), row["kl"], rel_tol=0.051 if "e" in shown else 0.0051), (shown, row)
        assert shows(masses[row["posterior"]], row["masses"])
        assert math.isclose(float(page.inner_text("#xi-value")), row["xi"], rel_tol=0.0051)
    page.select_option("#rule", index=3)
    page.select_option("#posterior", index=1)
    assert shows(masses["sgld"], masses["tempered"]["mass"])
    seen = []
    for position in ("30", "50"):
        page.fill("#xi", position)
        seen.append((bars(), page.inner_text("#kl")))
    assert seen[0][0] != seen[1][0] and seen[0][1] != seen[1][1], seen
    page.click("#fitted")
    assert shows(masses["sgld"], masses["tempered"]["mass"])
    page.fill("#xi", "30")

    # After Back the numbers are those of the controls, whatever has become of them.
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(200)
    assert page.url.startswith(file.as_uri())
    unfold(page)
    found = controls(), bars(), page.inner_text("#kl"), page.inner_text("#xi-value")
    page.dispatch_event("#xi", "input")
    assert found == (controls(), bars(), page.inner_text("#kl"), page.inner_text("#xi-value"))


def check_first_screen(page):
    for part in page.locator(".verdict:has(span):not(h2 ~ *), .problem").all():
        box = part.bounding_box()
        assert box["y"] + box["height"] <= 800, box
    assert page.locator(".verdict:not(h2 ~ *)", has_text="Does tempering bring").count() == 1
    targets = page.eval_on_selector_all("nav a", "links => links.map(link => decodeURIComponent(link.hash))")
    sections = page.eval_on_selector_all("h2, h3, summary[id]", "all => all.map(section => '#' + section.id)")
    assert targets == sections


def check_anchors(page):
    """Every link within the page leads to one place, and a term's link opens the glossary."""
    ids = page.eval_on_selector_all("[id]", "all => all.map(one => '#' + one.id)")
    links = page.eval_on_selector_all("a[href^='#']", "links => links.map(link => decodeURIComponent(link.hash))")
    assert len(ids) == len(set(ids)) and set(links) <= set(ids), set(links) - set(ids)
    names = page.eval_on_selector_all("a[download]", "all => all.map(link => link.download)")
    assert len(names) == len(set(names))
    assert not page.locator(".glossary").is_visible()
    page.locator("a.term").first.click()
    assert page.locator("dt:target").is_visible()


def check_downloads(browser, file, folder):
    """From a copy of the page that has been sent on alone."""
    assert file.stat().st_size < 5e6
    page, _ = visit(browser, Path(shutil.copy(file, folder / "sent.html")))
    unfold(page)
    for figure in page.locator("figure:not(#explorer)").all():
        drawn = figure.locator("svg").count()
        assert figure.locator("a[download]").all_inner_texts() == (["SVG", "PNG", "CSV"] if drawn else ["CSV", "LaTeX"])
        for name, link in figure.locator("a[download]").evaluate_all("all => all.map(a => [a.download, a.href])"):
            content, own = link.split(",")[1], (file.parent / name.replace("_", "/", 1)).read_bytes()
            if name.endswith(".svg"):
                assert canonicalize(unquote(content)) == canonicalize(own.decode())
            else:
                assert b64decode(content) == own
    with page.expect_download() as saved:
        page.click("a[download$='.png']")
    own = file.parent / saved.value.suggested_filename.replace("_", "/", 1)
    assert Path(saved.value.path()).read_bytes() == own.read_bytes()


def check_links(browser, file):
    page, _ = visit(browser, file)
    first_table = page.locator(".scroll:has(table)").first
    assert "KL(tempered posterior ‖ SGD)" in first_table.inner_text()
    assert first_table.evaluate("frame => frame.scrollWidth <= frame.clientWidth + 1")
    for row in range(2):
        page.locator("td a[href^=cells]").nth(row).click()
        page.wait_for_function("() => document.querySelector('#fig4b img')?.naturalWidth > 0")
        assert "Do SGD's solutions follow the posterior?" in page.inner_text("main")
        page.click("text=All the runs")
        assert page.url == file.as_uri()


def check_print(browser, file, folder):
    """What is folded on the screen is on the paper, and is folded again afterwards."""
    page, _ = visit(browser, file)
    page.pdf(path=folder / "printed.pdf")
    printed = " ".join(" ".join(sheet.extract_text() for sheet in PdfReader(folder / "printed.pdf").pages).split())
    for part in ("Table 2. Divergences", "mass_n", "[few_draws]", "The adjusted Rand index"):
        assert part in printed, part
    assert page.locator("details[open]").count() == 0


def check_layout(page, shots, name):
    def smallest_text():
        heights = "texts => texts.map(text => text.getBoundingClientRect()).map(box => box.height).filter(Boolean)"
        return min(page.eval_on_selector_all("svg text:not([transform]), td, p", heights))

    unfold(page)
    assert all(caption.strip() for caption in page.locator("figcaption").all_inner_texts())
    assert page.locator("figcaption").count() == page.locator("figure").count() > 0
    page.screenshot(path=shots / f"{name}.png", full_page=True)

    page.set_viewport_size({"width": PHONE, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    assert smallest_text() >= 10, smallest_text()
    assert page.locator(".glossary dd").first.bounding_box()["width"] > 0.8 * PHONE
    page.wait_for_function("() => document.querySelector('figure.wide table')")
    page.screenshot(path=shots / f"{name}-phone.png", full_page=True)

    # Paper does not scroll, so everything must fit.
    page.set_viewport_size({"width": PAPER, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= PAPER
    page.screenshot(path=shots / f"{name}-print.png", full_page=True)


def main(moonbayes, shots, folder):
    make_reports(moonbayes, folder)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        for name in ("study", "judged", "sweep", "wells"):
            file = folder / name / "report.html"
            page, faults = visit(browser, file)
            assert name == "wells" or TABLE in page.inner_text("main")
            assert name in ("sweep", "wells") or MARKUP in page.inner_text("main")
            if name == "study":
                check_first_screen(page)
                check_print(browser, file, folder)
                check_slider(page, json.loads((folder / "study/summary.json").read_text()), file)
            if name == "sweep":
                check_links(browser, file)
            check_anchors(visit(browser, file)[0])
            check_downloads(browser, file, folder)
            check_layout(page, shots, name)
            assert not faults, faults
            print(f"browser: {name} report ... ok")
        for file in sorted(folder.glob("*/plots/*.svg")):
            page, faults = visit(browser, file)
            assert page.locator("parsererror, script, img").count() == 0 and not faults, (file, faults)
            text = "".join(page.locator("text").all_text_contents())
            assert file.stem != "clusters" or (MARKUP in text and "の長さ" in text and LONG not in text)
            frame = page.locator("svg").bounding_box()
            for box in page.eval_on_selector_all("text", "all => all.map(text => text.getBoundingClientRect())"):
                # An axis with no label still has an empty text.
                if box["width"] == 0:
                    continue
                assert -1 <= box["left"] and box["right"] <= frame["width"] + 1 and -1 <= box["top"], (file, box)
            page.close()
        print("browser: figures ... ok")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), Path(scratch))
