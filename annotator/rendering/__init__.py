"""Turns problems, steps and explanations into HTML without losing a character.

Formulas and source blocks are taken out first, and KaTeX sets the formulas in the browser. Markdown then
lays out the rest, keeping only the rules that cannot mistake mathematics for markup.
"""

from annotator.rendering.layout import render_answer, render_excerpt, render_prose
from annotator.rendering.pieces import render_source

__all__ = ["render_answer", "render_excerpt", "render_prose", "render_source"]
