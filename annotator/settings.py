"""The one settings file. All that an operator may change comes from the environment."""

import os
from pathlib import Path
from urllib.parse import urlsplit

import environ
from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict

from annotator.local import disk, home
from learning.types import MisstepError

env = environ.Env()
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")

HOME = home.data_folder()
SECRET_KEY = env.str("MISSTEP_SECRET_KEY", "") or home.secret_key(HOME)
if len(SECRET_KEY) < 50:
    raise MisstepError(
        "MISSTEP_SECRET_KEY needs 50 characters or more. Make one with `openssl rand -hex 32`."
    )
DEBUG = False

# Where the site is

PORT = env.int("MISSTEP_PORT", 8000)
SITE_URL = env.str("MISSTEP_URL", "").rstrip("/")
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if SITE_URL:
    _site = urlsplit(SITE_URL)
    if _site.scheme not in ("http", "https") or not _site.hostname or _site.path:
        raise MisstepError("MISSTEP_URL is a scheme and a host alone, such as https://misstep.example.org.")
    ALLOWED_HOSTS.append(_site.hostname)
    CSRF_TRUSTED_ORIGINS = [SITE_URL]
BEHIND_PROXY = SITE_URL.startswith("https://")
if BEHIND_PROXY:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    # Whether browsers ship a domain in their HSTS lists is for its owner to decide.
    SILENCED_SYSTEM_CHECKS = ["security.W021"]

# Database, broker and files

PRIVATE_DATABASE = not env.str("DATABASE_URL", "")
if PRIVATE_DATABASE:
    _address = conninfo_to_dict(
        host=str(home.socket_folder(HOME)), port=5432, dbname="postgres", user="misstep"
    )
else:
    try:
        _address = conninfo_to_dict(env.str("DATABASE_URL"))
    except ProgrammingError:
        # libpq's own message may quote the password.
        raise MisstepError("DATABASE_URL must look like postgres://user:password@host:5432/name.") from None
os.environ.setdefault("PGCONNECT_TIMEOUT", "10")
DATABASES = {
    "default": {
        **{name.upper(): _address.pop(name, "") for name in ("host", "port", "user", "password")},
        "NAME": _address.pop("dbname", "") or "misstep",
        "OPTIONS": _address,
        "ENGINE": "django.db.backends.postgresql",
        "CONN_MAX_AGE": 600,
        "CONN_HEALTH_CHECKS": True,
    }
}
CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", "") or "pgmq://"

FILES = env.str("MISSTEP_FILES", "") or str(HOME / "files")
if FILES.startswith("s3://"):
    _bucket, _, _prefix = FILES.removeprefix("s3://").partition("/")
    _backend = "storages.backends.s3.S3Storage"
    _options = {"bucket_name": _bucket, "location": _prefix.strip("/"), "max_memory_size": 2**24}
else:
    _backend = "annotator.storage.FolderStorage"
    _options = {"location": Path(FILES).expanduser().resolve(), "allow_overwrite": True}
STORAGES = {
    "default": {"BACKEND": _backend, "OPTIONS": _options},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
# Each host's own: jobs' checkpoints, copies of what S3 holds, and uploads as they arrive.
WORK, CACHE, SCRATCH = (disk.private_folder(HOME / name) for name in ("work", "cache", "scratch"))
FILE_UPLOAD_TEMP_DIR = SCRATCH
DATA_UPLOAD_MAX_MEMORY_SIZE = 4 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 5000
DATA_UPLOAD_MAX_NUMBER_FILES = 10

EMBEDDER = env.str("MISSTEP_EMBEDDER", "sentence-transformers/all-MiniLM-L6-v2")
# A job whose heart has not beaten for this many seconds is given to another worker.
JOB_SILENCE_SECONDS = env.float("MISSTEP_JOB_SILENCE_SECONDS", 30)

# Email, which is sent only through a server that the operator names

SENDS_EMAIL = bool(env.str("MISSTEP_EMAIL_URL", ""))
EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
if SENDS_EMAIL:
    globals().update(env.email_url("MISSTEP_EMAIL_URL"))
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = (
    env.str("MISSTEP_EMAIL_FROM", "") or f"Misstep <misstep@{urlsplit(SITE_URL).hostname or 'localhost'}>"
)

# The application

INSTALLED_APPS = [
    "annotator",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "template_partials",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "annotator.views.guards.Guard",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "annotator.views.audit_log.AuditMiddleware",
    "annotator.views.base.RefusalMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "annotator.urls"
TIME_ZONE = env.str("MISSTEP_TIME_ZONE", "UTC")
USE_I18N = False

# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
_package = Path(__file__).parent
_assets = _package if (_package / "templates").is_dir() else _package.parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "annotator.views.base.project_context",
            ],
        },
    }
]
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True

# Signing in

LOGIN_URL = LOGOUT_REDIRECT_URL = "login"
LOGIN_REDIRECT_URL = "home"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = 0.25
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_CLIENT_IP_CALLABLE = "annotator.views.guards.client_address"
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_TEMPLATE = "accounts/locked.html"
AXES_RESET_ON_SUCCESS = AXES_DISABLE_ACCESS_LOG = True
AXES_VERBOSE = False
PASSWORD_RESET_TIMEOUT = 24 * 3600

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        # KaTeX sizes its glyphs and arrows with style attributes.
        "style-src-attr": ["'unsafe-inline'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

# REST

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["annotator.api.conventions.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["annotator.api.conventions.TokenScope"],
    # The OpenAPI description says what a route takes, so OPTIONS is refused.
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_PAGINATION_CLASS": "annotator.api.conventions.Pages",
    "DEFAULT_PARSER_CLASSES": ["annotator.api.conventions.BoundedJSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "annotator.api.base.explain_refusal",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
    "URL_FORMAT_OVERRIDE": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Misstep",
    "VERSION": "1",
    "DESCRIPTION": "Send `Authorization: Token …`. Make a token on your Account page, or with `misstep token NAME`.",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": r"/api/v1(/projects/\{slug\}(?=/.))?",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None},
    "POSTPROCESSING_HOOKS": [],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"text": {"()": "annotator.logs.TextLines"}, "json": {"()": "annotator.logs.JsonLines"}},
    "handlers": {
        "stderr": {"class": "logging.StreamHandler", "formatter": env.str("MISSTEP_LOG_FORMAT", "text")}
    },
    # The level is for Misstep's own lines alone: at DEBUG, HTTP and S3 clients print their headers.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "annotator": {"level": env.str("MISSTEP_LOG_LEVEL", "WARNING").upper()},
        "django": {"level": "ERROR"},
        # It warns that `pgmq://` names no host, though the transport's options do.
        "kombu.connection": {"level": "ERROR"},
    },
}
