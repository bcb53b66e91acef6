from django import template

from annotator.domain.corpus.imports import describe_result

register = template.Library()
register.filter(describe_result)
