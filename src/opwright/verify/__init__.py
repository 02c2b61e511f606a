"""Measurements of operators: accuracy and speed."""
