"""The registry of models, and all that a verifier is asked to do."""
