"""The Ascend back end: an operator's programs become a folder of Ascend C that needs nothing of Opwright to build."""
