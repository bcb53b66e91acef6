"""Users, projects, members, and who changed what."""
