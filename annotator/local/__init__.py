"""The private PostgreSQL, and the processes behind `misstep up`."""
