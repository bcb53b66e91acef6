"""Finds and compares final answers, for grading, deduplication and voting."""

from learning.answers.comparing import Match, compare_answers, grade_solution, group_answers
from learning.answers.extracting import extract_answer

__all__ = ["Match", "compare_answers", "extract_answer", "grade_solution", "group_answers"]
