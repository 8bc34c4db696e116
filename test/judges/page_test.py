"""Uses the page of `report --html` in Chromium, as a person would: with the keyboard, in light and dark."""

import json
import re
import unittest

from browser import Browser
from harness import TOOL, Judge

EVERYTHING = ["--sched", "--locks", "--malloc", "--profile", "--off-cpu"]
HOSTILE = "</script><img src=x onerror=alert(1)><!--"
ROWS = "#spans tr.row"

# The least contrast between any text and what lies behind it, as WCAG defines it.
LEAST_CONTRAST = """(() => {
  const canvas = document.createElement('canvas').getContext('2d', {willReadFrequently: true});
  const luminance = (...layers) => {
    for (const layer of layers) {
      canvas.fillStyle = layer;
      canvas.fillRect(0, 0, 1, 1);
    }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => v / 255)
        .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = element => element ? [...behind(element.parentElement), getComputedStyle(element).backgroundColor] : [];
  return Math.min(...[...document.querySelectorAll('body *')]
      .filter(element => element.offsetWidth && [...element.childNodes].some(node => node.nodeType === Node.TEXT_NODE))
      .map(element => luminance(...behind(element)) / luminance(getComputedStyle(element).color))
      .map(ratio => Math.max(ratio, 1 / ratio)));
})()"""


