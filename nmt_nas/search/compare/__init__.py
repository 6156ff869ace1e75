"""Retrains finalists on fresh seeds, and says whether they beat the baseline."""
