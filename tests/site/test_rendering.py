import re
import subprocess
import sys
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotator.rendering import render_answer, render_excerpt, render_prose, render_source
from annotator.templatetags.prose import duration


def formulas(html):
    return [unescape(tex) for tex in re.findall(r'data-tex="([^"]*)"', html)]


def shown(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())


@pytest.mark.parametrize(
    "text",
    [
        "Pens cost $3 and pads $5",
        "$18.00 + $12.00 = $30.00",
        "between $3-$5, or $3/$5",
        "$ 3 + $ 5 = $ 8",
        "3$ and 5$, 2$/h",
        "It costs $x at first and $y later.",
        "80 * $30 = $2400 ($3 each, or ($5))",
    ],
)
def test_prices_stay_text(text):
    assert formulas(render_prose(text)) == []
    assert shown(render_prose(text)) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"\(a_1*b_1*c\)", ["a_1*b_1*c"]),
        (r"so \[x<y\] holds", ["x<y"]),
        ("$ x $", [" x "]),
        (r"\begin{align*}a&=1\\b&=2\end{align*}", [r"\begin{align*}a&=1\\b&=2\end{align*}"]),
        ("$$\na\n- b\n$$", ["\na\n- b\n"]),
        (r"It costs $5, so $x = \frac{5}{2}$ and $2$ more", [r"x = \frac{5}{2}", "2"]),
        (r"$3 for \(n\) pens and $5", ["n"]),
        (r"Prices: $5, $\frac{1}{2}$ off", [r"\frac{1}{2}"]),
        (r"\[a \\[2pt] b\]", [r"a \\[2pt] b"]),
        (r"\( never closed, then \(x\)", ["x"]),
        (r"the $x-$intercept of $4a, br, cr$", ["x-", "4a, br, cr"]),
        (r"$\boxed{\$5}$", [r"\boxed{\$5}"]),
        (r"So \boxed{\frac{1}{2}}.", [r"\boxed{\frac{1}{2}}"]),
    ],
)
def test_formulas_reach_the_browser_untouched(text, expected):
    assert formulas(render_prose(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 = 24",
        "2**3**4 and (a+b)**2 + (c+d)**2",
        "a *b* c and 2 *pi* 3",
        "a_1 + b_1 and __init__",
        "<<16-3=13>>",
        "x<y and z>w",
        "12. That is the answer",
        "3. first\n3. second\n7) third",
        "5\n- 3\n+ 4\n* 2",
        "> 0 holds",
        "# of apples = 5",
        "#### 18",
        "total\n---\n12\n===",
        "[0, 1](2) and [a]: b",
        r"&lt; &amp; \* \{1\}",
        "    indented",
        "| x | y |\n|---|---|\n| |a| | 2 | 3 |",
        "| x | y |\n|---|---|\n| 1 | 2 |\nSo P(A|B) = 0.5",
        "|x - 3|\n-------\n2",
        "- " * 40 + "deep",
        r"$\frac{1}{",
        "<script>alert(1)</script> <img src=x onerror=alert(1)> ![](http://example.invalid/a.png)",
    ],
)
def test_every_character_is_shown(text):
    assert shown(render_prose(text)) == " ".join(text.split())


def test_markdown_lays_out_headings_emphasis_lists_and_tables():
    html = render_prose("### Case 1\n**Area $x$:** *not* small\n- one\n\n| a | b |\n|---|---|\n| $|x|$ | 2 |")
    assert '<p class="heading">Case 1</p>' in html
    assert re.search("<strong>Area <span.*:</span></strong> <em>not</em>", html)
    assert html.count("<li>") == 1
    assert html.count("<td>") == 2
    assert formulas(html) == ["x", "|x|"]


@pytest.mark.parametrize("block", ['[asy]\nlabel("$A$", 2*a*b);\n[/asy]', "```\n  313.9\n+ $a$\n```"])
def test_drawings_and_code_are_shown_as_source(block):
    html = render_prose(f"See\n{block}\nand $x$")
    assert unescape(re.search('<code class="block".*?>(.*)</code>', html, re.DOTALL)[1]) == block.strip("`\n")
    assert formulas(html) == ["x"]


