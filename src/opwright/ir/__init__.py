"""The `Program` that stands between an operator's definition and every back end."""
