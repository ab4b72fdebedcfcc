"""Scoring stored predictions against their labels, beside two baselines."""
