"""What the renderer's output becomes once KaTeX has run, under the site's Content-Security-Policy."""

import pytest
from playwright.sync_api import expect

from tests.labeling import start_round


@pytest.fixture
def render(live_server, project, cast, open_tab):
    def steps_of(*steps):
        start_round(project, steps=steps)
        tab = open_tab(f"{live_server.url}/p/algebra/work/", cast.ann)
        tab.wait_for_selector("#case[data-ready]")
        return tab.locator(".step > .prose").all()

    return steps_of


def test_formulas_are_set_with_all_their_characters(render):
    expected = {
        r"\(a_1*b_1*c\)": "a1∗b1∗c",
        r"so \[x<y\] holds": "x<y",
        "$ x $": "x",
        r"\begin{align*}a&=1\\b&=2\end{align*}": "ab=1=2",
        "$$\na\n- b\n$$": "a−b",
        r"\(25% \cdot 80\)": "25%⋅80",
        r"\($5 + $3\)": "$5+$3",
        r"$\textcolor{white}{7} + \color{white} 8$": "7+8",
        r"\begin{eqnarray*}a&=&1\end{eqnarray*}": "a=1",
    }
    steps = render(*expected)
    shown = [
        "".join(step.locator(".katex-html").text_content().replace("\u200b", "").split()) for step in steps
    ]
    assert shown == list(expected.values())
    assert steps[7].locator("[style*=color]").count() == 0


def test_a_screen_reader_gets_each_formula_once_as_mathml(render):
    [step] = render(r"So $\frac{a}{b}$, but not $\frac{1}{$.")
    expect(step.locator(".katex > .katex-mathml > math mfrac")).to_have_text("ab")
    assert step.locator("math").count() == 1
    assert step.locator(".katex-html").get_attribute("aria-hidden") == "true"
    assert step.locator(".katex-mathml").bounding_box()["width"] == 1


def test_what_cannot_be_set_faithfully_shows_as_source_and_nothing_runs_or_loads(render):
    sources = [
        r"$\frac{1}{",
        r"$\frac{1}{$",
        '[asy] label("$A$"); [/asy]',
        r"$\href{javascript:alert(1)}{x}$",
        r"$\includegraphics{/static/icon.svg}$",
        r"$1\phantom{0}$",
        r"$\def\a{\a\a}\a$",
        "$" + "{" * 5000 + "x" + "}" * 5000 + "$",
        "<script>throw 1</script> <img src=x onerror='throw 1'> ![](/static/icon.svg)",
    ]
    for step, source in zip(render(*sources), sources, strict=True):
        assert step.inner_text().strip() == source
        assert step.locator("a, img, script, .katex").count() == 0


def test_an_arrow_is_drawn_and_a_formula_too_wide_for_its_column_scrolls(render):
    arrow, middling, wide = render(r"$\vec{v}$", *(r"$\frac{" + "1+" * n + "1}{2}$" for n in (22, 200)))
    assert 0 < arrow.locator("svg").bounding_box()["width"] < 20
    expect(wide.locator(".math")).to_have_css("overflow-x", "auto")
    assert wide.evaluate("prose => prose.scrollWidth <= prose.clientWidth")

    wide.page.set_viewport_size({"width": 400, "height": 800})
    expect(middling.locator(".wide")).to_have_count(1)
    wide.page.set_viewport_size({"width": 1280, "height": 800})
    expect(middling.locator(".wide")).to_have_count(0)
