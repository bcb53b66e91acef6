"""Figures with their sample sizes."""

from django import template
from django.utils.html import format_html

from learning.raters import Agreement, Share

register = template.Library()


@register.filter
def sampled(figure: str, size: int) -> str:
    return format_html("{} <small>n = {}</small>", figure, f"{size:,}") if size else "—"


@register.filter
def share(share: Share) -> str:
    return sampled(f"{share.value or 0:.1%}", share.of)


@register.filter
def alpha(agreement: Agreement) -> str:
    return sampled("undefined" if agreement.alpha is None else f"{agreement.alpha:.2f}", agreement.cases)
