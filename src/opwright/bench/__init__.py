"""`opwright bench`: times operators beside their peers."""
