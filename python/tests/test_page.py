"""report.html in Chromium. Screenshots are left in REQUEUE_SIM_SCREENSHOTS, if that names a folder."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, sync_playwright

import requeue_sim
from requeue_sim._command import binary

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "</title></svg><img src=x onerror=alert(1)><script>alert(2)</script>"
NODES = "sn,cpu_milli,memory_mib,gpu,model\n" + "".join(f"n{n},64000,262144,8,V100\n" for n in range(8))
PODS = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\na,4000,8192,1,500,\nb,8000,16384,2,1000,\n"
# The lightness of the page and of a chart's background, and of their text.
LIGHTNESS = """() => {
  const level = (colour) => Number(colour.match(/\\d+/)[0]);
  const style = (selector) => getComputedStyle(document.querySelector(selector));
  return [style("body").backgroundColor, style("svg rect").fill, style("h1").color, style("svg text").fill].map(level);
}"""
# Text of the visible charts that is cut off, or too small to read.
UNREADABLE = """() => [...document.querySelectorAll("svg text")].filter((text) => {
  const [box, frame] = [text, text.ownerSVGElement].map((element) => element.getBoundingClientRect());
  return box.width > 0 && (box.left < frame.left - 1 || box.right > frame.right + 1 || box.height < 10);
}).map((text) => text.textContent)"""


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "these tests need Chromium on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """A page that must not load anything, open a dialog or log an error."""
    page = browser.new_page(viewport={"width": 1100, "height": 900})
    faults: list[str] = []
    page.on("request", lambda request: None if request.url.endswith("/report.html") else faults.append(request.url))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: faults.append(message.text))
    yield page
    page.close()
    assert faults == []


def show(page: Page, folder: Path) -> None:
    page.goto((folder / "report.html").as_uri())


def check_layout(page: Page, name: str) -> None:
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate(UNREADABLE) == []
    assert page.locator("svg:visible").count() == page.locator("figure").count() > 0
    if folder := os.environ.get("REQUEUE_SIM_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png", full_page=True)


@pytest.mark.parametrize(
    "command",
    [
        "run requeue-growth --replications 4",
        "tune queue.yaml --param perHour=10..40 --minimize wait_mean_s",
        "plan queue.yaml --param workers.count=5..20 --require wait_mean_s<=1m",
        "pack nodes.csv pods.csv --policy best-fit,fgd --replications 3",
        "calibrate history/jobs.csv",
        "diff queue.yaml larger.yaml",
        "quota team-quotas --require each.wait_p95_s<=1d --set horizon=2d --replications 4",
        "when saved-cluster.yaml",
    ],
    ids=lambda command: command.split()[0],
)
def test_each_page_reads_on_a_desk_a_phone_in_the_dark_and_on_paper(page: Page, queue: Path, command: str) -> None:
    folder, name = queue.parent, command.split()[0]
    (folder / "nodes.csv").write_text(NODES)
    (folder / "pods.csv").write_text(PODS)
    (folder / "larger.yaml").write_text(queue.read_text().replace("count: 8", "count: 9"))
    shutil.copy(Path(__file__).parents[2] / "examples" / "saved-cluster.yaml", folder)
    for line in ("run queue.yaml --set horizon=14d --jobs --out history", f"{command} --out result"):
        subprocess.run([binary(), *line.split()], cwd=folder, check=True, capture_output=True)
    show(page, folder / "result")
    finding = json.loads((folder / "result" / "result.json").read_text())["finding"]
    assert page.locator("main > :nth-child(2)").inner_text().split() == finding.split()
    assert page.locator("pre").last.inner_text().startswith(f"requeue-sim {name}")
    check_layout(page, f"{name}-desk")

    page.set_viewport_size({"width": 375, "height": 700})
    page.emulate_media(color_scheme="dark")
    check_layout(page, f"{name}-phone-dark")
    assert [level > 128 for level in page.evaluate(LIGHTNESS)] == [False, False, True, True]

    page.set_viewport_size({"width": 718, "height": 1000})
    page.emulate_media(media="print")
    check_layout(page, f"{name}-print")
    assert [level > 128 for level in page.evaluate(LIGHTNESS)] == [True, True, False, False]


def test_two_hundred_variants_sort_by_value(page: Page, queue: Path, tmp_path: Path) -> None:
    vary = {"workers.count": range(6, 16), "perHour": range(10, 30)}
    frame = requeue_sim.run(queue, vary=vary, replications=2, out=tmp_path / "grid")
    show(page, tmp_path / "grid")
    check_layout(page, "grid")
    table = page.locator("table").first
    assert table.locator("tbody tr").count() == 200
    times = frame.query("workload == '' and metric == 'time_to_ready_mean_s'").set_index("variant")["mean"]
    for descending in (False, True):
        table.get_by_role("button", name="mean time to ready").click()
        shown = times[table.locator("tbody td:first-child").all_inner_texts()].tolist()
        assert shown == pytest.approx(sorted(times, reverse=descending), rel=1e-5)


def test_names_stay_text(page: Page, queue: Path, tmp_path: Path) -> None:
    variants = {"plain": {}, MARKUP: {"perHour": 20}}
    queue.write_text(queue.read_text().replace("batch", json.dumps(MARKUP)) + f"variants: {json.dumps(variants)}\n")
    requeue_sim.run(queue, set={"description": MARKUP}, out=tmp_path / "out")
    show(page, tmp_path / "out")
    assert page.locator("h1").inner_text() == page.title() == MARKUP
    assert page.get_by_role("cell", name=MARKUP).count() >= 3
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    page.set_viewport_size({"width": 375, "height": 700})
    check_layout(page, "names")
