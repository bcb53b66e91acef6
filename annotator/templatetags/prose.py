"""Filters that show users' and models' text."""

from django import template
from django.utils.safestring import SafeString, mark_safe

from annotator.rendering import render_answer, render_excerpt, render_prose, render_source

register = template.Library()


@register.filter
def prose(text: str | None) -> SafeString:
    return mark_safe(f'<div class="prose">{render_prose(text or "")}</div>')


@register.filter
def formula(answer: str | None) -> SafeString:
    return mark_safe(f'<div class="prose">{render_answer(answer or "")}</div>')


@register.filter
def excerpt(text: str | None) -> SafeString:
    return mark_safe(f'<span class="excerpt">{render_excerpt(text or "")}</span>')


@register.filter
def source(text: str | None) -> SafeString:
    return mark_safe(f'<pre class="source">{render_source(text or "")}</pre>')


@register.filter
def duration(seconds: float | str | None) -> str:
    if seconds is None or seconds == "":
        return "—"
    minutes, rest = divmod(round(float(seconds)), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60:02} min"
    return f"{minutes} min {rest:02} s" if minutes else f"{rest} s"