def test_a_command_that_json_turned_into_a_control_character_is_visible():
    for render in (render_prose, render_source):
        html = render("$\x0crac{1}{2}$ and 2 \times 3, \x00 \u202e \ud800")
        assert shown(html) == r"$\frac{1}{2}$ and 2 \times 3, U+0000 U+202E U+D800"
        assert html.count('class="control"') == 5
        assert formulas(html) == []


def test_a_command_that_json_turned_into_a_line_break_is_visible_in_a_formula():
    html = render_prose("$a \neq b$, and\nmid = 3")
    assert (shown(html), formulas(html)) == (r"$a \neq b$, and mid = 3", [])


def test_text_cannot_pose_as_a_placeholder():
    assert shown(render_prose("$x$ \x020\x03")) == "$x$ U+00020U+0003"


def test_an_excerpt_is_never_cut_inside_a_formula():
    html = render_excerpt("word " * 35 + "$x^2 + y^2 = z^2$ and $w$ too")
    assert formulas(html) == ["x^2 + y^2 = z^2"]
    assert shown(html).endswith("z^2$…")


def test_an_excerpt_is_one_short_line_with_its_formulas():
    html = render_excerpt("<b>Solve</b>\n$$x^2$$\n- " + "long " * 100)
    assert formulas(html) == ["x^2"]
    assert "display" not in html
    assert shown(html).startswith("<b>Solve</b> $$x^2$$ - long")
    assert shown(html).endswith("…")


def test_a_bare_answer_is_a_formula_only_when_it_is_tex():
    assert formulas(render_answer(r"\frac{1}{2}")) == [r"\displaystyle \frac{1}{2}"]
    assert formulas(render_answer("1+2i")) == [r"\displaystyle 1+2i"]
    assert formulas(render_answer(r"$\pi$ or $2$")) == [r"\pi", "2"]
    assert formulas(render_answer("-1 1/2")) == [r"\displaystyle -1\ 1/2"]
    assert render_answer("New York") == "<p>New York</p>"


FRAGMENTS = [
    *"$*_`#|-+<>&\"'{}[]()\\\n :=.ab12",
    "**",
    "$$",
    r"\(",
    r"\)",
    r"\[",
    "1. ",
    "- ",
    "\n|-|-|\n",
    "<b>",
]
OUR_TAGS = {"p", "br", "ul", "ol", "li", "div", "span", "code", "strong", "em"}
OUR_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))
def test_no_text_loses_a_letter_digit_or_operator_or_makes_a_tag(text):
    html = render_prose(text)
    markup = r"[\s`\\#]" if "<table>" not in html else r"[\s`\\#|:-]"
    if "<strong>" in html or "<em>" in html:
        markup += r"|\*"
    assert re.sub(markup, "", shown(html)) == re.sub(markup, "", text)
    assert set(re.findall(r"</?(\w+)", html)) <= OUR_TAGS


def test_hostile_text_takes_linear_time():
    # Each text takes a fraction of a second. In quadratic time, any one of them would take many minutes.
    program = r"""
from annotator.rendering import render_prose
for unit in ["$1 ", "$$a$", r"\( ", r"\[ ", "[asy", r"\begin{array}", r"\boxed{", "**a ", " *abc", "`a ",
             "- ", "|", "# ", " ", "\n ", "a", "1", "\t", "\\"]:
    render_prose("- $ " + unit * (200_000 // len(unit)) + " $")
"""
    limit = "import resource; resource.setrlimit(resource.RLIMIT_CPU, (60, 60))"
    subprocess.run([sys.executable, "-c", limit + program], check=True)


def test_durations_read_as_people_say_them():
    assert [duration(s) for s in (None, 0, 59.6, 125, 3725)] == [
        "—",
        "0 s",
        "1 min 00 s",
        "2 min 05 s",
        "1 h 02 min",
    ]
