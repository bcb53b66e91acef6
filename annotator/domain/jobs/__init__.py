"""Long work that outlives any process."""
