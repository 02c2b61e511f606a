"""The host's side of a call: its shapes, its numbers and its use of the UB."""
