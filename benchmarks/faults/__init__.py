"""Drills that wreck a throwaway site of their own, and then see what was lost. Linux only."""
