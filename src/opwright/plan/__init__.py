"""From a program to what every back end lowers: its kernels, their accesses and the host program."""
