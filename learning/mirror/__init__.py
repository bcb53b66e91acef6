"""Mirror-Critique: a verifier of final answers, made from reference solutions alone."""
