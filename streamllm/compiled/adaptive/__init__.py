"""The routines of `AdaptiveLLM`. docs/adaptive.md gives the equations in one place."""
