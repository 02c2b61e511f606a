"""Accepts an operator: its cases, their goldens, the rules that judge them, and the reports."""