class PageTest(Judge):
    def show(self, *arguments: str) -> None:
        self.call(TOOL, "report", "--html", "report.html", *arguments)
        self.page = Browser()
        self.addCleanup(self.page.close)
        self.url = (self.folder / "report.html").as_uri()
        self.page.open(self.url)

    def tearDown(self) -> None:
        self.assertEqual(self.page.problems, [])
        self.assertEqual(self.page.requests, [self.url])

    def tab_to(self, selector: str, text: str = "") -> None:
        """Presses Tab until such an element has the focus, which must show."""
        for _ in range(300):
            self.page.press("Tab")
            if self.page.value(f"document.activeElement.matches({json.dumps(selector)}) && "
                               f"document.activeElement.textContent.startsWith({json.dumps(text)})"):
                self.assertNotEqual(self.page.value("getComputedStyle(document.activeElement).outlineStyle"), "none")
                return
        self.fail(f"Tab does not reach {selector} {text}")

    def look_at_each_section(self, name: str) -> None:
        colours = set()
        for scheme in ("light", "dark"):
            self.page.prefer(scheme)
            self.page.wait_for(f"document.documentElement.classList.contains('dark') === {json.dumps(scheme == 'dark')}")
            colours.add(self.page.value("getComputedStyle(document.body).backgroundColor"))
            self.assertGreaterEqual(self.page.value(LEAST_CONTRAST), 4.5, scheme)
            self.assertTrue(self.page.value("[document.documentElement, ...document.querySelectorAll('.table')]"
                                            ".every(each => each.scrollWidth <= each.clientWidth)"), "it is too wide")
            self.assertIsNone(re.search("NaN|undefined|Infinity", self.page.value("document.querySelector('main').innerHTML")))
            for section in self.page.value("[...document.querySelectorAll('section')].map(each => each.id)"):
                self.page.value(f"document.getElementById('{section}').scrollIntoView()")
                self.page.screenshot(f"{name}-{scheme}-{section}")
        self.assertEqual(len(colours), 2)

    def take_picture_for_readme(self) -> None:
        self.page.prefer("light")
        self.page.wait_for("!document.documentElement.classList.contains('dark')")
        self.page.value("scrollTo(0, 0)")
        self.page.resize(1280, int(self.page.value("document.querySelectorAll('.instance')[1].getBoundingClientRect().bottom")))
        self.page.screenshot("shop-light-readme")
        self.page.resize(1280, 720)

    def test_it_shows_all_that_the_trace_has_and_works_by_keyboard(self) -> None:
        trace = self.record_shop("shop-trace", EVERYTHING, ["4000"])
        self.show("--by", "route", trace)
        page = self.page
        self.assertEqual(page.texts("h2"), ["Summary", "Spans", "Slowest", "Flame graphs", "Counters", "Heap", "Locks",
                                            "Threads", "Events"])
        self.look_at_each_section("shop")
        self.take_picture_for_readme()
        report = self.rows("report", "--by", "route", trace)
        self.assertEqual(page.texts(f"{ROWS} td:nth-child(2)"), [f"{row['calls']:,}" for row in report[:12]])

        self.tab_to("#spans input")
        page.press(*"request")
        self.tab_to("#spans th button", "Calls")
        page.press("Enter")
        routes = [f'route="{route}"' for route in ("/item", "/search", "/checkout")]
        self.assertEqual(page.texts(f"{ROWS} .fields"), routes)
        page.press("Enter")
        self.assertEqual(page.texts(f"{ROWS} .fields"), routes[::-1])
        self.tab_to(".opener[aria-expanded=false]")
        page.press("Enter", "Tab", "ArrowRight")
        self.assertRegex(page.value("document.activeElement.parentNode.querySelector('.reading').textContent"),
                         r"s to .*s: \d+ calls?$")

        self.tab_to("#slowest select")
        self.assertTrue(page.texts(".instance .name")[0].startswith("http:request"))
        lanes = "\n".join(page.texts("#slowest .label"))
        for expected in ("http:parse", "db:query", "CPU state", "waits for stock_lock", "holds stock_lock in save_stock"):
            self.assertIn(expected, lanes)
        page.press(*"mail:r")
        self.assertEqual([text.split()[-1] for text in page.texts("#slowest .instance[open] .thread")], ["front", "mailer"])
        page.screenshot("shop-async")

        for title, frame in (("Samples", "rank"), ("Sleep", "saver"), ("Allocated", "render"), ("Not freed", "fill_cache"),
                             ("Lock waits", "[lock stock_lock]")):
            self.tab_to(".choices button", title)
            page.press("Enter")
            self.assertIn(frame, page.texts(".frame"))
            page.screenshot(f"shop-flame-{title}")
        page.value("document.querySelector('.choices button').click()")
        self.tab_to(".flame")
        page.press("ArrowDown", "ArrowDown", "Enter")
        self.assertEqual(page.texts(".frame.chosen"), ["http:request"])
        self.assertEqual(page.value("document.querySelector('.frame.chosen').style.width"), "100%")
        self.assertNotIn("mail:send", page.texts(".frame"))
        page.press("Escape")
        self.assertIn("mail:send", page.texts(".frame"))
        page.value("document.querySelector('#flame-graphs input').focus()")
        page.press(*"db:")
        self.assertEqual(page.texts(".frame.match"), ["db:query"])

    def test_two_runs_stand_side_by_side(self) -> None:
        before = self.record_shop("before", EVERYTHING, ["2000", "1"])
        after = self.record_shop("after", EVERYTHING, ["2000", "4"])
        self.show("--diff", "--by", "route", before, after)
        self.look_at_each_section("diff")
        self.assertEqual(self.page.texts("#summary h3"), ["Before before", "After after"])
        self.assertTrue(self.page.value("[...document.querySelectorAll('section')].every(section => {"
                                        "  const [a, b] = section.querySelector('.pair').children;"
                                        "  return a.offsetTop === b.offsetTop && a.offsetLeft < b.offsetLeft; })"))
        self.page.value("document.querySelector('#spans input').focus()")
        self.page.press(*"search:rank")
        self.assertRegex(self.page.texts(f"{ROWS} td:nth-child(5) .worse")[0], r"^\+\d{3}%$")

    def test_losses_come_first_and_traced_text_stays_text(self) -> None:
        source = self.folder / "flood.c"
        source.write_text(f"""#include <shmtrace/shmtrace.h>
            int main(void) {{
              const char* text = "{HOSTILE}";
              SHMTRACE_COUNTER("a:level", -3);
              for (int i = 0; i < 1000000; ++i) {{ SHMTRACE_SCOPE("a:job", text); }}
            }}""")
        trace = "<img src=x onerror=alert(2)>"
        small_ring = ["--subbuf-size", "4K", "--num-subbuf", "4", "--on-full", "discard"]
        self.call(TOOL, "record", "-o", trace, *small_ring, "--", self.build(source))
        self.show("--by", "text", trace)
        lost = self.rows("report", trace)[0]["lost"]
        self.assertEqual(self.page.texts("main section:first-child .notice b")[0], f"{lost:,} events lost.")
        self.assertEqual(self.page.texts(f"{ROWS} .fields"), [f'text="{HOSTILE}"'])
        self.assertEqual(self.page.texts("h1"), ["shmtrace" + trace])
        self.assertEqual(self.page.value("document.querySelectorAll('img, script').length"), 2)
        self.look_at_each_section("lossy")

    def test_a_crash_and_guessed_ends_are_marked_and_top_makes_no_row_new(self) -> None:
        source = self.folder / "crash.c"
        source.write_text("""#include <shmtrace/shmtrace.h>
            #include <signal.h>
            #include <unistd.h>
            int main(int argc, char** argv) {
              for (int i = 0; i < 2000; ++i) { SHMTRACE_SCOPE("a:one"); if (argc == 1) usleep(1); }
              SHMTRACE_BEGIN("a:two");
              for (int i = 0; i < 2000; ++i) { SHMTRACE_SCOPE("a:db"); if (argc == 2) usleep(1); }
              if (argc == 2) raise(SIGKILL);
              SHMTRACE_END("a:two");
            }""")
        program = self.build(source)
        self.call(TOOL, "record", "--sched", "-o", "before", "--", program)
        self.call("sh", "-c", '! "$@"', "sh", TOOL, "record", "--sched", "-o", "after", "--", program, "crash")
        self.show("--diff", "--top", "2", "before", "after")
        self.assertEqual(self.page.texts(".notice b"), ["Nothing lost.", "A process was killed:", "1 end guessed."])
        self.assertEqual(len(self.page.texts(ROWS)), 2)
        self.assertNotIn("new", self.page.texts(".change"))
        self.show("after")
        self.assertEqual(self.page.texts(".guessed"), ["1 guessed"])
        self.page.value("document.querySelector('#slowest select').focus()")
        self.page.press(*"a:two")
        self.assertIn("a:db \u00d72,000", self.page.texts("#slowest .label"))
        self.look_at_each_section("crash")

    def test_a_trace_with_nothing_in_it_says_so(self) -> None:
        self.show("-e", "none:*", self.record_shop("shop-trace", [], ["2"]))
        self.assertEqual(self.page.texts("h2"), ["Summary"])
        self.assertEqual(self.page.texts(".selection code"), ["-e 'none:*'"])
        self.look_at_each_section("empty")


if __name__ == "__main__":
    unittest.main()
