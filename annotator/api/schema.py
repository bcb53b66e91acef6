"""The OpenAPI description. It holds no project's data, so it needs no token."""

from django.urls import path
from drf_spectacular.views import SpectacularAPIView

urlpatterns = [path("schema/", SpectacularAPIView.as_view(authentication_classes=[]), name="schema")]
