"""The pool: importing, summarizing, sampling, searching and decontaminating it."""
