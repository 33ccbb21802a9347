"""Trials -> stacks -> workers; search; the leaderboard."""
