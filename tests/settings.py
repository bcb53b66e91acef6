"""The product's own settings, on a throwaway data folder that child programs inherit."""

import os
import tempfile
from pathlib import Path

for variable in (
    "DATABASE_URL",
    "CELERY_BROKER_URL",
    "MISSTEP_URL",
    "MISSTEP_FILES",
    "MISSTEP_EMAIL_URL",
    "MISSTEP_SECRET_KEY",
):
    os.environ.pop(variable, None)
_home = tempfile.TemporaryDirectory(prefix="misstep tests ")
os.environ.update(
    MISSTEP_HOME=_home.name,
    PYTHONPATH=str(Path(__file__).parent.parent),
    OMP_NUM_THREADS="1",
    # Playwright keeps an event loop in the thread that runs the tests.
    DJANGO_ALLOW_ASYNC_UNSAFE="1",
)

from annotator.settings import *  # noqa: E402, F403

os.environ["DJANGO_SETTINGS_MODULE"] = "annotator.settings"
