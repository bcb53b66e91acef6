import importlib
import pkgutil
import sys
from types import ModuleType
from typing import Any

from django.urls import include, path

from annotator import api, views


def _routes(package: ModuleType) -> list[Any]:
    names = (f"{package.__name__}.{module.name}" for module in pkgutil.iter_modules(package.__path__))
    routes = []
    for name in names:
        try:
            routes += getattr(importlib.import_module(name), "urlpatterns", [])
        except ImportError as error:
            print(f"SKIPPED {name}: {error}", file=sys.stderr)
    return routes


urlpatterns = [*_routes(views), path("api/v1/", include((_routes(api), "api")))]

handler403 = "annotator.views.base.forbidden"
handler404 = "annotator.views.base.not_found"
handler500 = "annotator.views.base.server_error"
