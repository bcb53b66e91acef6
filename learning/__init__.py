"""The science behind Misstep, as a library that knows nothing of Django or Celery."""
