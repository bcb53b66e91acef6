"""Label Studio's application, given persistent connections. Runs in its own environment."""

from core.wsgi import application as label_studio
from django.db import connections

connections["default"].settings_dict["CONN_MAX_AGE"] = 600
connections.close_all()


def application(environ, start_response):
    # This route fetches from GitHub, and no setting turns it off.
    if environ["PATH_INFO"].startswith("/heidi-tips"):
        start_response("404 Not Found", [])
        return []
    return label_studio(environ, start_response)
