"""The viewer of the REST routes. Its script is a file of its own, as the Content-Security-Policy demands."""

from django.urls import path
from drf_spectacular.views import SpectacularSwaggerSplitView

viewer = SpectacularSwaggerSplitView.as_view(
    url_name="api:schema", authentication_classes=[], template_name="api/viewer.html"
)

urlpatterns = [path("api/docs/", viewer, name="api-docs")]
