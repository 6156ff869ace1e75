"""report.html: one page, with its pictures inside it."""
