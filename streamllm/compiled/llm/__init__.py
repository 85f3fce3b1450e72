"""The routines of `LLM`. They work on a block of eight units at a time, one unit in each lane."""
