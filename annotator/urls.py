"""Each module of pages or REST routes lists its own addresses."""

from django.urls import include, path

# Addresses are tried in order, so those that every answer passes through come first.
PAGES = """
    workbench accounts audit_log critiques decontamination health imports jobs launching learning mirror overview
    people pool projects quality reference releases reviews rollouts rounds summaries users verifiers verifying webhooks
"""
ROUTES = """
    assignments accounts audit_log critiques decontamination exports imports jobs learning mirror people pool
    projects quality releases reviews rollouts rounds schema summaries verifiers verifying webhooks
"""

rest = [path("", include(f"annotator.api.{name}")) for name in ROUTES.split()]
urlpatterns = [
    path("api/v1/", include((rest, "api"))),
    *(path("", include(f"annotator.views.{name}")) for name in PAGES.split()),
]

handler403 = "annotator.views.base.forbidden"
handler404 = "annotator.views.base.not_found"
handler500 = "annotator.views.base.server_error"
