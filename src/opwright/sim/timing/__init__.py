"""The timing model, which predicts a call's time from the log of its instructions."""
