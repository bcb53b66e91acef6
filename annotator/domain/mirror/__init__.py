"""Mirror-Critique: a verifier from reference solutions alone."""
