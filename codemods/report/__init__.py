"""Shows an outcome: as text, JSON, SARIF, GitHub annotations, Markdown or a commit message."""
