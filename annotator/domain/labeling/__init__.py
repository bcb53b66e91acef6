"""Cases, the experts' answers, and the labels that they make."""
