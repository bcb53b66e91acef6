"""Training a verifier on a project's labels."""
